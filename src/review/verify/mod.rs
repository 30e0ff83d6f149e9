//! Whether a new finding is real: by agreement, by its repro, by a fresh verifier, and in a dispute by an arbiter.

mod dismissals;
pub mod proof;
pub mod recheck;
pub mod repro;
pub mod verifier;

use std::collections::BTreeSet;

use itertools::Itertools;
use recheck::Conclusion;
use verifier::Question;

use super::{ReviewContext, Subject};
use crate::agent::Agent;
use crate::base::Result;
use crate::gate::{Gate, Judgement};
use crate::rules::{Decision, FindingState, Judge, ReviewReport, Severity, Status, rulings_on};

/// A model's finding on this very tree, that nobody has ruled on.
pub fn is_unverified(state: &FindingState) -> bool {
    state.blocks() && state.on_this_tree && state.finding.check.is_none() && state.rulings_here.is_empty()
}

/// One opinion does not refute a critical.
fn is_disputed(state: &FindingState) -> bool {
    let said = |by, result: Option<Decision>| {
        state.rulings_here.iter().any(|r| r.by == by && result.is_none_or(|result| r.result == result))
    };
    state.blocks()
        && state.finding.severity == Severity::Critical
        && said(Judge::Verifier, Some(Decision::Refuted))
        && !said(Judge::Arbiter, None)
}

/// Rules on the findings that apply to one commit.
#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    pub cx: &'a ReviewContext<'a>,
    pub subject: &'a Subject,
}

impl Verifier<'_> {
    /// Re-checks earlier findings and, where the profile says so, verifies new ones. What is due is
    /// read from the records, so a run that was cut short is completed by the next.
    pub fn settle(&self) -> Result<()> {
        self.reopen_by_repro(&self.subject.judge_again()?)?;
        let judgement = self.subject.judge_again()?;
        self.recheck(&judgement)?;
        self.keep_fixed(&judgement)?;
        // A finding beside a dismissed one is verified in every profile, since the owner's reason may hold for it too.
        let is_due = |state: &&FindingState| judgement.in_force.policy.profile.verify || !state.dismissals.is_empty();
        let new: Vec<&FindingState> =
            judgement.verdict.findings.iter().filter(|state| is_unverified(state)).filter(is_due).collect();
        match &self.cx.roles.verifier {
            Some(verifier) if judgement.verdict.blocking().any(|state| is_due(&state)) => {
                self.verify(&judgement, &new, verifier)
            }
            _ => Ok(()),
        }
    }

    /// A finding that was refuted may be raised again with a repro, and one that fails outranks any opinion.
    fn reopen_by_repro(&self, judgement: &Judgement) -> Result<()> {
        let records = self.subject.gate.store().records(judgement.verdict.head)?;
        let tree = self.subject.tree()?;
        for state in judgement.verdict.findings.iter().filter(|state| state.status == Status::Refuted) {
            let rulings = rulings_on(&self.subject.gate.history, state.finding.id)?;
            let unseen = records.iter().filter(|record| !rulings.iter().any(|ruling| ruling.comes_after(record.id)));
            let mut again = unseen.filter_map(|record| record.report()).flat_map(|report| &report.findings);
            let Some(finding) = again.find(|own| own.id == state.finding.id && own.repro.is_some()) else { continue };
            let with_repro = FindingState { finding: finding.clone(), ..state.clone() };
            if let Some(proof) = self.try_repro(judgement, &with_repro, tree)?.proof {
                self.rule(state, proof, tree)?;
            }
        }
        Ok(())
    }

    pub fn verify(&self, judgement: &Judgement, findings: &[&FindingState], verifier: &Agent) -> Result<()> {
        let tree = self.subject.tree()?;
        let mut cases = Vec::new();
        for &state in findings {
            if let Some(proof) = by_agreement(&self.subject.gate, state)?.filter(|_| state.dismissals.is_empty()) {
                self.rule(state, proof, tree)?;
                continue;
            }
            let evidence = self.try_repro(judgement, state, tree)?;
            match evidence.proof {
                Some(proof) => self.rule(state, proof, tree)?,
                None => cases.push((state, evidence.runs)),
            }
        }
        self.put_to(verifier, Question::Verify, judgement, &cases, tree, |own, proof| self.rule(own, proof, tree))?;
        let now = self.subject.judge_again()?;
        self.arbitrate(&now, &now.verdict.findings.iter().filter(|state| is_disputed(state)).collect::<Vec<_>>())
    }

    /// Has the arbiter rule on each finding that it has not ruled on for this tree.
    pub fn arbitrate(&self, judgement: &Judgement, findings: &[&FindingState]) -> Result<()> {
        let unheard = |state: &&FindingState| state.rulings_here.iter().all(|ruling| ruling.by != Judge::Arbiter);
        let cases: Vec<_> = findings.iter().copied().filter(unheard).map(|own| (own, own.runs.clone())).collect();
        let settings = &self.subject.gate.personal.settings;
        let arbiter = match &settings.roles.arbiter {
            Some(name) => Some(Agent::named(settings, name)?),
            None => self.cx.roles.verifier.clone(),
        };
        let Some(arbiter) = arbiter.filter(Agent::is_model) else { return Ok(()) };
        let tree = self.subject.tree()?;
        self.put_to(&arbiter, Question::Arbitrate, judgement, &cases, tree, |own, proof| self.rule(own, proof, tree))
    }
}

/// Whether a check raised it, or anyone besides its reviewer has found it to be real.
pub fn is_confirmed(gate: &Gate, state: &FindingState) -> Result<bool> {
    let rulings = rulings_on(&gate.history, state.finding.id)?;
    let confirms = rulings.iter().filter_map(|record| record.ruling()).any(|ruling| ruling.result.confirms());
    Ok(confirms || state.finding.check.is_some() || by_agreement(gate, state)?.is_some())
}

/// Two reviewers who were each told nothing of the other's findings.
fn by_agreement(gate: &Gate, state: &FindingState) -> Result<Option<Conclusion>> {
    let records = gate.store().records(state.commit)?;
    let found_it = |report: &&ReviewReport| {
        !report.primed && report.findings.iter().any(|f| f.id == state.finding.id && f.blocks())
    };
    let reports = records.iter().filter_map(|record| record.report());
    let agents: BTreeSet<&String> = reports.filter(found_it).map(|report| &report.agent).collect();
    let reason = format!("{} each found it", agents.iter().join(" and "));
    Ok((agents.len() > 1).then(|| Conclusion::new(Decision::Confirmed, Judge::Panel, reason)))
}
