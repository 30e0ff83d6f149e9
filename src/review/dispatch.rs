//! The one way in which any role is put to any agent: a fresh snapshot, a ticket, validation, and one retry.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use serde_json::Value;

use crate::agent::{Agent, Call, Failure, schema};
use crate::checks;
use crate::config::settings::Limits;
use crate::model::error::{Error, Kind, Result};
use crate::model::id::TreeId;
use crate::model::notify::Notify;
use crate::model::report::{self, Report};
use crate::model::text::{clip, one_line};
use crate::process::interrupt;
use crate::repo::Repo;
use crate::snapshot::Snapshot;
use crate::store::random_hex;

/// Bytes that the ticket, and the note on a second try, add to a brief.
pub const TICKET_ROOM: usize = 1200;

pub struct Task<'a> {
    pub agent: &'a Agent,
    pub part: &'static str,
    pub tree: TreeId,
    pub brief: String,
    /// What the progress line says that the agent is doing.
    pub doing: String,
}

/// A valid report.
pub struct Answer<R> {
    pub report: R,
    /// All that the agent said, secrets masked.
    pub verbatim: String,
    pub model: Option<String>,
    /// Where the agent worked. It may have put this in its paths.
    pub folder: String,
}

pub struct Dispatcher<'a> {
    repo: Repo,
    limits: Limits,
    notify: &'a dyn Notify,
}

impl<'a> Dispatcher<'a> {
    pub fn new(repo: Repo, limits: &Limits, notify: &'a dyn Notify) -> Self {
        Self { repo, limits: limits.clone(), notify }
    }

    /// Runs the tasks side by side, and hands each answer to `take` as it comes. After a failure no
    /// task is started, but those under way are heard out: they have been paid for.
    pub fn ask_all<R: Report>(
        &self,
        tasks: &[Task<'_>],
        mut take: impl FnMut(usize, Answer<R>) -> Result<()>,
    ) -> Result<()> {
        let (next, failed, schema) = (AtomicUsize::new(0), AtomicBool::new(false), schema::strict::<R>());
        let (sender, answers) = mpsc::channel();
        thread::scope(|scope| {
            for _ in 0..tasks.len().min(self.limits.max_parallel.get()) {
                let worker = Worker { repo: self.repo.clone(), notify: self.notify, schema: &schema };
                let (sender, next, failed) = (sender.clone(), &next, &failed);
                scope.spawn(move || {
                    let mut turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                    while let Some(at) = turns.next().filter(|&at| at < tasks.len() && !failed.load(Relaxed)) {
                        let answer = worker.ask::<R>(&tasks[at]);
                        failed.fetch_or(answer.is_err(), Relaxed);
                        let _ = sender.send((at, answer));
                    }
                });
            }
            drop(sender);
            let mut outcome = Ok(());
            for (at, answer) in answers {
                outcome = outcome.and(answer.and_then(|answer| take(at, answer)));
                failed.fetch_or(outcome.is_err(), Relaxed);
            }
            outcome
        })
    }
}

struct Worker<'a> {
    repo: Repo,
    notify: &'a dyn Notify,
    schema: &'a Value,
}

impl Worker<'_> {
    fn ask<R: Report>(&self, task: &Task<'_>) -> Result<Answer<R>> {
        let name = &task.agent.name;
        let _working = self.notify.working(&format!("{name} is {}", task.doing));
        let outcome = match self.attempt(task, None)? {
            Err(Failure::Passing(why)) => {
                let why = tidy(&why);
                self.notify.warn(&format!("agent {name} {why}; asking once more"));
                self.attempt(task, Some(&why))?
            }
            other => other,
        };
        outcome.map_err(|failure| match failure {
            Failure::Interrupted => Error::interrupted(),
            Failure::Passing(why) | Failure::Final(why) => Error::new(
                Kind::Agent,
                format!("agent {name} {}", tidy(&why)),
            )
            .hint(
                "nothing was signed off; try again, with -v to see what it says, or name another agent with --reviewer",
            ),
        })
    }

    /// The outer error is ours; the inner, the agent's.
    fn attempt<R: Report>(&self, task: &Task<'_>, earlier_fault: Option<&str>) -> Result<Result<Answer<R>, Failure>> {
        interrupt::check()?;
        let (snapshot, ticket) = (Snapshot::for_agent(&self.repo, task.tree)?, random_hex(16)?);
        let again =
            earlier_fault.map(|why| format!("\nAn earlier attempt {}. Answer with the JSON object.\n", clip(why, 200)));
        let brief = format!(
            "{}\n## Ticket\n\nPut this in your report's `ticket` field: {ticket}\n{}",
            task.brief,
            again.unwrap_or_default()
        );
        let (role, scratch) = (R::ROLE, snapshot.scratch());
        tracing::info!(agent = task.agent.name, part = task.part, bytes = brief.len(), snapshot = ?snapshot.root(), "dispatching");
        let call = Call {
            role,
            part: task.part,
            ticket: &ticket,
            brief: &brief,
            schema: self.schema,
            snapshot: snapshot.root(),
            scratch: &scratch,
        };
        Ok(task.agent.call(&call).and_then(|reply| {
            let verbatim = checks::mask(&reply.text).into_owned();
            tracing::info!(said = ?clip(&verbatim, 4000), "answered");
            let report = report::parse(&reply.text, &ticket)
                .map_err(|why| Failure::Passing(format!("gave no valid report: {why}")))?;
            Ok(Answer { report, verbatim, model: reply.model, folder: snapshot.root().to_string_lossy().into_owned() })
        }))
    }
}

fn tidy(why: &str) -> String {
    clip(&one_line(&checks::mask(why)), 700).into_owned()
}
