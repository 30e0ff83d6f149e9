//! Where a worktree's uncommitted work is kept once it has been put up for review.

use crate::base::{CommitId, Digest, Result, os};
use crate::git::Repo;

pub fn ref_of(worktree: &Repo) -> String {
    format!(
        "refs/redteam/uncommitted/{:.16}",
        Digest::of(&[os::bytes_of(worktree.git_dir())])
    )
}

/// The commit that was made for a review, if the worktree still holds just that on top of `head`.
pub fn as_reviewed(worktree: &Repo, head: CommitId) -> Result<Option<CommitId>> {
    let Some(id) = worktree.commit_at(&ref_of(worktree))? else {
        return Ok(None);
    };
    let commit = worktree.commit(id)?;
    let is_current = commit.parents.first() == Some(&head)
        && worktree
            .tree_to_commit(true)
            .is_ok_and(|tree| tree == commit.tree);
    Ok(is_current.then_some(id))
}
