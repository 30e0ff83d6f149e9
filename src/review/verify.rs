//! Whether a new finding is real: by agreement, by its repro, by a fresh verifier, and in a dispute by an arbiter.

use std::collections::BTreeSet;

use super::Job;
use super::recheck::Proof;
use super::verifier::Question;
use crate::agent::Agent;
use crate::gate::Judgement;
use crate::model::error::Result;
use crate::model::event::{Decision, Judge};
use crate::model::finding::{Severity, Status};
use crate::model::open::Standing;
use crate::model::rulings::rulings_on;

/// A model's finding on this very tree, that nobody has ruled on.
pub fn is_unverified(standing: &Standing) -> bool {
    standing.blocks() && standing.on_this_tree && standing.finding.check.is_none() && standing.rulings_here.is_empty()
}

/// One opinion does not refute a critical.
fn is_disputed(standing: &Standing) -> bool {
    let said = |by, result: Option<Decision>| {
        standing.rulings_here.iter().any(|r| r.by == by && result.is_none_or(|result| r.result == result))
    };
    standing.blocks()
        && standing.finding.severity == Severity::Critical
        && said(Judge::Verifier, Some(Decision::Refuted))
        && !said(Judge::Arbiter, None)
}

impl Job<'_> {
    /// Re-checks earlier findings and, where the profile says so, verifies new ones. What is due is
    /// read from the records, so a run that was cut short is completed by the next.
    pub fn settle(&self) -> Result<()> {
        self.reopen_by_repro(&self.judge()?)?;
        let judgement = self.judge()?;
        self.recheck(&judgement)?;
        // A finding beside a dismissed one is verified in every profile, since the owner's reason may hold for it too.
        let is_due = |standing: &&Standing| judgement.rules.policy.profile.verify || !standing.dismissals.is_empty();
        let new: Vec<&Standing> =
            judgement.verdict.findings.iter().filter(|standing| is_unverified(standing)).filter(is_due).collect();
        match &self.verifier {
            Some(verifier) if judgement.verdict.blocking().any(|standing| is_due(&standing)) => {
                self.verify(&judgement, &new, verifier)
            }
            _ => Ok(()),
        }
    }

    /// A finding that was refuted may be raised again with a repro, and one that fails outranks any opinion.
    fn reopen_by_repro(&self, judgement: &Judgement) -> Result<()> {
        let records = self.gate().store().records(judgement.verdict.head)?;
        for standing in judgement.verdict.findings.iter().filter(|standing| standing.status == Status::Refuted) {
            let rulings = rulings_on(&self.gate().facts, standing.finding.id)?;
            let unseen = records.iter().filter(|record| !rulings.iter().any(|ruling| ruling.comes_after(record.id)));
            let mut again = unseen.filter_map(|record| record.raised()).flat_map(|raised| &raised.findings);
            if let Some(finding) = again.find(|finding| finding.id == standing.finding.id && finding.repro.is_some())
                && let Some(proof) = self
                    .try_repro(judgement, &Standing { finding: finding.clone(), ..standing.clone() }, self.tree()?)?
                    .proof
            {
                self.rule(standing, proof, self.tree()?)?;
            }
        }
        Ok(())
    }

    pub fn verify(&self, judgement: &Judgement, findings: &[&Standing], verifier: &Agent) -> Result<()> {
        let tree = self.tree()?;
        let mut cases = Vec::new();
        for &standing in findings {
            if let Some(proof) = self.by_agreement(standing)?.filter(|_| standing.dismissals.is_empty()) {
                self.rule(standing, proof, tree)?;
                continue;
            }
            let evidence = self.try_repro(judgement, standing, tree)?;
            match evidence.proof {
                Some(proof) => self.rule(standing, proof, tree)?,
                None => cases.push((standing, evidence.runs)),
            }
        }
        self.put_to(verifier, Question::Verify, judgement, &cases, tree, |own, proof| self.rule(own, proof, tree))?;
        let now = self.judge()?;
        self.arbitrate(&now, &now.verdict.findings.iter().filter(|standing| is_disputed(standing)).collect::<Vec<_>>())
    }

    /// Has the arbiter rule on each finding that it has not ruled on for this tree.
    pub fn arbitrate(&self, judgement: &Judgement, findings: &[&Standing]) -> Result<()> {
        let unheard = |standing: &&Standing| standing.rulings_here.iter().all(|ruling| ruling.by != Judge::Arbiter);
        let cases: Vec<_> = findings.iter().copied().filter(unheard).map(|own| (own, own.runs.clone())).collect();
        let named = self.gate().personal.settings.roles.arbiter.as_deref();
        let arbiter = if named.is_some() { self.agent_for(named)? } else { self.verifier.clone() };
        let Some(arbiter) = arbiter.filter(Agent::is_model) else { return Ok(()) };
        let tree = self.tree()?;
        self.put_to(&arbiter, Question::Arbitrate, judgement, &cases, tree, |own, proof| self.rule(own, proof, tree))
    }

    /// Whether a check raised it, or anyone besides its reviewer has found it to be real.
    pub fn is_confirmed(&self, standing: &Standing) -> Result<bool> {
        let rulings = rulings_on(&self.gate().facts, standing.finding.id)?;
        let confirms = rulings
            .iter()
            .filter_map(|record| record.ruling())
            .any(|r| matches!(r.result, Decision::Confirmed | Decision::Partial));
        Ok(confirms || standing.finding.check.is_some() || self.by_agreement(standing)?.is_some())
    }

    /// Two reviewers who were each told nothing of the other's findings.
    fn by_agreement(&self, standing: &Standing) -> Result<Option<Proof>> {
        let records = self.gate().store().records(standing.commit)?;
        let found_it = |raised: &&crate::model::event::Raised| {
            !raised.primed && raised.findings.iter().any(|f| f.id == standing.finding.id && f.blocks())
        };
        let agents: BTreeSet<&str> = records
            .iter()
            .filter_map(|record| record.raised())
            .filter(found_it)
            .map(|raised| raised.agent.as_str())
            .collect();
        let reason = format!("{} each found it", Vec::from_iter(agents.iter().copied()).join(" and "));
        Ok((agents.len() > 1).then(|| Proof::new(Decision::Confirmed, Judge::Panel, reason)))
    }
}
