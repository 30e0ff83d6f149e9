//! Which records may leave this clone. What was never committed stays, and so does all that was said about it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::{Record, Replay};
use crate::base::{CommitId, FindingId, TreeId};

/// Of the `scratch` commits, those whose records stay: all but the ones whose change has since been committed.
/// `outgoing` is every record that the remote lacks.
pub fn private_commits(
    outgoing: &BTreeMap<CommitId, Vec<Rc<Record>>>,
    mut scratch: BTreeSet<CommitId>,
    committed: &HashSet<TreeId>,
) -> BTreeSet<CommitId> {
    let tree_of = |record: &Record| {
        let of_a_pass = record.pass().map(|pass| pass.span.tree);
        of_a_pass.or(record.report().map(|report| report.tree))
    };
    let mut shared = Vec::new();
    for (commit, records) in outgoing {
        let mut trees = records.iter().filter_map(|record| tree_of(record));
        if !scratch.contains(commit) || trees.any(|tree| committed.contains(&tree)) {
            scratch.remove(commit);
            shared.push(*commit);
        }
    }
    // A server needs the review that a carry rests on.
    while let Some(commit) = shared.pop() {
        for record in outgoing.get(&commit).into_iter().flatten() {
            if let Some(Replay::Change(source)) = record.replay()
                && scratch.remove(&source.head)
            {
                shared.push(source.head);
            }
        }
    }
    scratch
}

/// Whether a record stays. A ruling or a run quotes its finding, so it stays if each report of that does.
pub fn is_private(
    record: &Record,
    private: &BTreeSet<CommitId>,
    raised_on: impl FnOnce(FindingId) -> Vec<CommitId>,
) -> bool {
    private.contains(&record.commit())
        || record.finding().map(raised_on).is_some_and(|commits| {
            !commits.is_empty() && commits.iter().all(|commit| private.contains(commit))
        })
}
