//! What `sync` sends: the records that a remote lacks, less those that stay in this clone.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use itertools::Itertools;

use super::{Lines, Store};
use crate::base::{CommitId, EventId, FindingId, Result};
use crate::rules::{Key, Record, Signature, sharing};

pub(super) struct Outgoing {
    pub lines: Lines,
    /// How many lines stay.
    pub withheld: usize,
}

impl Store {
    pub(super) fn outgoing(&self, theirs: Option<CommitId>, ours: CommitId) -> Result<Outgoing> {
        let mut lines = self.difference(theirs, Some(ours))?.added;
        let mut records = BTreeMap::new();
        let mut scratch = BTreeSet::new();
        for (&commit, lines) in &lines {
            let ids = HashSet::<EventId>::from_iter(lines.iter().map(|line| EventId::of(line)));
            let all = self.records(commit)?;
            let (new, sent): (Vec<_>, Vec<_>) = all
                .iter()
                .cloned()
                .partition(|record| ids.contains(&record.id));
            let is_scratch =
                all.iter().any(|record| record.is_on_scratch()) || self.repo.is_own_commit(commit);
            // A remote that has the review must also hear what became of it.
            if is_scratch && sent.iter().all(|record| record.finding().is_some()) {
                scratch.insert(commit);
            }
            records.insert(commit, new);
        }
        if scratch.is_empty() {
            return Ok(Outgoing { lines, withheld: 0 });
        }

        let private = sharing::private_commits(&records, scratch, &self.repo.recent_trees()?);
        let mut reports = HashMap::new();
        for finding in records
            .values()
            .flatten()
            .filter_map(|own| own.finding())
            .unique()
        {
            reports.insert(finding, self.reports_of(finding)?);
        }
        let stays = sharing::private_records(&records, &private, |id| reports[&id].clone());
        let mut withheld = 0;
        for (commit, lines) in &mut lines {
            let known = HashSet::<EventId>::from_iter(
                self.records(*commit)?.iter().map(|record| record.id),
            );
            let before = lines.len();
            lines.retain(|line| {
                let event = Signature::parse(line)
                    .map_or_else(|| EventId::of(line), |signature| signature.event);
                !stays.contains(&event) && (known.contains(&event) || !private.contains(commit))
            });
            withheld += before - lines.len();
        }
        lines.retain(|_, lines| !lines.is_empty());
        Ok(Outgoing { lines, withheld })
    }

    /// Every report that raises a finding.
    pub fn reports_of(&self, finding: FindingId) -> Result<Vec<Rc<Record>>> {
        let mut records = self.on_commits(self.lookup(Key::raised(finding), usize::MAX)?)?;
        records.retain(|record| {
            record
                .report()
                .is_some_and(|report| report.findings.iter().any(|own| own.id == finding))
        });
        Ok(records)
    }
}
