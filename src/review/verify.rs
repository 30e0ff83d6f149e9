//! Whether a new finding is real: by agreement, by its repro, by a fresh verifier, and in a dispute by an arbiter.

use std::collections::BTreeSet;

use super::dispatch::{Answer, Task};
use super::locate::Scrubber;
use super::recheck::{Proof, describe};
use super::{Job, as_data};
use crate::agent::Agent;
use crate::gate::Judgement;
use crate::model::cover::Start;
use crate::model::error::Result;
use crate::model::event::{Decision, Judge};
use crate::model::finding::{Severity, Status};
use crate::model::history::History;
use crate::model::open::{Standing, rulings_on};
use crate::model::report::{Verification, VerifierReport};
use crate::model::text::{clip, one_line};

const VERIFY: &str = include_str!("prompts/verify.md");
const ARBITRATE: &str = include_str!("prompts/arbiter.md");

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
        let new: Vec<&Standing> =
            judgement.verdict.findings.iter().filter(|standing| is_unverified(standing)).collect();
        match &self.verifier {
            Some(verifier) if judgement.rules.policy.profile.verify && judgement.verdict.is_blocked() => {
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
                && let Some(proof) =
                    self.by_failing_repro(judgement, &Standing { finding: finding.clone(), ..standing.clone() })?
            {
                self.rule(standing, proof, self.tree()?, true)?;
            }
        }
        Ok(())
    }

    pub fn verify(&self, judgement: &Judgement, findings: &[&Standing], verifier: &Agent) -> Result<()> {
        let mut doubtful = Vec::new();
        for &standing in findings {
            match self
                .by_agreement(standing)?
                .map_or_else(|| self.by_failing_repro(judgement, standing), |proof| Ok(Some(proof)))?
            {
                Some(proof) => self.rule(standing, proof, self.tree()?, true)?,
                None => doubtful.push(standing),
            }
        }
        self.put_to(verifier, Judge::Verifier, judgement, &doubtful)?;
        let now = self.judge()?;
        self.arbitrate(&now, &now.verdict.findings.iter().filter(|standing| is_disputed(standing)).collect::<Vec<_>>())
    }

    /// Has the arbiter rule on each finding that it has not ruled on for this tree.
    pub fn arbitrate(&self, judgement: &Judgement, findings: &[&Standing]) -> Result<()> {
        let unheard = |standing: &&Standing| standing.rulings_here.iter().all(|ruling| ruling.by != Judge::Arbiter);
        let findings: Vec<&Standing> = findings.iter().copied().filter(unheard).collect();
        let named = self.gate().personal.settings.roles.arbiter.as_deref();
        let arbiter = if named.is_some() { self.agent_for(named)? } else { self.verifier.clone() };
        arbiter
            .filter(Agent::is_model)
            .map_or(Ok(()), |arbiter| self.put_to(&arbiter, Judge::Arbiter, judgement, &findings))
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
        Ok((agents.len() > 1).then_some(Proof { result: Decision::Confirmed, by: Judge::Panel, reason }))
    }

    /// A repro that passes refutes nothing: it may just be a poor repro.
    fn by_failing_repro(&self, judgement: &Judgement, standing: &Standing) -> Result<Option<Proof>> {
        let Some(repro) = &standing.finding.repro else { return Ok(None) };
        let Some(code) = self.reproduces(repro, self.tree()?)?.filter(|&code| code != 0) else { return Ok(None) };
        let at_base = match self
            .reproduces(repro, self.gate().facts.tree_of(judgement.verdict.range.boundary.first().copied())?)?
        {
            Some(0) => "passes".to_owned(),
            Some(code) => format!("exits with {code} too"),
            None => "cannot run".to_owned(),
        };
        let reason = format!("`{repro}` exits with {code}; before the change it {at_base}");
        Ok(Some(Proof { result: Decision::Confirmed, by: Judge::Repro, reason }))
    }

    fn put_to(&self, agent: &Agent, by: Judge, judgement: &Judgement, findings: &[&Standing]) -> Result<()> {
        let (identity, tree, base) =
            (&self.subject.identity, self.tree()?, judgement.verdict.range.boundary.first().copied());
        let (instructions, part, verb) =
            if by == Judge::Arbiter { (ARBITRATE, "arbiter", "ruling on") } else { (VERIFY, "verifier", "verifying") };
        let mut tasks = Vec::new();
        for standing in findings {
            let mut brief = format!(
                "{instructions}\n## Under review\n\n{identity}\n## The defect\n\n{}",
                describe(&standing.finding)
            );
            let said: String = standing
                .rulings_here
                .iter()
                .take(2)
                .map(|r| format!("the {} says {}: {}\n", r.by, r.result, clip(&one_line(&r.reason), 1500)))
                .collect();
            brief.extend((!said.is_empty()).then(|| format!("\n## What others found\n\n{}", as_data(&said))));
            let start = Start::plain(base, self.gate().facts.tree_of(base)?);
            brief.extend(
                self.change_to(judgement, &start, standing, tree, agent, brief.len())?
                    .map(|change| format!("\n## The change to its file\n\n{change}")),
            );
            tasks.push(Task {
                agent,
                part,
                tree: self.shown(tree)?,
                brief,
                rubric: &[],
                doing: format!("{verb} finding {}", standing.finding.id.short()),
            });
        }
        self.dispatcher.ask_all(&tasks, |at, Answer { report, folder, .. }: Answer<VerifierReport>| {
            let result = match report.result {
                Verification::Confirmed => Decision::Confirmed,
                Verification::Refuted => Decision::Refuted,
                Verification::Partial => Decision::Partial,
                Verification::Unavailable => Decision::Unavailable,
            };
            let ground = (by == Judge::Arbiter && !report.ground.is_empty())
                .then(|| format!("On the ground of {}: ", clip(&report.ground, 40)));
            let reason = Scrubber::new(identity, &folder).scrub(&(ground.unwrap_or_default() + &report.evidence), 4000);
            self.rule(findings[at], Proof { result, by, reason }, tree, true)
        })
    }
}
