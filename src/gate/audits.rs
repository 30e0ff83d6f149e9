//! Whether a commit has the shipped audit that `gate.audit_refs` asks for.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::releases::audits_tags;
use super::{Gate, InForce, Judgement};
use crate::base::{CommitId, Result};
use crate::rules::{Finding, Gap, History, Pass, Stage, acceptance};

/// How far back an audit must go.
#[derive(Clone)]
pub struct Reach {
    /// `None` for the whole tree.
    pub base: Option<CommitId>,
    /// The tag there, if it goes back to the last release.
    pub release: Option<String>,
}

/// Why a commit lacks the audit that its ref needs.
pub struct Unaudited {
    pub reach: Reach,
    /// This clone has never asked the remote for its tags, so the reach may be longer than it need be.
    pub is_a_guess: bool,
    /// Where an audit starts that does not go back so far.
    pub too_short: Option<CommitId>,
    /// What is open in one that does. It may have come since, from anyone's review of the same commits.
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// Why records that it needs do not count.
    pub objections: BTreeSet<String>,
}

impl Judgement {
    /// Whether a push to the ref `name` does.
    pub fn needs_an_audit(&self, name: &str) -> bool {
        let policy = &self.in_force.policy.gate;
        policy.audit_refs.matches_name(name) && !policy.exempt_refs.matches_name(name)
    }
}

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

    /// The one rule for `audit`, the hook, `verify` and the server. Where tags need an audit, it does not matter how much
    /// of a release is published: else one last commit, pushed with its tag, would be all that is audited.
    pub fn reach(&self, judgement: &Judgement) -> Result<Reach> {
        let verdict = &judgement.verdict;
        let policy = &judgement.in_force.policy.gate;
        if !verdict.range.commits.is_empty() && !audits_tags(policy) {
            return Ok(Reach {
                base: self.history.base_of(&verdict.range)?,
                release: None,
            });
        }
        let (base, release) = self
            .last_release(verdict.head, policy)?
            .map(|release| (release.commit, release.name))
            .unzip();
        Ok(Reach { base, release })
    }

    /// `None` if an audit of the commit ships.
    pub(super) fn unaudited(&self, judgement: &Judgement) -> Result<Option<Unaudited>> {
        let head = judgement.verdict.head;
        let in_force = &judgement.in_force;
        let reach = self.reach(judgement)?;
        let mut unaudited = Unaudited {
            is_a_guess: reach.base.is_none() && self.published_tags()?.is_none(),
            reach,
            too_short: None,
            findings: Vec::new(),
            gaps: Vec::new(),
            objections: BTreeSet::new(),
        };
        let history = self.history_under(in_force);
        let counted = history.records(head)?;
        let stored = self.store().records(head)?;
        let is_whole = |pass: &&Pass| {
            (pass.audit, &pass.scope) == (Some(Stage::Complete), &None)
                && pass.has_its_reports(&stored)
        };
        for own in in_force
            .trust
            .iter()
            .flat_map(|trust| trust.take_set_aside())
        {
            let record = stored.iter().find(|record| Some(record.id) == own.record);
            if record
                .and_then(|record| record.pass())
                .filter(is_whole)
                .is_some()
            {
                unaudited.objections.insert(own.why);
            }
        }
        let passes = counted.iter().filter_map(|record| record.pass());
        for pass in passes.filter(is_whole) {
            if !in_force.policy.gate.assurance.contains(&pass.assurance) {
                continue;
            }
            if !self.starts_by(pass, unaudited.reach.base)? {
                unaudited.too_short = pass.span.base;
                continue;
            }
            let own = self.judge_from(pass.span.base, judgement)?.verdict;
            let mut gaps = Vec::new();
            for gap in &pass.gaps {
                if acceptance(&history, gap)?.is_none() {
                    gaps.push(gap.clone());
                }
            }
            let findings = Vec::from_iter(own.blocking().map(|state| state.finding.clone()));
            if findings.is_empty() && gaps.is_empty() {
                return Ok(None);
            }
            unaudited.findings = findings;
            unaudited.gaps = gaps;
            unaudited.objections.extend(own.objections);
        }
        Ok(Some(unaudited))
    }

    /// Whether a pass starts at `base` or before it. `None` is the empty tree.
    pub(super) fn starts_by(&self, pass: &Pass, base: Option<CommitId>) -> Result<bool> {
        Ok(match (pass.span.base, base) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(start), Some(base)) => self.history.merge_bases(start, base)?.contains(&start),
        })
    }
}
