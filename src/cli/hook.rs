//! `hook`: what the installed scripts call.

use std::io::{IsTerminal, Read};

use schemars::JsonSchema;
use serde::Serialize;

use super::agent_hooks::agent_by_name;
use super::{CommandOutput, sync};
use crate::base::{Context, Error, Notify, Result};
use crate::commands::Outcome;
use crate::commands::next::{Next, Situation};
use crate::gate::{Cause, Push, push, receive, update};
use crate::git::Repo;
use crate::output::{Console, refusal};
use crate::setup::agent_hooks::{CLAUDE, CodingAgent};
use crate::setup::hooks::probe;
use crate::store::NOTES_REF;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge each ref that git lists on standard input
    PrePush {
        /// The remote's name, or its address
        remote: String,
        /// The address that git is pushing to
        url: Option<String>,
    },
    /// On a server, judge each ref that git lists on standard input
    PreReceive,
    /// Deny a coding agent's shell command that would go round the gate
    Guard {
        /// The agent whose event is on standard input
        #[arg(value_parser = agent_by_name())]
        agent: &'static CodingAgent,
    },
    /// Tell a coding agent of open findings before it stops
    Stop {
        /// The agent whose event is on standard input
        #[arg(value_parser = agent_by_name())]
        agent: &'static CodingAgent,
    },
    /// The same as `guard claude`
    ClaudePreToolUse,
    /// The same as `stop claude`
    ClaudeStop,
    /// Start a review of the new commit in the background
    PostCommit,
    /// What a sampled sign-off starts in the background
    #[command(hide = true)]
    SecondOpinion { tree: String },
    /// What an agent starts to run a command in the sandbox
    #[command(hide = true)]
    Run(super::hook_run::Args),
}

/// The answer of `pre-push` and `pre-receive`.
#[derive(Serialize, JsonSchema)]
pub struct Judged<'a> {
    outcome: Outcome,
    refused: Vec<Refused<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Refused<'a> {
    r#ref: &'a str,
    #[serde(flatten)]
    next: Next,
}

pub fn run(command: Command, console: &Console) -> Result<CommandOutput> {
    match command {
        Command::Guard { agent } => super::agent_hooks::guard(agent),
        Command::Stop { agent } => super::agent_hooks::stop(agent),
        Command::ClaudePreToolUse => super::agent_hooks::guard(&CLAUDE),
        Command::ClaudeStop => super::agent_hooks::stop(&CLAUDE),
        Command::Run(args) => super::hook_run::run(&args),
        Command::PostCommit => super::background::post_commit(console),
        Command::SecondOpinion { tree } => super::second_opinion::run(&tree, console),
        Command::PrePush { remote, url } => pre_push(&remote, url, console).map_err(failed),
        Command::PreReceive => pre_receive(console).map_err(failed),
    }
}

fn failed(error: Error) -> Error {
    error.after("push refused, since the gate itself failed")
}

fn pre_receive(console: &Console) -> Result<CommandOutput> {
    answer(
        &receive::judge(Repo::discover()?, &update::of_pre_receive(&pushed_refs()?)?)?,
        console,
    )
}

fn pre_push(remote: &str, url: Option<String>, console: &Console) -> Result<CommandOutput> {
    // A refusal, so that the variable opens no gate and the hooks behind ours do not run.
    if std::env::var_os(probe::VARIABLE).is_some() {
        console.err(&format!("{}\n", probe::ANSWER));
        return CommandOutput::new(
            1,
            &Judged {
                outcome: Outcome::Blocked,
                refused: Vec::new(),
            },
            String::new(),
        );
    }
    let updates = update::of_pre_push(&pushed_refs()?)?;
    let judge = || push::judge(Repo::discover()?, remote, url.clone(), &updates);
    let mut push = judge()?;
    // Moving the notes under a push that carries them would make that push fail.
    if push.to_sync.is_empty() || updates.iter().any(|update| update.remote_ref == NOTES_REF) {
        return answer(&push, console);
    }

    // What is lacking may be on the remote. A refused push sends nothing.
    let judged = push
        .refusals
        .iter()
        .find_map(|refusal| match &refusal.cause {
            Cause::Verdict(judged) if refusal.enforced => Some(judged),
            _ => None,
        });
    match judged.map(|judged| judged.gate.store().receive(remote)) {
        None | Some(Ok((_, 0))) => {}
        Some(Ok(_)) => push = judge()?,
        Some(Err(error)) => sync::go_on_without(&error, console),
    }
    if !is_blocked(&push) {
        match sync::sync(
            Repo::discover()?,
            Some(remote.into()),
            &push.to_sync,
            console,
        ) {
            Ok(synced) if synced.received == 0 => {}
            // A teammate's finding may have come in, also where ours could not be sent.
            synced => {
                if let Err(error) = synced {
                    console.warn(&format!("the records were not sent: {error}"));
                }
                push = judge()?;
            }
        }
    }
    answer(&push, console)
}

fn is_blocked(push: &Push) -> bool {
    push.refusals.iter().any(|refusal| refusal.enforced)
}

fn pushed_refs() -> Result<String> {
    let mut stdin = std::io::stdin();
    let mut input = Vec::new();
    if stdin.is_terminal() {
        return Err(
            Error::usage("it reads the pushed refs from git, not from a terminal")
                .hint("`git redteam status` asks the gate by hand"),
        );
    }
    stdin
        .read_to_end(&mut input)
        .cannot("read the pushed refs")?;
    Ok(String::from_utf8_lossy(&input).into_owned())
}

fn answer(push: &Push, console: &Console) -> Result<CommandOutput> {
    for warning in &push.warnings {
        console.warn(warning);
    }
    let mut refused = Vec::new();
    for refusal in &push.refusals {
        let next = Next::of(Situation::Refused(refusal))?;
        console.err(&format!("{}\n", refusal::text(refusal, &next)));
        refused.push(Refused {
            r#ref: &refusal.name,
            next,
        });
    }

    let outcome = if push.refusals.is_empty() {
        Outcome::SignedOff
    } else {
        Outcome::Blocked
    };
    CommandOutput::new(
        is_blocked(push).into(),
        &Judged { outcome, refused },
        String::new(),
    )
}
