//! Keeping our own files out of `git status`, in every worktree.

use std::path::PathBuf;

use crate::base::{Result, decode_lossy};
use crate::git::Repo;
use crate::store::files;

/// Marks the pattern below it as ours to take away, so that one which the user wrote never is.
pub const MARK: &str = "# git redteam init --agent-hooks\n";

/// `file` is named from the top of a worktree.
pub fn exclude(repo: &Repo, file: &str) -> Result<()> {
    append(repo, "", file)
}

/// The same, until [`include_again`].
pub fn exclude_for_now(repo: &Repo, file: &str) -> Result<()> {
    append(repo, MARK, file)
}

pub fn excluded_for_now(repo: &Repo) -> Result<Vec<String>> {
    let list = decode_lossy(&files::read(&list_of(repo))?.unwrap_or_default());
    let entries = list.split(MARK).skip(1);
    Ok(entries
        .filter_map(|entry| Some(entry.lines().next()?.strip_prefix('/')?.to_owned()))
        .collect())
}

pub fn include_again(repo: &Repo, names: &[String]) -> Result<()> {
    let path = list_of(repo);
    let before = files::read(&path)?.unwrap_or_default();
    let mut content = before.clone();
    for file in names {
        let entry = format!("{MARK}/{file}\n");
        if let Some(at) = memchr::memmem::find(&content, entry.as_bytes()) {
            content.drain(at..at + entry.len());
        }
    }
    if content == before {
        Ok(())
    } else {
        files::replace(&path, &content)
    }
}

fn append(repo: &Repo, mark: &str, file: &str) -> Result<()> {
    let path = list_of(repo);
    let pattern = format!("/{file}");
    let mut content = files::read(&path)?.unwrap_or_default();
    if decode_lossy(&content).lines().any(|line| line == pattern) {
        return Ok(());
    }
    let gap = if content.last().is_none_or(|&byte| byte == b'\n') {
        ""
    } else {
        "\n"
    };
    content.extend(format!("{gap}{mark}{pattern}\n").bytes());
    files::replace(&path, &content)
}

fn list_of(repo: &Repo) -> PathBuf {
    let path = repo.common_dir().join("info/exclude");
    path.canonicalize().unwrap_or(path)
}
