//! What the owner has vouched for, as when the reviewer was down, and no reviewer has seen since.

use schemars::JsonSchema;
use serde::Serialize;

use super::Gate;
use crate::base::{CommitId, Result};
use crate::rules::{Assurance, Fact, History, Key};

/// The latest so many are looked at.
const MOST: usize = 50;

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
                let mut passes = records.iter().filter_map(|record| record.pass());
                let reaches_it = |from: CommitId| {
                    self.history
                        .merge_bases(from, base)
                        .is_ok_and(|shared| shared.contains(&from))
                };
                let is_reviewed = passes.any(|pass| {
                    pass.scope.is_none()
                        && pass.assurance > Assurance::Checks
                        && pass.span.base.is_none_or(reaches_it)
                });
                if !is_reviewed && found.iter().all(|known| known.head != head) {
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
}
