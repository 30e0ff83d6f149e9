//! Keeping our own files out of `git status`, in every worktree.

use crate::base::{Result, decode_lossy};
use crate::git::Repo;
use crate::store::files;

/// `file` is named from the top of a worktree.
pub fn exclude(repo: &Repo, file: &str) -> Result<()> {
    let path = repo.common_dir().join("info/exclude");
    let pattern = format!("/{file}");
    let mut content = files::read(&path)?.unwrap_or_default();
    if decode_lossy(&content).lines().any(|line| line == pattern) {
        return Ok(());
    }
    let gap = if content.last().is_none_or(|&byte| byte == b'\n') { "" } else { "\n" };
    content.extend(format!("{gap}{pattern}\n").bytes());
    files::replace(&path.canonicalize().unwrap_or(path), &content)
}
