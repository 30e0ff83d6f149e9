//! What a commit that the gate lets through rests on. Only a review may be called a sign-off.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Gate, Judgement};
use crate::base::{CommitId, Result};
use crate::rules::{Assurance, History, Key, Verdict, assurance_of};

/// How many commits long a rebased change on the trunk may be, and still be known as reviewed.
const LONGEST_CARRY: usize = 16;

/// Why the gate lets a commit through though nothing was reviewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NothingReviewed {
    /// The commit is published, and all the new work is uncommitted.
    Uncommitted,
    /// The commit is published, and no review of it is on record.
    Published,
    /// Its commits are empty, change only skipped files, or merge what is published.
    NothingToRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Reviewed(Assurance),
    /// It is published, and its reviews do not add up to a sign-off.
    PartlyReviewed,
    Nothing(NothingReviewed),
}

impl Basis {
    pub fn nothing_reviewed(self) -> Option<NothingReviewed> {
        if let Self::Nothing(reason) = self {
            Some(reason)
        } else {
            None
        }
    }
}

/// The weakest assurance in the chain, if anybody read anything.
fn read_by(verdict: &Verdict) -> Option<Assurance> {
    verdict
        .records()
        .filter_map(|record| assurance_of(record))
        .min()
}

impl Gate {
    /// `None` for a commit that the gate does not let through.
    pub fn basis(&self, judgement: &Judgement) -> Result<Option<Basis>> {
        let verdict = &judgement.verdict;
        if !verdict.is_signed_off() {
            return Ok(None);
        }
        if !verdict.range.commits.is_empty() {
            return Ok(Some(read_by(verdict).map_or(
                Basis::Nothing(NothingReviewed::NothingToRead),
                Basis::Reviewed,
            )));
        }
        let mut basis = Basis::Nothing(NothingReviewed::Published);
        for base in self.bases_before_its_push(judgement)? {
            let before = self.judge_from(base, judgement)?.verdict;
            match read_by(&before) {
                Some(assurance) if before.is_reviewed() => {
                    return Ok(Some(Basis::Reviewed(assurance)));
                }
                Some(_) => basis = Basis::PartlyReviewed,
                None => {}
            }
        }
        if self
            .history
            .records(verdict.head)?
            .iter()
            .any(|record| assurance_of(record).is_some())
        {
            basis = Basis::PartlyReviewed;
        }
        Ok(Some(basis))
    }

    /// The trunk's commit, if it lacks `head`.
    pub fn trunk_without(&self, head: CommitId) -> Result<Option<CommitId>> {
        let Some(trunk) = self.trunk().and_then(|trunk| trunk.commit) else {
            return Ok(None);
        };
        Ok((!self.history.merge_bases(trunk, head)?.contains(&head)).then_some(trunk))
    }

    /// Where the change that ends at a published commit may have started.
    fn bases_before_its_push(&self, judgement: &Judgement) -> Result<Vec<Option<CommitId>>> {
        let head = judgement.verdict.head;
        if let Some(trunk) = self.trunk_without(head)? {
            return Ok(vec![Some(trunk)]);
        }
        let is_here = |id: &CommitId| self.repo().has(id.as_bytes());
        let records = self.history.records(head)?;
        let recorded = records
            .iter()
            .filter_map(|record| record.span())
            .map(|span| span.base);
        let mut bases: Vec<_> = recorded
            .filter(|base| base.as_ref().is_none_or(is_here))
            .collect();

        // The hook records no carry, so it is sought again, as far back as reviews have seen the files.
        let mut commit = self.history.commit(head)?;
        for _ in 0..LONGEST_CARRY {
            let Some(parent) = commit.parents.first().copied().filter(is_here) else {
                break;
            };
            let below = self.history.commit(parent)?;
            let changed = self.history.changed(below.tree, commit.tree)?;
            let mut shown = changed
                .iter()
                .filter(|delta| !judgement.in_force.policy.excludes(&delta.path))
                .peekable();
            let mut may_be_reviewed = shown.peek().is_none();
            for delta in shown {
                may_be_reviewed = may_be_reviewed
                    || !self
                        .history
                        .lookup(Key::reviewed(&delta.path), 1)?
                        .is_empty();
            }
            if !may_be_reviewed {
                break;
            }
            bases.push(Some(parent));
            if commit.parents.len() > 1 {
                break;
            }
            commit = below;
        }
        Ok(bases)
    }
}
