//! Which records may leave this clone. What was never committed stays, and so does all that was said about it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::{Fact, Judge, Record};
use crate::base::{CommitId, EventId, FindingId, TreeId};

/// Of the `scratch` commits, those whose records stay: all but the ones whose change has since been committed.
/// `outgoing` is every record that the remote lacks.
pub fn private_commits(
    outgoing: &BTreeMap<CommitId, Vec<Rc<Record>>>,
    mut scratch: BTreeSet<CommitId>,
    committed: &HashSet<TreeId>,
) -> BTreeSet<CommitId> {
    let tree_of = |record: &Record| match &record.event.fact {
        Fact::Pass(pass) => Some(pass.span.tree),
        Fact::Report(report) => Some(report.tree),
        Fact::Tested(tested) => Some(tested.tree),
        _ => None,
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
        let records = outgoing.get(&commit).into_iter().flatten();
        for source in records.flat_map(|record| record.sources()) {
            if scratch.remove(&source.head) {
                shared.push(source.head);
            }
        }
    }
    scratch
}

/// The `outgoing` records that stay. `reports_of` gives every report of a finding, wherever it is.
pub fn private_records(
    outgoing: &BTreeMap<CommitId, Vec<Rc<Record>>>,
    private: &BTreeSet<CommitId>,
    reports_of: impl Fn(FindingId) -> Vec<Rc<Record>>,
) -> HashSet<EventId> {
    let all = || outgoing.values().flatten();
    let is_shared = |record: &&Rc<Record>| !private.contains(&record.commit());
    // What a verdict on the shared records may rest on, wherever it was decided.
    let mut open_to_decisions = HashSet::new();
    let mut fixes = HashSet::new();
    for record in all().filter(is_shared) {
        for finding in record.report().iter().flat_map(|report| &report.findings) {
            open_to_decisions.extend([finding.id, finding.spot()]);
        }
        if let Some(pass) = record.pass() {
            open_to_decisions.extend(pass.gaps.iter().map(|gap| gap.id));
            fixes.extend(pass.fixed.iter().map(|(_, ruling)| *ruling));
        }
    }

    let leaves = |record: &&Rc<Record>| {
        let Some(finding) = record.finding() else {
            return is_shared(record);
        };
        let reports = reports_of(finding);
        let shared_reports = Vec::from_iter(reports.iter().filter(is_shared));
        let is_known = !shared_reports.is_empty();
        match record.ruling() {
            Some(ruling) if ruling.by == Judge::Owner => {
                let mut names = [finding].into_iter().chain(ruling.spot);
                is_known
                    || names.any(|name| open_to_decisions.contains(&name))
                    || (reports.is_empty() && is_shared(record))
            }
            // The lines of a fix that still holds have been committed.
            _ if fixes.contains(&record.id) => {
                is_known || (reports.is_empty() && is_shared(record))
            }
            // A ruling or a run may quote the report that it answers.
            _ => {
                let answers_a_shared_one = shared_reports
                    .iter()
                    .any(|report| record.comes_after(report.id));
                is_shared(record) && (shared_reports.len() == reports.len() || answers_a_shared_one)
            }
        }
    };
    all()
        .filter(|record| !leaves(record))
        .map(|record| record.id)
        .collect()
}
