//! A caller's own agent. Its briefs are handed out by one command and its reports handed in by another,
//! which runs the same review again up to the point where that report is wanted.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::without_denied;
use super::worker::tidy;
use super::{Answer, Task};
use crate::agent::Failure;
use crate::agent::runner;
use crate::backend::Offer;
use crate::backend::{Denied, Report, Role};
use crate::base::{Digest, Error, Kind, Reason, Result};
use crate::git::Repo;
use crate::snapshot;
use crate::snapshot::Snapshot;
use crate::store::tickets::Trees;
use crate::store::{Request, Ticket, random_hex};

#[derive(Default)]
pub struct Caller {
    /// With this, briefs are handed out, under tickets that say how to run the review again.
    pub request: Option<Request>,
    /// A report that has not been taken yet.
    pub handed_in: Option<(Ticket, String)>,
    pub handed_out: Vec<Handout>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Handout {
    pub ticket: String,
    pub role: Role,
    pub brief: String,
    /// The folder that the agent is to work in.
    pub snapshot: PathBuf,
    /// For a role that may run commands: a program that runs its argument in the sandbox.
    pub run: Option<PathBuf>,
}

impl Caller {
    pub(super) fn ask_all<R: Report>(
        &mut self,
        repo: &Repo,
        denied: &Denied,
        tasks: &[(usize, &Task<'_>)],
        mut take: impl FnMut(usize, Answer<R>) -> Result<()>,
    ) -> Result<()> {
        let mut awaited = 0;
        for &(at, task) in tasks {
            let key = Digest::of(&[
                task.part.to_string().as_bytes(),
                task.tree.as_bytes(),
                task.brief.as_bytes(),
            ]);
            if let Some((ticket, said)) = self.handed_in.take_if(|(ticket, _)| ticket.brief == key)
            {
                let invalid = |failure| match failure {
                    Failure::Transient(why) | Failure::Final(why) | Failure::Overflow(why) => {
                        Error::new(Kind::Agent, format!("the caller's agent {}", tidy(&why))).hint(
                            "the ticket is still good: correct the report and submit it again",
                        )
                    }
                    Failure::OverBudget | Failure::Interrupted => Error::interrupted(),
                };
                take(
                    at,
                    task.answer(&said, &ticket.ticket, &ticket.snapshot)
                        .map_err(invalid)?,
                )?;
                ticket.spend(&repo.state_dir())?;
                snapshot::take_back(&ticket.snapshot);
                continue;
            }
            awaited += 1;
            if let Some(request) = &self.request {
                // Asking twice gives the same ticket, so that there is one answer to each brief.
                let old = Ticket::for_brief(&repo.state_dir(), key);
                let ticket = old.map_or_else(|| random_hex(16), |old| Ok(old.ticket))?;
                let tree = without_denied(repo, task.tree, denied)?;
                let snapshot = Snapshot::for_agent(repo, tree)?.hand_out(&ticket)?;
                let mut stored =
                    Ticket::new(ticket.clone(), key, snapshot.clone(), request.clone());
                stored.runs_on = task.runs.as_ref().map(|runs| Trees {
                    tree,
                    before: runs.before,
                    base: Some(runs.base),
                });
                stored.save(&repo.state_dir())?;
                let mut run = None;
                if let Some(dir) = snapshot.parent().filter(|_| task.runs.is_some()) {
                    let arguments = [
                        "-C".as_ref(),
                        repo.common_dir().as_os_str(),
                        "--ticket".as_ref(),
                        ticket.as_ref(),
                    ];
                    run = Some(runner::write_program(dir, &arguments)?);
                }
                let instructions = run
                    .as_deref()
                    .map(|program| runner::instructions(Offer::Program, Some(program)));
                let brief = task.brief_with(instructions, &ticket, None, "");
                self.handed_out.push(Handout {
                    brief,
                    ticket,
                    role: R::ROLE,
                    snapshot,
                    run,
                });
            }
        }
        let message = || {
            format!(
                "waiting for {} from your own agent",
                crate::base::text::count(awaited, "report")
            )
        };
        if awaited == 0 {
            Ok(())
        } else {
            Err(Error::escalated(Reason::Caller, message()))
        }
    }
}
