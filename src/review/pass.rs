//! One pass, from its number to its record.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use super::change::Change;
use super::context::Surroundings;
use super::dispatch::{Answer, Task};
use super::locate::{Locator, Scrubber};
use super::pass_file::PassFile;
use super::scope::Scope;
use super::{Job, brief};
use crate::agent::Agent;
use crate::gate::Judgement;
use crate::model::cover::Start;
use crate::model::error::Result;
use crate::model::event::{Assurance, Coverage, Fact, Pass, Raised, Record, Replay};
use crate::model::finding::{Finding, Gap};
use crate::model::history::History;
use crate::model::id::{CommitId, EventId, FindingId};
use crate::model::report::AdversaryReport;
use crate::model::text::{count, decode_lossy};
use crate::process::interrupt;
use crate::store::files;

/// The name under which the built-in checks report.
const BUILTIN: &str = "builtin";

pub struct Plan<'a> {
    pub start: Start,
    pub scope: &'a Scope,
    pub change: Change,
}

/// A stored report.
pub struct Heard {
    pub event: EventId,
    pub raised: Raised,
    pub verbatim: String,
}

pub struct Concluded {
    /// The number and the file. `None` when no reviewer was to be had, and only the checks ran.
    pub recorded: Option<(u32, PathBuf)>,
    pub base: Option<CommitId>,
    pub assurance: Assurance,
    pub findings: Vec<Finding>,
    pub unchecked: Vec<String>,
    pub coverage: Coverage,
    pub gaps: Vec<Gap>,
}

impl Plan<'_> {
    /// The range in words, for a brief and a pass file.
    pub fn range(&self, head: CommitId) -> String {
        let base = self.start.base.map_or("the empty tree".into(), |base| base.to_string());
        match &self.start.replay {
            None => format!("from {base} to {head}"),
            Some(_) => format!("to {head}, from {base} with work that is already reviewed merged onto it"),
        }
    }
}

/// The models that reported, else the checks.
fn who_answered(heard: &[Heard]) -> Vec<String> {
    let name = |raised: &Raised| {
        raised.instead_of.as_ref().map_or(raised.agent.clone(), |asked| format!("{} in place of {asked}", raised.agent))
    };
    let names: BTreeSet<String> =
        heard.iter().map(|heard| name(&heard.raised)).filter(|name| name != BUILTIN).collect();
    if names.is_empty() { vec![BUILTIN.into()] } else { Vec::from_iter(names) }
}

impl Job<'_> {
    pub(super) fn briefs(&self, before: &Judgement, plan: &Plan<'_>) -> Result<Vec<String>> {
        let identity = &self.subject.identity;
        let Some(agent) = self.adversary.as_ref().filter(|agent| agent.is_model()) else { return Ok(Vec::new()) };
        let (gate, policy) = (self.gate(), &before.rules.policy);
        let is_follow_up = plan.start.base.is_some_and(|base| before.verdict.range.commits.contains(&base));
        let around = Surroundings { gate, policy, is_follow_up, tree: gate.facts.commit(identity.head)?.tree };
        let memory = brief::memory(policy.profile.memory, &self.rounds()?, agent.max_input_bytes() / 10);
        brief::write(identity, &plan.range(identity.head), &memory, &plan.change, &around, agent.max_input_bytes())
    }

    pub(super) fn pass(&self, before: &Judgement, plan: Plan<'_>, number: Option<u32>) -> Result<Concluded> {
        let (gate, identity) = (self.gate(), &self.subject.identity);
        let (head, change) = (identity.head, &plan.change);

        // Prepare.
        let briefs = self.briefs(before, &plan)?;
        let can_vouch = self.adversary.is_some() || change.files.is_empty();
        let reservation =
            can_vouch.then(|| self.cycles.reserve(&self.cycle, number, &identity.story, head)).transpose()?;
        gate.record_carries(before)?;
        let mut heard = Vec::from_iter(self.run_checks(before, &plan)?);

        // Dispatch.
        if let Some(agent) = &self.adversary {
            heard.extend(self.attack(before, agent, change, briefs)?);
        }

        // Conclude.
        let asked = self.adversary.as_ref().filter(|_| !change.files.is_empty());
        let mut concluded = Concluded {
            recorded: None,
            base: plan.start.base,
            assurance: asked.map_or(Assurance::Checks, Agent::assurance),
            findings: heard.iter().flat_map(|heard| &heard.raised.findings).cloned().collect(),
            unchecked: heard.iter().flat_map(|heard| &heard.raised.unchecked).cloned().collect(),
            coverage: change.coverage(),
            gaps: change.gaps.clone(),
        };
        let Some(reservation) = reservation else {
            self.recheck(&self.judge()?)?;
            return Ok(concluded);
        };
        let mut pass = Pass {
            span: gate.span(&before.rules.policy, plan.start.base, head)?,
            replay: plan.start.replay.clone(),
            scope: plan.scope.is_partial().then(|| plan.scope.to_string()),
            story: identity.story.clone(),
            cycle: self.cycle.clone(),
            number: reservation.number,
            assurance: concluded.assurance,
            agents: who_answered(&heard),
            reports: heard.iter().map(|heard| heard.event).collect(),
            coverage: concluded.coverage.clone(),
            gaps: concluded.gaps.clone(),
            open: Vec::new(),
            signed_off: false,
            calls: Vec::new(),
        };
        let earlier = gate
            .store()
            .records(head)?
            .iter()
            .filter(|record| record.pass().is_some())
            .map(|record| record.id)
            .collect::<Vec<_>>();
        let mut rounds = self.rounds()?;
        let after = Vec::from_iter(
            [&pass.reports, &earlier, &rounds.latest].into_iter().flatten().copied().collect::<BTreeSet<_>>(),
        );
        // The pass brings with it the findings of whatever it replays, so they are judged as if it were recorded.
        let judgement = gate.facts.supposing(head, Fact::Pass(Box::new(pass.clone())), after.clone(), || {
            self.recheck(&self.judge()?)?;
            self.judge()
        })?;
        pass.open =
            judgement.verdict.blocking().map(|standing| (standing.finding.id, standing.finding.severity)).collect();

        pass.signed_off = judgement.verdict.is_signed_off();
        rounds.push(pass.number, head, pass.span.tree, &pass.open, concluded.findings.clone(), Vec::new());

        interrupt::check()?;
        pass.calls = self.dispatcher.take_calls();
        let previous = self.cycles.numbers(&self.cycle).into_iter().rfind(|&number| number < reservation.number);
        let file = PassFile {
            identity,
            plan: &plan,
            pass: &pass,
            heard: &heard,
            before,
            judgement: &judgement,
            previous,
            rounds: &rounds,
        };
        files::create(&reservation.pass_file, file.text().as_bytes())?;
        files::create(&reservation.index_file, file.index().as_bytes())?;
        gate.store().record(head, Fact::Pass(Box::new(pass)), after)?;
        heard.iter().for_each(|heard| drop(fs::remove_file(self.verbatim_file(heard.event))));
        concluded.recorded = Some((reservation.number, reservation.pass_file.clone()));
        Ok(concluded)
    }

    /// The built-in checks over the change, and the secret check over each commit of its range.
    fn run_checks(&self, before: &Judgement, plan: &Plan<'_>) -> Result<Option<Heard>> {
        let (gate, head) = (self.gate(), self.subject.identity.head);
        let mut commits = match &plan.start.replay {
            _ if plan.scope.is_partial() => before.verdict.range.commits.clone(),
            replay => {
                let others = if let Some(Replay::Merge(others)) = replay { others.as_slice() } else { &[] };
                gate.repo()
                    .unpublished(&[head], &[plan.start.base.as_slice(), others].concat())?
                    .0
                    .into_keys()
                    .collect()
            }
        };
        commits.sort();
        let mut findings: Vec<Finding> = plan.change.files.iter().flat_map(|file| file.inspect()).collect();
        findings.extend(crate::gate::secrets::in_commits(gate.repo(), &commits)?);
        self.store_check_findings(findings)
    }

    pub(super) fn store_check_findings(&self, findings: Vec<Finding>) -> Result<Option<Heard>> {
        if findings.is_empty() {
            return Ok(None);
        }
        let raised = self.subject.raised(BUILTIN, findings)?;
        let (store, head) = (self.gate().store(), self.subject.identity.head);
        let same = |record: &&Rc<Record>| record.raised().is_some_and(|old| old.findings == raised.findings);
        let event = match store.records(head)?.iter().find(same) {
            Some(earlier) => earlier.id,
            None => store.record(head, Fact::Report(raised.clone()), Vec::new())?,
        };
        Ok(Some(Heard { event, raised, verbatim: String::new() }))
    }

    /// What an agent said, kept until the pass file has it.
    fn verbatim_file(&self, report: EventId) -> PathBuf {
        self.gate().repo().state_dir().join("reports").join(report.to_string())
    }

    /// A report for each brief. One that a failed pass has left behind is not asked for again.
    fn attack(&self, before: &Judgement, agent: &Agent, change: &Change, briefs: Vec<String>) -> Result<Vec<Heard>> {
        let (gate, head) = (self.gate(), self.subject.identity.head);
        let (tree, records) = (gate.facts.commit(head)?.tree, gate.store().records(head)?);
        let used =
            |id: EventId| records.iter().filter_map(|record| record.pass()).any(|pass| pass.reports.contains(&id));
        let (mut heard, mut tasks, mut keys, parts) = (Vec::new(), Vec::new(), Vec::new(), briefs.len());
        for (at, brief) in briefs.into_iter().enumerate() {
            let key = FindingId::of(&[
                agent.name.as_bytes(),
                agent.entry.model.as_deref().unwrap_or_default().as_bytes(),
                brief.as_bytes(),
            ]);
            let left = records
                .iter()
                .filter_map(|record| Some((record.id, record.raised()?)))
                .find(|(id, raised)| raised.brief == Some(key) && !used(*id));
            match left.map(|(id, raised)| Ok((id, raised, files::read(&self.verbatim_file(id))?))).transpose()? {
                Some((event, raised, Some(said))) => {
                    heard.push(Heard { event, raised: raised.clone(), verbatim: decode_lossy(&said) })
                }
                _ => {
                    let doing = if parts == 1 {
                        format!("reviewing {}", count(change.files.len(), "file"))
                    } else {
                        format!("reviewing part {} of {parts}", at + 1)
                    };
                    tasks.push(Task { agent, part: "adversary", tree, brief, doing });
                    keys.push(key);
                }
            }
        }

        self.dispatcher.ask_all(&tasks, |at, answer: Answer<AdversaryReport>| {
            let scrubber = Scrubber::new(&self.subject.identity, &answer.folder);
            let locator = Locator { facts: &gate.facts, change, tree, scrubber: &scrubber };
            let mut findings = Vec::new();
            for claim in &answer.report.findings {
                let mut finding = locator.finding(claim)?;
                // A defect that was reported before keeps its id, whatever words it comes in.
                let earlier = before.verdict.findings.iter().map(|standing| &standing.finding);
                let mut known = earlier.chain(heard.iter().flat_map(|heard: &Heard| &heard.raised.findings));
                let taken = |id: FindingId| findings.iter().any(|other: &Finding| other.id == id);
                finding.id = known
                    .find(|known| known.resembles(&finding) && !taken(known.id))
                    .map_or(finding.id, |known| known.id);
                findings.push(finding);
            }
            let raised = Raised {
                model: answer.model,
                instead_of: answer.instead_of,
                brief: Some(keys[at]),
                summary: scrubber.scrub(&answer.report.summary, 2000),
                unchecked: answer.report.unchecked.iter().take(50).map(|text| scrubber.scrub(text, 500)).collect(),
                invariants: answer.report.invariants.iter().take(30).map(|text| scrubber.scrub(text, 300)).collect(),
                ..self.subject.raised(&answer.agent, findings)?
            };
            let event = gate.store().record(head, Fact::Report(raised.clone()), Vec::new())?;
            files::replace(&self.verbatim_file(event), answer.verbatim.as_bytes())?;
            heard.push(Heard { event, raised, verbatim: answer.verbatim });
            Ok(())
        })?;
        Ok(heard)
    }
}
