//! The only code that talks to models. Each kind of agent is one file, behind `Agent::call`.

mod call;
mod claude;
mod codex;
mod command;
pub mod dispatch;
mod flags;
mod gemini;
mod http;
mod opencode;
mod own_config;
pub mod report;
pub mod schema;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use call::{Call, Failure, Meter, Reply};

use crate::base::error::{Error, Result};
use crate::base::process::{self, Command, Output, os};
use crate::base::text::nearest;
use crate::config::settings::{AgentEntry, AgentKind};
use crate::config::{self, Settings};
use crate::rules::event::Assurance;

/// An agent that prints more is not writing a report.
pub const MOST_OUTPUT: usize = 32 << 20;
/// The instructions alone take about half of this.
const SMALLEST_INPUT: usize = 12_000;

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub kind: AgentKind,
    pub entry: AgentEntry,
    pub fallback: Option<Box<Agent>>,
}

impl Agent {
    pub fn named(settings: &Settings, name: &str) -> Result<Self> {
        let mut chain = vec![Self::alone(settings, name)?];
        while let Some(next) = chain.last().and_then(|agent| agent.entry.fallback.clone()) {
            let fallback = Self::alone(settings, &next)?;
            if fallback.assurance() != Assurance::Adversarial || chain.iter().any(|agent| agent.name == next) {
                return Err(Error::usage(format!("`{next}` cannot be a fallback of agent `{name}`"))
                    .hint("a fallback must be another model that we run ourselves, and must not lead in a circle"));
            }
            chain.push(fallback);
        }
        let first = chain.remove(0);
        let fallback = chain.into_iter().rfold(None, |fallback, agent| Some(Box::new(Self { fallback, ..agent })));
        Ok(Self { fallback, ..first })
    }

    fn alone(settings: &Settings, name: &str) -> Result<Self> {
        let ready_made = AgentKind::ready_made().find(|kind| kind.to_string() == name);
        let entry =
            settings.agents.get(name).cloned().or(ready_made.map(|_| AgentEntry::default())).ok_or_else(|| {
                let known: Vec<String> =
                    settings.agents.keys().cloned().chain(AgentKind::ready_made().map(|k| k.to_string())).collect();
                let hint = match nearest(name, known.iter().map(String::as_str)) {
                    Some(nearest) => format!("did you mean `{nearest}`?"),
                    None => format!("name one of {}, or add [agents.{name}] to your config", known.join(", ")),
                };
                Error::usage(format!("there is no agent named `{name}`")).hint(hint)
            })?;
        let agent = Self {
            name: name.to_owned(),
            kind: entry
                .kind
                .or(ready_made)
                .or(AgentKind::APIS.into_iter().find(|kind| kind.to_string() == name))
                .unwrap_or(AgentKind::Command),
            entry,
            fallback: None,
        };
        if agent.kind == AgentKind::Command && agent.entry.command.is_empty() {
            return Err(Error::usage(format!("agent `{name}` has no command"))
                .hint(format!("add `command = [\"PROGRAM\"]` to [agents.{name}]")));
        }
        if AgentKind::APIS.contains(&agent.kind) {
            http::validate(&agent)?;
        }
        if agent.max_input_bytes() < SMALLEST_INPUT {
            return Err(Error::usage(format!("agent `{name}` has a max_input_bytes that no brief fits in"))
                .hint(format!("set it to {SMALLEST_INPUT} or more")));
        }
        Ok(agent)
    }

    /// The agent that would fix findings, if the config leads to one that can edit code.
    pub fn fixer(settings: &Settings) -> Option<Self> {
        let name = settings.roles.fixer.as_ref().or(settings.roles.adversary.first());
        let agent =
            name.map_or_else(|| Self::discover(settings).ok().flatten(), |name| Self::named(settings, name).ok());
        agent.filter(|agent| agent.assurance() == Assurance::Adversarial)
    }

    /// The first agent CLI on PATH.
    pub fn discover(settings: &Settings) -> Result<Option<Self>> {
        let name = AgentKind::CLIS.iter().map(AgentKind::to_string).find(|name| os::find_program(name).is_some());
        name.map(|name| Self::named(settings, &name)).transpose()
    }

    /// A brief must also fit whoever may have to answer in its place.
    pub fn max_input_bytes(&self) -> usize {
        self.entry
            .max_input_bytes
            // About half of the context, which leaves the rest to tools and the report.
            .or(http::context_tokens(self).map(|tokens| tokens.saturating_mul(2).clamp(SMALLEST_INPUT, 400_000)))
            .unwrap_or(400_000)
            .min(self.fallback.as_ref().map_or(usize::MAX, |agent| agent.max_input_bytes()))
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.entry.timeout_secs.map_or(900, u64::from))
    }

    /// What a pass by this agent is worth.
    pub fn assurance(&self) -> Assurance {
        match self.kind {
            AgentKind::Builtin => Assurance::Checks,
            AgentKind::Caller => Assurance::Submitted,
            _ => Assurance::Adversarial,
        }
    }

    /// Whether it reads briefs at all.
    pub fn is_model(&self) -> bool {
        self.kind != AgentKind::Builtin
    }

    /// Whether the installed version of an agent CLI can be isolated.
    pub fn check_flags(&self, deadline: Duration) -> Result<(), Failure> {
        match self.kind {
            AgentKind::Claude => claude::NEEDS.check(self, deadline),
            AgentKind::Codex => codex::NEEDS.check(self, deadline),
            AgentKind::Gemini => gemini::NEEDS.check(self, deadline),
            AgentKind::Opencode => opencode::NEEDS.check(self, deadline),
            AgentKind::Command => self.program().map(drop),
            _ => Ok(()),
        }
    }

    pub fn call(&self, call: &Call<'_>) -> Result<Reply, Failure> {
        let started = Instant::now();
        self.check_flags(call.deadline)?;
        // In whole seconds, so that a message names the limit as it was set.
        let spent = Duration::from_secs(started.elapsed().as_secs());
        let call = &Call { deadline: call.deadline.saturating_sub(spent), ..*call };
        match self.kind {
            AgentKind::Command => command::call(self, call),
            AgentKind::Claude => claude::call(self, call),
            AgentKind::Codex => codex::call(self, call),
            AgentKind::Openai | AgentKind::Anthropic | AgentKind::Ollama => http::call(self, call),
            AgentKind::Gemini => gemini::call(self, call),
            AgentKind::Opencode => opencode::call(self, call),
            AgentKind::Builtin | AgentKind::Caller => Err(Failure::Final("is no program that we can run".into())),
        }
    }

    /// A relative path would be looked up in the snapshot, where the change under review could supply the program.
    fn program(&self) -> Result<PathBuf, Failure> {
        let name = self.entry.command.first().cloned().unwrap_or_else(|| self.kind.to_string());
        match config::in_home(&name).unwrap_or_else(|| PathBuf::from(&name)) {
            path if path.is_absolute() => Ok(path),
            _ if name.contains('/') => {
                Err(Failure::Final(format!("has the relative command `{name}`; give an absolute path")))
            }
            _ => os::find_program(&name).ok_or_else(|| {
                Failure::Final(format!(
                    "needs `{name}`, which is not on PATH; install it, or correct the agent's `command`"
                ))
            }),
        }
    }

    /// The agent's program, set to start in the snapshot with the brief on stdin and no way back to the repository.
    fn command(&self, call: &Call<'_>) -> Result<Command, Failure> {
        Ok(Command::new(self.program()?, call.snapshot)
            .args(self.entry.command.iter().skip(1))
            .without_env(|name| name.starts_with("GIT_"))
            .env("REDTEAM_ROLE", call.role.to_string())
            .env("REDTEAM_PART", call.part)
            .env("REDTEAM_TICKET", call.ticket)
            .stdin(call.brief)
            .bounded(call.deadline, MOST_OUTPUT))
    }
}

/// Runs an agent's program. Its exit status is the caller's to judge.
fn run(command: Command) -> Result<Output, Failure> {
    command.run().map_err(|failure| match failure {
        process::Failure::Interrupted => Failure::Interrupted,
        process::Failure::TimedOut(_) => Failure::Final(format!("{failure} (its timeout_secs)")),
        _ => Failure::Final(failure.to_string()),
    })
}
