//! Whether a worktree's uncommitted work is what was put up for review.

use crate::base::{CommitId, Result};
use crate::git::Repo;
use crate::store::scratch;

/// The commit that was made for a review, if the worktree still holds just that on top of `head`.
pub fn as_reviewed(worktree: &Repo, head: CommitId) -> Result<Option<CommitId>> {
    let Some(id) = scratch::uncommitted(worktree) else {
        return Ok(None);
    };
    let commit = worktree.commit(id)?;
    let is_current = commit.parents.first() == Some(&head)
        && worktree
            .tree_to_commit(true)
            .is_ok_and(|tree| tree == commit.tree);
    Ok(is_current.then_some(id))
}
