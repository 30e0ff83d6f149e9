//! An agent's file in one worktree, which may be a link, private, or the team's.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Context, Error, Result, SAVE_AS_UTF_8, decode_lossy};
use crate::git::Repo;
use crate::store::files;

pub struct AgentFile<'a> {
    pub worktree: &'a Repo,
    pub path: PathBuf,
    /// The same, with links followed.
    real: PathBuf,
    /// `None` if there is no such file.
    content: Option<Vec<u8>>,
}

impl<'a> AgentFile<'a> {
    pub fn read(worktree: &'a Repo, name: &str) -> Result<Self> {
        let path = worktree.top().join(name);
        Ok(Self {
            worktree,
            real: follow_links(&path),
            content: files::read(&path)?,
            path,
        })
    }

    pub fn exists(&self) -> bool {
        self.content.is_some()
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.real == other.real
    }

    /// For searching only.
    pub fn lossy_text(&self) -> String {
        decode_lossy(self.content.as_deref().unwrap_or_default())
    }

    /// With its byte-order mark and its line endings.
    pub fn text(&self) -> Result<&str> {
        std::str::from_utf8(self.content.as_deref().unwrap_or_default()).map_err(|_| {
            Error::usage(format!(
                "{} is not UTF-8, and was left as it is",
                self.path.display()
            ))
            .hint(SAVE_AS_UTF_8)
        })
    }

    /// What git calls it: by its own name and, where a link leads elsewhere in the worktree, by that one too.
    pub fn names(&self) -> Vec<String> {
        let real_top = follow_links(self.worktree.top());
        let names = [
            self.path.strip_prefix(self.worktree.top()),
            self.real.strip_prefix(real_top),
        ];
        let mut names = Vec::from_iter(
            names
                .into_iter()
                .flatten()
                .map(|name| name.to_string_lossy().into_owned()),
        );
        names.dedup();
        names
    }

    /// With links followed, unless they lead out of the worktree.
    pub fn real_path_inside(&self) -> Option<&Path> {
        Some(&*self.real).filter(|real| real.starts_with(self.worktree.top()))
    }

    /// A tracked link that leads out of the worktree counts, so that a repository cannot choose what we write to.
    pub fn is_tracked(&self) -> Result<bool> {
        self.names()
            .last()
            .map_or(Ok(false), |name| self.worktree.tracks(name))
    }

    /// Writing would put a file in the place of such a link.
    pub fn require_no_broken_link(&self) -> Result<()> {
        match self
            .path
            .ancestors()
            .find(|path| path.is_symlink() && !path.exists())
        {
            Some(link) => Err(Error::usage(format!(
                "{} is a link to nothing, and was left as it is",
                link.display()
            ))
            .hint("create what it points to, or remove it, and run this again")),
            None => Ok(()),
        }
    }

    /// Through a link, and with the same permissions, since settings can hold keys.
    pub fn write(&self, text: &str) -> Result<()> {
        if self.content.as_deref() == Some(text.as_bytes()) {
            return Ok(());
        }
        match fs::metadata(&self.real) {
            Ok(before) => {
                files::replace_with_permissions(&self.real, text.as_bytes(), before.permissions())
            }
            Err(_) => files::replace(&self.real, text.as_bytes()),
        }
    }

    /// The folders that this leaves empty go too.
    pub fn remove(&self) -> Result<()> {
        fs::remove_file(&self.path).cannot(format_args!("remove {}", self.path.display()))?;
        for folder in self
            .path
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != self.worktree.top())
        {
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }
}

/// As far as the path exists.
fn follow_links(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (Err(_), Some(folder), Some(name)) => follow_links(folder).join(name),
        _ => path.to_owned(),
    }
}
