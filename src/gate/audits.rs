//! Whether a commit has the shipped audit that `gate.audit_refs` asks for.

use std::rc::Rc;

use super::{Gate, InForce, Judgement};
use crate::base::{CommitId, Result};
use crate::rules::{History, Pass, Stage, acceptance};

impl Gate {
    /// The same commit by the same rules, as if nothing after `base` were published.
    pub fn judge_from(&self, base: Option<CommitId>, like: &Judgement) -> Result<Judgement> {
        self.judge_above(base, like.verdict.head, &like.in_force)
    }

    pub(super) fn judge_above(
        &self,
        base: Option<CommitId>,
        tip: CommitId,
        in_force: &Rc<InForce>,
    ) -> Result<Judgement> {
        let unpublished = Rc::new(self.repo().unpublished(&[tip], base.as_slice())?);
        Ok(self
            .verdicts(&[tip], &unpublished, in_force)?
            .swap_remove(0))
    }

    /// The audit must reach back as far as a bare `audit` would: to the last tag, or to the published base.
    pub(super) fn is_audited(&self, judgement: &Judgement) -> Result<bool> {
        let verdict = &judgement.verdict;
        let history = self.history_under(&judgement.in_force);
        let records = history.records(verdict.head)?;
        let whole = |pass: &&Pass| {
            (pass.audit, &pass.scope) == (Some(Stage::Complete), &None)
                && judgement
                    .in_force
                    .policy
                    .gate
                    .assurance
                    .contains(&pass.assurance)
                && pass.has_its_reports(&records)
        };
        let tag = verdict
            .range
            .commits
            .is_empty()
            .then(|| self.repo().tag_before(verdict.head))
            .flatten();
        for pass in records
            .iter()
            .filter_map(|record| record.pass())
            .filter(whole)
        {
            let mut ships = match (pass.span.base, tag) {
                (Some(base), Some(tag)) => self.history.merge_bases(base, tag)?.contains(&base),
                (base, _) => base.is_none_or(|base| judgement.unpublished.get(base).is_none()),
            };
            for gap in &pass.gaps {
                ships &= acceptance(&history, gap)?.is_some();
            }
            if ships
                && self
                    .judge_from(pass.span.base, judgement)?
                    .verdict
                    .blocking()
                    .next()
                    .is_none()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
