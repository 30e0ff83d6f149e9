//! What a commit that the gate lets through rests on. Only a review may be called a sign-off.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Behind, Gate, Judgement};
use crate::base::{CommitId, Result};
use crate::rules::{Assurance, History, Verdict, assurance_of};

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
    /// It is published, though its review left so much open that blocks.
    LeftOpen {
        findings: usize,
        gaps: usize,
    },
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
        Ok(Some(match self.behind_published(judgement)? {
            Some(behind) => self.basis_of(&behind)?,
            None if self.has_a_review(verdict.head)? => Basis::PartlyReviewed,
            None => Basis::Nothing(NothingReviewed::Published),
        }))
    }

    fn basis_of(&self, behind: &Behind) -> Result<Basis> {
        let verdict = &behind.judgement.verdict;
        if verdict.is_blocked() {
            return Ok(Basis::LeftOpen {
                findings: verdict.blocking().count(),
                gaps: verdict.open_gaps().count(),
            });
        }
        let Some(assurance) = behind.assurance() else {
            return Ok(Basis::Nothing(NothingReviewed::Published));
        };
        // On a side branch, the commits below the review may still lack what the trunk asks for.
        for &base in &verdict.range.boundary {
            if self.trunk_without(base)?.is_some() {
                return Ok(Basis::PartlyReviewed);
            }
        }
        Ok(Basis::Reviewed(assurance))
    }

    /// Whether any review, though it does not cover the commit, ends at it or at what it merges.
    fn has_a_review(&self, commit: CommitId) -> Result<bool> {
        let merged = self.history.commit(commit)?.parents.into_iter().skip(1);
        for end in merged.chain([commit]) {
            let records = self.history.records(end)?;
            if records.iter().any(|own| assurance_of(own).is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The trunk's commit, if it lacks `head`.
    pub fn trunk_without(&self, head: CommitId) -> Result<Option<CommitId>> {
        let Some(trunk) = self.trunk().and_then(|trunk| trunk.commit) else {
            return Ok(None);
        };
        Ok((!self.history.merge_bases(trunk, head)?.contains(&head)).then_some(trunk))
    }
}
