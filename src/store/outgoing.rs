//! What `sync` sends: the records that a remote lacks, less those that stay in this clone.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Lines, Store};
use crate::base::{CommitId, EventId, Result};
use crate::git::Notes;
use crate::rules::{Key, Signature, sharing};

pub(super) struct Outgoing {
    pub lines: Lines,
    /// How many records stay.
    pub withheld: usize,
}

impl Store {
    pub(super) fn outgoing(&self, theirs: Option<CommitId>, ours: CommitId) -> Result<Outgoing> {
        let mut lines = self.difference(theirs, Some(ours))?.added;
        let mut their_notes = Notes::at(&self.repo, theirs)?;
        let mut records = BTreeMap::new();
        let mut scratch = BTreeSet::new();
        for &commit in lines.keys() {
            let own = self.records(commit)?.to_vec();
            let is_scratch =
                own.iter().any(|record| record.is_on_scratch()) || self.repo.is_own_commit(commit);
            // A remote that has a finding must also hear what became of it.
            if is_scratch && their_notes.get(&self.repo, commit)?.is_none() {
                scratch.insert(commit);
            }
            records.insert(commit, own);
        }
        if scratch.is_empty() {
            return Ok(Outgoing { lines, withheld: 0 });
        }

        let private = sharing::private_commits(&records, scratch, &self.repo.recent_trees()?);
        let mut raised_on = HashMap::new();
        for finding in records.values().flatten().filter_map(|own| own.finding()) {
            raised_on.insert(finding, self.lookup(Key::raised(finding), usize::MAX)?);
        }
        let stays: HashSet<EventId> = records
            .values()
            .flatten()
            .filter(|record| sharing::is_private(record, &private, |id| raised_on[&id].clone()))
            .map(|record| record.id)
            .collect();
        lines.retain(|commit, lines| {
            lines.retain(|line| {
                let signed = Signature::parse(line).map(|signature| signature.event);
                !stays.contains(&signed.unwrap_or_else(|| EventId::of(line)))
            });
            !private.contains(commit) && !lines.is_empty()
        });
        let withheld = stays.len().max(private.len());
        Ok(Outgoing { lines, withheld })
    }
}
