//! The one way in which any role is put to any agent: a fresh snapshot, a ticket, validation, and one retry.

mod budget;
pub mod caller;
mod ramp;
mod unfinished;
mod worker;

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

pub use budget::Budget;
use caller::Caller;
use ramp::Ramp;
use unfinished::Kept;
use worker::{Worker, tidy};

use super::runner::Runs;
use super::{Agent, Failure, schema};
use crate::backend::{AdversaryReport, Denied, Part, Report, Role, report};
use crate::base::{Error, FindingId, Kind, Notify, Result, TreeId, clip, threads};
use crate::checks;
use crate::config::Limits;
use crate::config::settings::AgentKind;
use crate::git::{Edit, Repo};
use crate::rules::CallCost;
use crate::snapshot::Edits;

/// Bytes that the ticket, and what a second try is told of the first, may add to a brief.
pub const TICKET_ROOM: usize = 1600;

pub struct Task<'a> {
    pub agent: &'a Agent,
    pub part: Part,
    pub tree: TreeId,
    pub brief: String,
    /// For a role that may run commands, where there is a sandbox.
    pub runs: Option<Runs>,
    /// The ids that the report's `rubric` must answer.
    pub rubric: &'a [String],
    pub doing: Doing,
    /// Nothing that it finds blocks.
    pub advisory: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Doing {
    /// What a progress line says of it.
    Work(String),
    /// Work on a finding, which has a progress line of its own.
    Finding(FindingId),
}

/// A valid report.
pub struct Answer<R> {
    pub report: R,
    /// All that the agent said, secrets masked.
    pub verbatim: String,
    /// Who answered: the task's agent, or its fallback.
    pub agent: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// It was shown what an earlier attempt had said.
    pub primed: bool,
    /// The agent or model that was asked for, if another answered.
    pub instead_of: Option<String>,
    /// Where the agent worked. It may have put this in its paths.
    pub folder: String,
    /// What a fixer changed there.
    pub edits: Edits,
    /// A fixer's calls. The taker records them.
    pub calls: Vec<CallCost>,
    /// The kind of error that its report is, if that says that it could not review.
    failure: Kind,
}

impl Answer<AdversaryReport> {
    /// Fails if the reviewer raised findings but says that it could not review.
    pub fn require_complete(&self) -> Result<()> {
        let reason = &self.report.could_not_review;
        if reason.is_empty() {
            return Ok(());
        }
        Err(Error::new(
            self.failure,
            format!("agent {} could not review: {}", self.agent, tidy(reason)),
        )
        .hint(
            "its findings were kept, and nothing was signed off; mend the cause and run this again",
        ))
    }
}

impl Task<'_> {
    /// `instructions` tell of the runner, if the agent gets it.
    fn brief_with(
        &self,
        instructions: Option<String>,
        ticket: &str,
        earlier_fault: Option<&str>,
        said_before: &str,
    ) -> String {
        let unable = if self.part == Part::Adversary {
            ""
        } else {
            super::runner::CANNOT_RUN
        };
        let running = instructions.as_deref().unwrap_or(unable);
        let again = |why| {
            format!(
                "\nAn earlier attempt {}. Answer with the JSON object.\n",
                clip(why, 200)
            )
        };
        let again = earlier_fault.map(again).unwrap_or_default();
        let end = format!(
            "{running}\n## Ticket\n\nPut this in your report's `ticket` field: {ticket}\n{again}"
        );
        let room = self
            .agent
            .max_input_bytes()
            .saturating_sub(self.brief.len() + end.len());
        format!(
            "{}{}{end}",
            self.brief,
            unfinished::section(said_before, room)
        )
    }

    /// The error says why `said` is no answer to this task.
    fn answer<R: Report>(
        &self,
        said: &str,
        ticket: &str,
        folder: &std::path::Path,
    ) -> Result<Answer<R>, Failure> {
        let verbatim = checks::mask(said).into_owned();
        tracing::info!(said = ?clip(&verbatim, 4000), "answered");
        let report = report::parse::<R>(said, ticket);
        let declined =
            report::could_not_review(said, ticket).filter(|_| R::ROLE == Role::Adversary);
        // With findings it goes on, so that they are stored before the call fails.
        if let Some(reason) = &declined
            && !report.as_ref().is_ok_and(R::has_findings)
        {
            return Err(Failure::Final(format!("could not review: {reason}")));
        }
        let invalid = |why| Failure::Transient(format!("gave no valid report: {why}"));
        let report = report.map_err(invalid)?;
        if declined.is_none()
            && let Some(id) = self.rubric.iter().find(|id| !report.answers(id))
        {
            return Err(invalid(report::Invalid::Unanswered(id.clone())));
        }
        let agent = self.agent.name.clone();
        let folder = folder.to_string_lossy().into_owned();
        Ok(Answer {
            report,
            verbatim,
            agent,
            model: None,
            effort: None,
            primed: false,
            instead_of: None,
            folder,
            edits: Edits::default(),
            calls: Vec::new(),
            failure: Kind::Agent,
        })
    }
}

fn is_a_fixers(call: &CallCost) -> bool {
    call.part == Part::Fixer.to_string()
}

fn without_denied(repo: &Repo, tree: TreeId, denied: &Denied) -> Result<TreeId> {
    if denied.is_empty() {
        return Ok(tree);
    }
    let paths = repo.paths_in(tree)?.into_iter();
    let deletions = paths
        .filter(|path| denied.matches(path))
        .map(|path| Edit { path, new: None });
    repo.edited(tree, &Vec::from_iter(deletions))
}

pub struct Dispatcher<'a> {
    repo: Repo,
    /// Where the user works, and keeps an agent CLI's settings. It differs from `repo` only if that is a throwaway.
    pub project: Repo,
    budget: Budget,
    notify: &'a dyn Notify,
    pub caller: RefCell<Caller>,
    /// The files that no agent is given.
    pub denied: Denied,
    /// Names what is under review, from one command to the next.
    pub topic: String,
}

impl<'a> Dispatcher<'a> {
    pub fn new(repo: Repo, limits: &Limits, notify: &'a dyn Notify) -> Self {
        Self {
            budget: Budget::new(limits.clone(), repo.state_dir()),
            project: repo.clone(),
            repo,
            notify,
            caller: RefCell::default(),
            denied: Denied::default(),
            topic: String::new(),
        }
    }

    /// From here on, its calls count against the limits of `whole`.
    pub fn spend_from(&mut self, whole: &Arc<Budget>) {
        self.budget = Budget::part_of(whole);
    }

    /// Every call that this command has made.
    pub fn calls(&self) -> Vec<CallCost> {
        self.budget.calls()
    }

    /// The calls that no record holds yet. The taker records them.
    pub fn take_calls(&self) -> Vec<CallCost> {
        self.budget.take_calls(|_, _| true)
    }

    /// Those of them that are no fixer's. A fixer's belong to its attempt.
    pub fn take_calls_of_reviews(&self) -> Vec<CallCost> {
        self.budget.take_calls(|_, call| !is_a_fixers(call))
    }

    pub fn elapsed(&self) -> Duration {
        self.budget.elapsed()
    }

    /// Runs the task on a thread of its own, where `take` gets its answer.
    pub fn start<'s, R: Report>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        task: Task<'s>,
        take: impl FnOnce(&Repo, Answer<R>) -> Result<()> + Send + 's,
    ) -> ScopedJoinHandle<'s, Result<()>> {
        let repo = self.repo.clone();
        let project = self.project.clone();
        let budget = &self.budget;
        let notify = self.notify;
        let denied = &self.denied;
        scope.spawn(move || {
            let worker = Worker {
                repo: &repo,
                project: &project,
                budget,
                notify,
                schema: &schema::strict::<R>(),
                denied,
                inherited: "",
                said: RefCell::default(),
            };
            take(&repo, worker.ask(&task)?)
        })
    }

    pub fn ask<R: Report>(&self, task: Task<'_>) -> Result<Answer<R>> {
        let mut only = None;
        self.ask_all(&[task], |_, answer| {
            only = Some(answer);
            Ok(())
        })?;
        only.ok_or_else(Error::interrupted)
    }

    /// Runs the tasks side by side, and hands each answer to `take` as it comes. After a failure no
    /// task is started, but those under way are heard out: they have been paid for.
    pub fn ask_all<R: Report>(
        &self,
        tasks: &[Task<'_>],
        mut take: impl FnMut(usize, Answer<R>) -> Result<()>,
    ) -> Result<()> {
        let (for_caller, ours): (Vec<_>, Vec<_>) = tasks
            .iter()
            .enumerate()
            .partition(|(_, task)| task.agent.kind == AgentKind::Caller);
        let repos = (self.repo.clone(), self.project.clone());
        let budget = &self.budget;
        let notify = self.notify;
        let schema = schema::strict::<R>();
        let denied = &self.denied;
        let kept = Kept::of(&self.repo, &self.topic);
        let is_a_review = R::ROLE == Role::Adversary
            && !ours.is_empty()
            && tasks.iter().all(|task| !task.advisory);
        let inherited = &if is_a_review {
            kept.read()?
        } else {
            String::new()
        };
        let failed = &AtomicBool::new(false);
        let (sender, answers) = mpsc::channel();
        let ask_each = move || {
            let at_once = budget.limits.max_parallel.get().min(ours.len());
            let mut ramp = Ramp::new(budget);
            let started = ours
                .into_iter()
                .map(move |task| (task, ramp.acquire()))
                .take_while(|_| !failed.load(Relaxed));
            threads::map(
                at_once,
                &repos,
                started,
                |(repo, project), ((at, task), _permit)| {
                    let worker = Worker {
                        repo,
                        project,
                        budget,
                        notify,
                        schema: &schema,
                        denied,
                        inherited,
                        said: RefCell::default(),
                    };
                    let answer = worker.ask::<R>(task);
                    failed.fetch_or(answer.is_err(), Relaxed);
                    let _ = sender.send((at, answer, worker.said_so_far()));
                    Ok(())
                },
            )
        };
        let take_each = || {
            let mut outcome = Ok(());
            for (at, answer, said) in answers {
                if is_a_review && answer.is_err() {
                    outcome = outcome.and(kept.add(&said));
                }
                let taken = answer.and_then(|answer| take(at, answer));
                failed.fetch_or(taken.is_err(), Relaxed);
                outcome = outcome.and(taken);
            }
            outcome
        };
        let (asked, taken) = threads::both(ask_each, take_each);
        asked.and(taken)?;
        if is_a_review {
            kept.clear();
        }
        self.caller
            .borrow_mut()
            .ask_all(&self.repo, &self.denied, &for_caller, take)
    }
}
