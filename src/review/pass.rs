//! One pass, from its number to its record.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use itertools::Itertools;

use super::findings::tests::{TestJob, TestRun};
use super::findings::{analysers, ask};
use super::pass_file::PassFile;
use super::{
    Briefing, Goal, Panel, Plan, ReceivedReport, ReviewContext, Subject, Target, Verifier,
};
use crate::base::FindingId;
use crate::base::{CommitId, Result, interrupt, threads};
use crate::gate::{Judgement, secrets};
use crate::rules::History;
use crate::rules::compare::Comparison;
use crate::rules::flood;
use crate::rules::{
    Assurance, Coverage, Fact, Finding, Gap, Pass, Record, Replay, ReviewReport, Stage,
};
use crate::rules::{AttemptStatus, Calls, Rounds, Status};
use crate::store::{Reservation, files};

/// The name under which the built-in checks report.
pub const BUILTIN: &str = "builtin";

pub struct FinishedPass {
    /// The number and the file. `None` when no reviewer was to be had, and only the checks ran.
    pub recorded: Option<(u32, PathBuf)>,
    pub base: Option<CommitId>,
    pub assurance: Assurance,
    pub findings: Vec<Finding>,
    pub unchecked: Vec<String>,
    pub coverage: Coverage,
    pub gaps: Vec<Gap>,
    /// The tests that were run, and what came of them.
    pub tests: Option<TestRun>,
}

impl FinishedPass {
    pub fn of(plan: &Plan<'_>, assurance: Assurance, received: &[ReceivedReport]) -> Self {
        Self {
            recorded: None,
            base: plan.start.base,
            assurance,
            findings: received
                .iter()
                .flat_map(|received| &received.report.findings)
                .cloned()
                .collect(),
            unchecked: received
                .iter()
                .flat_map(|received| &received.report.unchecked)
                .cloned()
                .collect(),
            coverage: plan.change.coverage(),
            gaps: plan.change.gaps.clone(),
            tests: None,
        }
    }
}

/// The models that reported, else the checks.
fn who_answered(received: &[ReceivedReport]) -> Vec<String> {
    let name = |report: &ReviewReport| {
        report
            .instead_of
            .as_ref()
            .map_or(report.agent.clone(), |asked| {
                format!("{} in place of {asked}", report.agent)
            })
    };
    let counted = received
        .iter()
        .map(|received| &received.report)
        .filter(|report| !report.advisory);
    let names: BTreeSet<String> = counted.map(name).filter(|name| name != BUILTIN).collect();
    if names.is_empty() {
        vec![BUILTIN.into()]
    } else {
        Vec::from_iter(names)
    }
}

/// Whether every finding that the last pass left open still is, in a file that nobody has touched since.
pub fn is_untried(subject: &Subject, rounds: &Rounds, now: &Judgement) -> Result<bool> {
    let gate = &subject.gate;
    let Some(last) = rounds
        .passes
        .last()
        .filter(|last| !last.open.is_empty() && gate.repo().has(last.tree.as_bytes()))
    else {
        return Ok(false);
    };
    let changed = gate.history.changed(last.tree, subject.tree()?)?;
    let is_touched = |finding: &Finding| {
        let own = Vec::from_iter(
            finding
                .path
                .iter()
                .chain(finding.anchor.iter().map(|anchor| &anchor.path)),
        );
        changed.iter().any(|delta| {
            if own.is_empty() {
                !delta.path.is_prose()
            } else {
                own.contains(&&delta.path)
            }
        })
    };
    let records = gate.store().records(last.head)?;
    let mut attempts = records.iter().filter_map(|record| record.attempt());
    let has_a_fix =
        subject.is_on_a_line() || attempts.any(|attempt| attempt.status == AttemptStatus::Kept);
    let stands = |id: &FindingId| {
        now.verdict
            .state_of(*id)
            .is_some_and(|state| state.status != Status::Fixed && !is_touched(&state.finding))
    };
    Ok(!has_a_fix && last.open.iter().all(stands))
}

/// Is told of a finding as soon as it is confirmed, while others are still being verified.
pub type OnConfirmed<'a> = &'a dyn Fn(&Subject, &Judgement, FindingId) -> Result<()>;

/// One pass over a planned change.
pub struct PassRun<'a> {
    pub cx: &'a ReviewContext<'a>,
    pub subject: &'a Subject,
    pub before: &'a Judgement,
    pub plan: &'a Plan<'a>,
    pub on_confirmed: Option<OnConfirmed<'a>>,
}

impl PassRun<'_> {
    /// `number` is the pass's own, where the person has chosen it.
    pub fn run(&self, number: Option<u32>) -> Result<FinishedPass> {
        let Self {
            cx, subject, plan, ..
        } = *self;
        subject.gate.history.check_key()?;

        // The secret check of a long range and the tests take a while, so they run beside the rest.
        let repo = subject.gate.repo().clone();
        let commits = self.commits()?;
        let job = self.test_job()?;
        let working = job.as_ref().map(|_| cx.notify.working("running the tests"));
        self.mind_new_dependencies(job.as_ref())?;
        let beside = job.clone();
        let mut received = Vec::new();
        let ((secrets, compared), asked) = threads::both(
            move || {
                (
                    secrets::in_commits(&repo, &commits),
                    beside.map(|job| job.run()).transpose(),
                )
            },
            || self.check_and_ask(number, &mut received),
        );
        drop(working);
        received.extend(store_check_findings(subject, secrets?)?);
        let tested = job.as_ref().zip(compared?);
        let tests = tested
            .map(|(job, comparison)| self.take_tests(job, &comparison, &mut received))
            .transpose();
        let (assurance, reservation) = asked?;
        let finished = FinishedPass {
            tests: tests?.or(self.why_no_test_ran()),
            ..FinishedPass::of(plan, assurance, &received)
        };
        match reservation {
            Some(reservation) => self.conclude(&received, reservation, finished, None),
            None => {
                let judgement = subject.gate.updated(self.before)?;
                Verifier { cx, subject }
                    .settle(judgement, Goal::of_a_review(self.before))
                    .map(|_| finished)
            }
        }
    }

    /// Before any model is paid: tests that fail for want of a package would keep the pass from signing off.
    fn mind_new_dependencies(&self, job: Option<&TestJob>) -> Result<()> {
        let subject = self.subject;
        let is_unanswered = subject.gate.personal.settings.sandbox.setup_on.is_none();
        if let Some(job) = job
            && job.edits_a_manifest()?
        {
            return job.require_a_fit_setup(&job.run()?);
        }
        if is_unanswered
            && subject.target.is_code()
            && self.before.in_force.policy.test.has_a_setup()
            && let Some(unseen) = self.cx.trials(subject)?.sandbox.unseen_dependencies()?
        {
            self.cx.notify.warn(&unseen);
        }
        Ok(())
    }

    fn asks_for_tests(&self) -> bool {
        self.before.in_force.policy.review.tests && !self.plan.scope.is_partial()
    }

    /// For a pass that got no `test_job`.
    pub fn why_no_test_ran(&self) -> Option<TestRun> {
        (self.asks_for_tests() && self.before.in_force.policy.test.has_tests())
            .then(TestRun::of_no_suite)
    }

    /// `None` unless the policy has the tests review this pass.
    pub fn test_job(&self) -> Result<Option<TestJob>> {
        if !self.asks_for_tests() {
            return Ok(None);
        }
        let job = TestJob::of(
            self.cx,
            self.subject,
            self.before,
            self.subject.tree()?,
            None,
        )?;
        if !self.before.in_force.policy.test.has_tests() {
            self.cx.notify.warn(
                "review.tests is set, but no tests are; `git redteam test --save` sets them up",
            );
        }
        Ok(job)
    }

    /// Stores what the tests have found, and returns the account of their run.
    pub fn take_tests(
        &self,
        job: &TestJob,
        compared: &Comparison,
        received: &mut Vec<ReceivedReport>,
    ) -> Result<TestRun> {
        let findings = job.review(self.cx.notify, self.subject, self.before, compared)?;
        received.extend(store_check_findings(self.subject, findings)?);
        Ok(job.account(self.subject, compared))
    }

    /// Returns what the reports are worth, and the right to a pass file unless no reviewer was to be had.
    fn check_and_ask(
        &self,
        number: Option<u32>,
        received: &mut Vec<ReceivedReport>,
    ) -> Result<(Assurance, Option<Reservation>)> {
        let Self {
            cx,
            subject,
            before,
            plan,
            ..
        } = *self;
        let panel = Panel {
            cx,
            subject,
            before,
            plan,
        };
        let briefing = Briefing::new(cx, subject, before, plan)?;
        let asks = panel.asks(&briefing, &cx.roles.adversaries)?;
        if !asks.is_empty()
            && let Some(warning) = plan.change.outsize_file()
        {
            cx.notify.warn(&warning);
        }
        let can_vouch = !cx.roles.adversaries.is_empty() || plan.change.files.is_empty();
        let reservation = if can_vouch {
            Some(cx.reserve(subject, number)?)
        } else {
            None
        };
        subject.gate.record_carries(before)?;
        if let Some(base) = plan.start.base {
            subject.gate.record_carries_up_to(base)?;
        }
        received.extend(self.check_files()?);
        let assurance = asks
            .iter()
            .map(|ask| ask.agent.assurance())
            .min()
            .unwrap_or(Assurance::Checks);
        panel.review(&briefing, asks, received)?;
        Ok((assurance, reservation))
    }

    /// Verifies what is due, then writes the pass file, its index and the pass.
    pub fn conclude(
        &self,
        received: &[ReceivedReport],
        reservation: Reservation,
        mut finished: FinishedPass,
        audit: Option<Stage>,
    ) -> Result<FinishedPass> {
        let Self {
            cx,
            subject,
            before,
            plan,
            ..
        } = *self;
        let Subject { gate, identity, .. } = subject;
        let head = identity.head;
        let unfinished = audit
            .filter(|&stage| stage != Stage::Complete)
            .map(|_| "unfinished audit".to_owned());
        let hunks = plan.change.files.iter().flat_map(|file| &file.hunks);
        let mut pass = Pass {
            audit,
            span: gate.span(&before.in_force.policy, plan.start.base, head)?,
            replay: plan.start.replay.clone(),
            specs: cx.specs(subject)?.tree,
            trunk: gate.trunk().and_then(|trunk| trunk.commit),
            scope: plan
                .scope
                .is_partial()
                .then(|| plan.scope.to_string())
                .or(unfinished),
            story: identity.story.clone(),
            cycle: cx.cycle.clone(),
            number: reservation.number,
            assurance: finished.assurance,
            agents: who_answered(received),
            reports: received.iter().map(|received| received.event).collect(),
            coverage: finished.coverage.clone(),
            lines: hunks.map(|hunk| hunk.old.len() + hunk.new.len()).sum(),
            gaps: finished.gaps.clone(),
            tests: finished.tests.as_ref().map(|run| run.account.clone()),
            excused_by: finished.tests.as_ref().and_then(|run| run.excused_by),
            open: Vec::new(),
            fixed: Vec::new(),
            signed_off: false,
            untried: false,
            uncommitted: matches!(subject.target, Target::Uncommitted),
            on_a_line: subject.is_on_a_line(),
            calls: Vec::new(),
        };
        let records = gate.store().records(head)?;
        let earlier = records
            .iter()
            .filter(|record| record.pass().is_some())
            .map(|record| &record.id);
        let mut rounds = subject.rounds()?;
        let after = Vec::from_iter(
            pass.reports
                .iter()
                .chain(earlier)
                .chain(&rounds.latest)
                .copied()
                .sorted()
                .dedup(),
        );
        // The pass brings with it the findings of whatever it replays, so they are judged as if it were recorded.
        let mut with_pass = subject.clone();
        with_pass.gate.history =
            gate.history
                .with_pending(head, Fact::Pass(Box::new(pass.clone())), after.clone());
        let judgement = self.verify(&with_pass)?;
        gate.record_findings_from_scratch(&judgement)?;
        pass.open = judgement
            .verdict
            .blocking()
            .map(|state| (state.finding.id, state.finding.severity))
            .collect();
        let findings = judgement.verdict.findings.iter();
        pass.fixed = findings
            .filter_map(|state| Some((state.finding.id, state.fixed_by?)))
            .collect();
        pass.signed_off = judgement.verdict.is_signed_off();
        pass.untried = is_untried(subject, &rounds, &judgement)?;
        rounds.push(
            pass.number,
            head,
            pass.span.tree,
            &pass.open,
            finished.findings.clone(),
            pass.untried,
        );

        interrupt::check()?;
        pass.calls = cx.dispatcher.take_calls_of_reviews();
        let previous = cx
            .cycles
            .numbers(&cx.cycle)
            .into_iter()
            .rfind(|&number| number < reservation.number);
        let file = PassFile {
            run: self,
            pass: &pass,
            received,
            judgement: &judgement,
            previous,
            rounds: &rounds,
        };
        files::create(&reservation.pass_file, file.text().as_bytes())?;
        files::create(&reservation.index_file, file.index().as_bytes())?;
        subject.record(Fact::Pass(Box::new(pass)), after)?;
        for received in received {
            let _ = fs::remove_file(ask::verbatim_file(gate, received.event));
        }
        finished.recorded = Some((reservation.number, reservation.pass_file.clone()));
        Ok(finished)
    }

    fn verify(&self, subject: &Subject) -> Result<Judgement> {
        let verifier = Verifier {
            cx: self.cx,
            subject,
        };
        let now = || subject.gate.updated(self.before);
        let Some(on_confirmed) = self.on_confirmed else {
            return verifier.settle(now()?, Goal::of_a_review(self.before));
        };
        // Whoever goes on from here starts from its proof, so that is run first.
        let hand_on = |id: FindingId| {
            let its_proof = Goal {
                only: Some(&[id]),
                ..Goal::all(Calls::None)
            };
            on_confirmed(subject, &verifier.settle(now()?, its_proof)?, id)
        };
        let goal = Goal {
            on_confirmed: Some(&hand_on),
            ..Goal::of_a_review(self.before)
        };
        let judgement = verifier.settle(now()?, goal)?;
        for state in judgement.verdict.blocking() {
            on_confirmed(subject, &judgement, state.finding.id)?;
        }
        Ok(judgement)
    }

    /// The built-in checks over the change, and the secret check over each commit of its range.
    pub fn run_checks(&self) -> Result<Vec<ReceivedReport>> {
        let secrets = secrets::in_commits(self.subject.gate.repo(), &self.commits()?)?;
        Ok([
            self.check_files()?,
            store_check_findings(self.subject, secrets)?,
        ]
        .into_iter()
        .flatten()
        .collect())
    }

    /// In the order of history, in which one version of a file is cheap to read after the last.
    fn commits(&self) -> Result<Vec<CommitId>> {
        if self.plan.scope.is_partial() {
            return Ok(self.before.verdict.range.commits.clone());
        }
        let head = self.subject.head();
        let mut bases = Vec::from_iter(self.plan.start.base);
        if let Some(Replay::Merge(others)) = &self.plan.start.replay {
            bases.extend(others);
        }
        Ok(self
            .subject
            .gate
            .repo()
            .unpublished(&[head], &bases)?
            .between(&[], head)
            .commits)
    }

    fn check_files(&self) -> Result<Option<ReceivedReport>> {
        let Self {
            cx,
            subject,
            before,
            plan,
            ..
        } = *self;
        let mut findings = plan.change.inspect(&subject.gate)?;
        findings.extend(analysers::run(
            cx,
            subject,
            &before.in_force.policy,
            &plan.change,
            subject.tree()?,
        )?);
        store_check_findings(subject, findings)
    }
}

pub(super) fn store_check_findings(
    subject: &Subject,
    findings: Vec<Finding>,
) -> Result<Option<ReceivedReport>> {
    if findings.is_empty() {
        return Ok(None);
    }
    let report = subject.report(BUILTIN, flood::grouped(findings))?;
    let same = |record: &&Rc<Record>| {
        record
            .report()
            .is_some_and(|old| old.findings == report.findings)
    };
    let records = subject.gate.store().records(subject.head())?;
    let event = match records.iter().find(same) {
        Some(earlier) => earlier.id,
        None => subject.record(Fact::Report(report.clone()), Vec::new())?,
    };
    Ok(Some(ReceivedReport {
        event,
        report,
        verbatim: String::new(),
    }))
}
