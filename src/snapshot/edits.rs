//! What an agent has changed in its snapshot.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use walkdir::WalkDir;

use super::Manifest;
use super::content;
use crate::base::path::folded;
use crate::base::{Context, Error, RepoPath, Result, os};
use crate::checks;
use crate::git::{Edit, LfsPointer, Repo};
use crate::rules::Entry;
use crate::rules::Mode;

/// No fix writes a larger file by hand.
const LARGEST: u64 = 16 << 20;

#[derive(Default)]
pub struct Edits {
    pub files: Vec<Edit>,
    pub refused: Vec<Refused>,
}

/// A change that cannot be part of a tree.
#[derive(derive_more::Display)]
pub enum Refused {
    #[display("it {verb} {path}, which instructs agents and is no fixer's to change")]
    Instructions { verb: &'static str, path: RepoPath },
    #[display("it wrote more than {} MB to {_0}", LARGEST >> 20)]
    TooLarge(RepoPath),
    #[display("it changed {_0}, which is kept in LFS and must be edited by hand")]
    InLfs(RepoPath),
    #[display("it changed {_0}, of which the snapshot holds only a converted copy")]
    Converted(RepoPath),
    #[display("it copied `[masked:…]`, which only stands for a secret, into {_0}")]
    Mask(RepoPath),
    #[display(
        "it changed {path}, which is stored through the filter {filter} and must be edited by hand"
    )]
    Filtered { path: RepoPath, filter: String },
    #[display("git cannot store {path} as its attributes ask: {cause}")]
    Unstorable { path: RepoPath, cause: Error },
}

/// An agent's folder, and what we wrote in it.
#[derive(Clone)]
pub struct Folder {
    pub root: PathBuf,
    pub(super) written: Arc<Manifest>,
}

impl Folder {
    /// One that `Snapshot::hand_out` has moved.
    pub fn handed_out(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            written: Arc::new(Manifest::read(&root.with_file_name("manifest"))),
        }
    }

    /// The tree's own name for a file that was found at `path`. On a Mac, a tree's `Docs/` and `docs/` are one folder,
    /// and without this a fix would move the files of one into the other.
    fn as_written(
        &self,
        path: RepoPath,
        found: &fs::Metadata,
        by_folded: &HashMap<Vec<u8>, &RepoPath>,
    ) -> RepoPath {
        if !self.written.0.contains_key(&path)
            && let Some(&written) = by_folded.get(&folded(path.as_bytes()).to_ascii_uppercase())
            && written.file_name() == path.file_name()
            && let Ok(there) = fs::symlink_metadata(self.root.join(os::path_of(written.as_bytes())))
            && os::stamp(&there) == os::stamp(found)
        {
            return written.clone();
        }
        path
    }

    /// Files that the snapshot never had are not deleted.
    pub fn edits(&self, repo: &Repo) -> Result<Edits> {
        let what = "read the agent's changes";
        let mut unseen = self.written.0.clone();
        let by_folded = self
            .written
            .0
            .keys()
            .map(|path| (folded(path.as_bytes()).to_ascii_uppercase(), path))
            .collect();
        let mut touched = Vec::new();
        let is_git = |entry: &walkdir::DirEntry| entry.file_name() == ".git";
        for found in WalkDir::new(&self.root)
            .min_depth(1)
            .into_iter()
            .filter_entry(|entry| !is_git(entry))
        {
            let found = found.cannot(what)?;
            let path = RepoPath::new(os::bytes_of(
                found.path().strip_prefix(&self.root).cannot(what)?,
            ));
            let metadata = found.metadata().cannot(what)?;
            // Links are neither made nor followed.
            if metadata.is_file() {
                let path = self.as_written(path, &metadata, &by_folded);
                let before = unseen.remove(&path);
                let is_a_note =
                    before.is_none() && path.as_bytes().ends_with(content::INERT.as_bytes());
                if is_a_note {
                    // A backend may put a file under an inert name for the length of a call.
                    unseen.remove(&content::real_path(&path));
                }

                if !is_a_note && before.is_none_or(|before| before.stamp != os::stamp(&metadata)) {
                    touched.push((path, before.map(|before| before.entry), metadata));
                }
            }
        }
        // A fixer that builds leaves artifacts.
        let ignored = repo.ignored_among(
            touched
                .iter()
                .filter(|(_, before, _)| before.is_none())
                .map(|(path, ..)| path),
        )?;

        let forbidden = |verb, path: &RepoPath| Refused::Instructions {
            verb,
            path: content::real_path(path),
        };
        let mut edits = Edits::default();
        for path in unseen.into_keys() {
            if content::may_hold(&path) {
                edits.files.push(Edit { path, new: None });
            } else {
                edits.refused.push(forbidden("deleted", &path));
            }
        }
        touched.retain(|(path, ..)| !ignored.contains(path) && !content::is_build_artifact(path));
        for (path, before, metadata) in touched {
            if !content::may_hold(&path) {
                edits.refused.push(forbidden("wrote", &path));
            } else if metadata.len() > LARGEST {
                edits.refused.push(Refused::TooLarge(path));
            } else {
                let mode = if os::is_executable(&metadata) {
                    Mode::Executable
                } else {
                    Mode::File
                };
                let bytes = fs::read(self.root.join(os::path_of(path.as_bytes()))).cannot(what)?;
                match real_content(repo, &path, before, bytes)? {
                    Ok(bytes) => edits.files.push(Edit {
                        path,
                        new: Some((mode, bytes)),
                    }),
                    Err(refused) => edits.refused.push(refused),
                }
            }
        }
        Ok(edits)
    }
}

/// An edited file with its secrets put back.
fn real_content(
    repo: &Repo,
    path: &RepoPath,
    before: Option<Entry>,
    bytes: Vec<u8>,
) -> Result<Result<Vec<u8>, Refused>> {
    let Some(entry) = before else {
        return Ok(Ok(bytes));
    };
    let shown = content::for_agent(repo, entry)?;
    let real = repo.blob(entry.id)?;
    Ok(if bytes == shown {
        Ok(real)
    } else if LfsPointer::of(entry, &real).is_some() {
        Err(Refused::InLfs(path.clone()))
    } else if *checks::mask_bytes(&real) != shown {
        Err(Refused::Converted(path.clone()))
    } else {
        Ok(checks::unmask(&real, &bytes))
    })
}
