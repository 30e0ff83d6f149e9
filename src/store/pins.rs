//! Pins keep reviewed commits from being pruned, so that their reviews can still be carried after a rewrite.

use super::Store;
use crate::base::{CommitId, Result};
use crate::rules::Record;

/// One commit, whose parents are the pinned ones. A ref for each would slow every fetch and push.
pub const REF: &str = "refs/redteam/pins";

/// Lines of work that stay pinned. An older one that was rewritten and pruned needs a new review.
const MOST: usize = 200;

/// The caller holds the store's lock.
pub(super) fn add(store: &Store, commit: CommitId) -> Result<()> {
    let repo = &store.repo;
    let old = repo
        .reference(REF)?
        .map(|id| CommitId::from_bytes(id.as_bytes()));
    let mut pinned = old
        .map(|pin| repo.commit(pin))
        .transpose()?
        .map(|pin| pin.parents)
        .unwrap_or_default();
    if pinned.contains(&commit) {
        return Ok(());
    }
    // What the new commit's own review starts from stays reachable through it.
    let lines = store.lines_in_view(commit)?;
    let bases: Vec<CommitId> = lines
        .iter()
        .filter_map(|line| Record::parse(line, commit)?.span()?.base)
        .collect();
    pinned.retain(|id| !bases.contains(id) && repo.has(id.as_bytes()) && !repo.is_own_commit(*id));
    pinned.insert(0, commit);
    pinned.truncate(MOST);
    store.move_ref(
        REF,
        repo.write_own_commit(repo.empty_tree(), &pinned, "Keep reviewed commits")?,
        old,
    )
}
