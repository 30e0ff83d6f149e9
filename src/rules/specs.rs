//! Which passes under a verdict judged the code against specs that have changed since.

use std::collections::HashSet;
use std::rc::Rc;

use itertools::Itertools;

use super::{Assurance, History, Record, Unpublished, Verdict, assurance_of};
use crate::base::{Result, TreeId};

/// The digest of the specs that a pass's reviewers had. The built-in checks read none.
pub fn read_by(record: &Record) -> Option<TreeId> {
    record.pass()?.specs.filter(|_| has_a_reader(record))
}

fn has_a_reader(record: &Record) -> bool {
    record.pass().is_some() && assurance_of(record) > Some(Assurance::Checks)
}

/// The passes of the chain that had other specs than those with the digest `now`, less those whose commits a pass
/// with these specs has seen again.
pub fn outdated(
    history: &dyn History,
    unpublished: &Unpublished,
    verdict: &Verdict,
    now: Option<TreeId>,
) -> Result<Vec<Rc<Record>>> {
    let is_outdated = |record: &&Rc<Record>| read_by(record).is_some_and(|then| Some(then) != now);
    if !verdict.records().any(|record| is_outdated(&record)) {
        return Ok(Vec::new());
    }
    let mut seen_again = HashSet::new();
    for &commit in &verdict.range.commits {
        for record in history.records(commit)?.iter() {
            // A pass with a replay saw only what was added to that.
            if let (Some(span), None) = (record.span(), record.replay())
                && has_a_reader(record)
                && read_by(record) == now
            {
                seen_again.extend(unpublished.between(span.base.as_slice(), commit).commits);
            }
        }
    }
    let mut passes = Vec::new();
    for link in &verdict.chain {
        let commits = unpublished.between(&link.bases, link.head).commits;
        if commits.iter().any(|commit| !seen_again.contains(commit)) {
            passes.extend(link.records().filter(is_outdated).cloned());
        }
    }
    Ok(passes.into_iter().unique_by(|record| record.id).collect())
}
