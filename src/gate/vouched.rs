//! What the owner has vouched for, as when the reviewer was down, and no reviewer has seen since.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Gate;
use crate::base::{CommitId, Result};
use crate::rules::{Assurance, Fact, History, Key, Stage};

/// The latest so many are looked at.
const MOST: usize = 50;
/// A later review is sought by so many of the changed files.
const MOST_PATHS: usize = 4;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Vouched {
    pub story: String,
    pub base: CommitId,
    pub head: CommitId,
    /// The command that reviews it.
    pub review: String,
}

impl Gate {
    /// A whole history that was adopted is left out.
    pub fn vouched_for(&self) -> Result<Vec<Vouched>> {
        let mut found: Vec<Vouched> = Vec::new();
        for head in self
            .history
            .lookup(Key::vouched(), MOST)?
            .into_iter()
            .filter(|id| self.repo().has(id.as_bytes()))
        {
            let records = self.history.records(head)?;
            for record in records.iter() {
                let Fact::SignOff(sign_off) = &record.event.fact else {
                    continue;
                };
                let Some(base) = sign_off.span.base else {
                    continue;
                };
                if found.iter().all(|known| known.head != head) && !self.is_reviewed(base, head)? {
                    let review = format!("git redteam diff-from {base:.12} --head {head:.12}");
                    found.push(Vouched {
                        story: sign_off.story.clone(),
                        base,
                        head,
                        review,
                    });
                }
            }
        }
        Ok(found)
    }

    /// Whether one pass took in all of `base..head`, alone or among other commits.
    fn is_reviewed(&self, base: CommitId, head: CommitId) -> Result<bool> {
        let history = &self.history;
        let is_here = |id: CommitId| self.repo().has(id.as_bytes());
        let mut ends = vec![head];
        ends.extend(history.lookup(Key::audited(), usize::MAX)?);
        if is_here(base) {
            let changed = history.changed(history.tree(base)?, history.tree(head)?)?;
            let paths = changed.iter().take(MOST_PATHS);
            for delta in paths {
                ends.extend(history.lookup(Key::reviewed(&delta.path), MOST)?);
            }
        }
        for end in ends.into_iter().unique().filter(|&end| is_here(end)) {
            let records = history.records(end)?;
            for pass in records.iter().filter_map(|record| record.pass()) {
                let is_a_review = pass.scope.is_none()
                    && pass.assurance > Assurance::Checks
                    && pass.audit.is_none_or(|stage| stage == Stage::Complete);
                if is_a_review
                    && self.starts_by(pass, Some(base))?
                    && self.holds(end, base, head)?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether `commit` has the change `base..head`, as it was committed or squashed.
    fn holds(&self, commit: CommitId, base: CommitId, head: CommitId) -> Result<bool> {
        let history = &self.history;
        let shared = history.merge_bases(commit, head)?;
        if shared.contains(&head) {
            return Ok(true);
        }
        if !shared.contains(&base) {
            return Ok(false);
        }
        history.has_the_change(
            history.tree(commit)?,
            history.tree(base)?,
            history.tree(head)?,
        )
    }
}
