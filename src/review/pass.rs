//! One pass, from its number to its record.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use super::Job;
use super::change::Change;
use super::change::scope::Scope;
use super::findings::ask::ReceivedReport;
use super::pass_file::PassFile;
use crate::base::error::Result;
use crate::base::id::CommitId;
use crate::base::process::{interrupt, threads};
use crate::gate::{Judgement, secrets};
use crate::rules::audit::Stage;
use crate::rules::cover::Start;
use crate::rules::event::{Assurance, Coverage, Fact, Pass, Replay, ReviewReport};
use crate::rules::finding::{Finding, Gap};
use crate::rules::record::Record;
use crate::store::cycles::Reservation;
use crate::store::files;

/// The name under which the built-in checks report.
const BUILTIN: &str = "builtin";

pub struct Plan<'a> {
    pub start: Start,
    pub scope: &'a Scope,
    pub change: Change,
}

pub struct FinishedPass {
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
fn who_answered(received: &[ReceivedReport]) -> Vec<String> {
    let name = |raised: &ReviewReport| {
        raised.instead_of.as_ref().map_or(raised.agent.clone(), |asked| format!("{} in place of {asked}", raised.agent))
    };
    let names: BTreeSet<String> = received
        .iter()
        .filter(|received| !received.raised.advisory)
        .map(|received| name(&received.raised))
        .filter(|name| name != BUILTIN)
        .collect();
    if names.is_empty() { vec![BUILTIN.into()] } else { Vec::from_iter(names) }
}

impl Job<'_> {
    pub(super) fn pass(&self, before: &Judgement, plan: Plan<'_>, number: Option<u32>) -> Result<FinishedPass> {
        let (gate, change) = (self.gate(), &plan.change);
        gate.store().check_key()?;

        // A long range takes the secret check a while, so it runs beside the rest.
        let (repo, commits, mut received) = (gate.repo().clone(), self.commits_of(before, &plan)?, Vec::new());
        let (secrets, dispatched) = threads::both(
            move || secrets::in_commits(&repo, &commits),
            || self.prepare_and_dispatch(before, &plan, number, &mut received),
        );
        received.extend(self.store_check_findings(secrets?)?);
        let (assurance, reservation) = dispatched?;

        // Conclude.

        let finished = FinishedPass {
            recorded: None,
            base: plan.start.base,
            assurance,
            findings: received.iter().flat_map(|received| &received.raised.findings).cloned().collect(),
            unchecked: received.iter().flat_map(|received| &received.raised.unchecked).cloned().collect(),
            coverage: change.coverage(),
            gaps: change.gaps.clone(),
        };
        let Some(reservation) = reservation else {
            self.settle()?;
            return Ok(finished);
        };
        self.conclude(before, &plan, &received, reservation, finished, None)
    }

    /// Returns what the reports are worth, and the right to a pass file unless no reviewer was to be had.
    fn prepare_and_dispatch(
        &self,
        before: &Judgement,
        plan: &Plan<'_>,
        number: Option<u32>,
        received: &mut Vec<ReceivedReport>,
    ) -> Result<(Assurance, Option<Reservation>)> {
        let (gate, identity) = (self.gate(), &self.subject.identity);
        let briefing = self.briefing(before, plan)?;
        let asks = self.asks(before, plan, &briefing, &self.adversaries)?;
        let can_vouch = !self.adversaries.is_empty() || plan.change.files.is_empty();
        let reservation =
            can_vouch.then(|| self.cycles.reserve(&self.cycle, number, &identity.story, identity.head)).transpose()?;
        gate.record_carries(before)?;
        plan.start.base.map_or(Ok(()), |base| gate.record_carries_up_to(base))?;
        received.extend(self.check_files(before, plan)?);
        self.attack(before, plan, &briefing, &asks, received)?;
        Ok((asks.iter().map(|ask| ask.agent.assurance()).min().unwrap_or(Assurance::Checks), reservation))
    }

    pub fn reserve(&self) -> Result<Reservation> {
        let identity = &self.subject.identity;
        self.cycles.reserve(&self.cycle, self.options.pass, &identity.story, identity.head)
    }

    /// Writes the pass file, its index and the pass.
    pub fn conclude(
        &self,
        before: &Judgement,
        plan: &Plan<'_>,
        received: &[ReceivedReport],
        reservation: Reservation,
        mut finished: FinishedPass,
        audit: Option<Stage>,
    ) -> Result<FinishedPass> {
        let (gate, identity) = (self.gate(), &self.subject.identity);
        let head = identity.head;
        let unfinished = audit.filter(|&stage| stage != Stage::Complete).map(|_| "unfinished audit".to_owned());
        let mut pass = Pass {
            audit,
            span: gate.span(&before.rules.policy, plan.start.base, head)?,
            replay: plan.start.replay.clone(),
            specs: self.specs_digest()?,
            scope: plan.scope.is_partial().then(|| plan.scope.to_string()).or(unfinished),
            story: identity.story.clone(),
            cycle: self.cycle.clone(),
            number: reservation.number,
            assurance: finished.assurance,
            agents: who_answered(received),
            reports: received.iter().map(|received| received.event).collect(),
            coverage: finished.coverage.clone(),
            lines: plan
                .change
                .files
                .iter()
                .flat_map(|file| &file.hunks)
                .map(|hunk| hunk.old.len() + hunk.new.len())
                .sum(),
            gaps: finished.gaps.clone(),
            open: Vec::new(),
            fixed: Vec::new(),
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
        let judgement = gate.history.supposing(head, Fact::Pass(Box::new(pass.clone())), after.clone(), || {
            self.settle()?;
            self.judge()
        })?;
        pass.open = judgement.verdict.blocking().map(|state| (state.finding.id, state.finding.severity)).collect();
        let findings = judgement.verdict.findings.iter();
        pass.fixed = findings.filter_map(|state| Some((state.finding.id, state.fixed_by?))).collect();
        pass.signed_off = judgement.verdict.is_signed_off();
        rounds.push(pass.number, head, pass.span.tree, &pass.open, finished.findings.clone(), Vec::new());

        interrupt::check()?;
        pass.calls = self.dispatcher.take_calls();
        let previous = self.cycles.numbers(&self.cycle).into_iter().rfind(|&number| number < reservation.number);
        let file = PassFile {
            identity,
            plan,
            pass: &pass,
            received,
            before,
            judgement: &judgement,
            previous,
            rounds: &rounds,
        };
        files::create(&reservation.pass_file, file.text().as_bytes())?;
        files::create(&reservation.index_file, file.index().as_bytes())?;
        gate.store().record(head, Fact::Pass(Box::new(pass)), after)?;
        received.iter().for_each(|received| drop(fs::remove_file(self.verbatim_file(received.event))));
        finished.recorded = Some((reservation.number, reservation.pass_file.clone()));
        Ok(finished)
    }

    /// The built-in checks over the change, and the secret check over each commit of its range.
    pub fn run_checks(&self, before: &Judgement, plan: &Plan<'_>) -> Result<Vec<ReceivedReport>> {
        let secrets = secrets::in_commits(self.gate().repo(), &self.commits_of(before, plan)?)?;
        Ok([self.check_files(before, plan)?, self.store_check_findings(secrets)?].into_iter().flatten().collect())
    }

    fn commits_of(&self, before: &Judgement, plan: &Plan<'_>) -> Result<Vec<CommitId>> {
        let (gate, head) = (self.gate(), self.subject.identity.head);
        // In the order of history, in which one version of a file is cheap to read after the last.
        Ok(match &plan.start.replay {
            _ if plan.scope.is_partial() => before.verdict.range.commits.clone(),
            replay => {
                let others = if let Some(Replay::Merge(others)) = replay { others.as_slice() } else { &[] };
                gate.repo()
                    .unpublished(&[head], &[plan.start.base.as_slice(), others].concat())?
                    .between(&[], head)
                    .commits
            }
        })
    }

    fn check_files(&self, before: &Judgement, plan: &Plan<'_>) -> Result<Option<ReceivedReport>> {
        let mut findings = plan.change.inspect(self.gate())?;
        findings.extend(self.analyse(&before.rules.policy, &plan.change, self.tree()?)?);
        self.store_check_findings(findings)
    }

    pub(super) fn store_check_findings(&self, findings: Vec<Finding>) -> Result<Option<ReceivedReport>> {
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
        Ok(Some(ReceivedReport { event, raised, verbatim: String::new() }))
    }
}
