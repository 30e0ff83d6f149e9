//! `hook run`: the program by which an agent runs a command.

use std::io::{stdin, stdout};
use std::path::PathBuf;

use super::CommandOutput;
use crate::agent::runner::{self, mcp};
use crate::backend::{RunOutput, RunRequest};
use crate::base::{Context, Result};
use crate::git::Repo;
use crate::review::handover;

#[derive(clap::Args)]
pub struct Args {
    /// Where the command that started the agent listens
    #[arg(long, required_unless_present = "ticket")]
    socket: Option<PathBuf>,
    /// The ticket of a brief that was handed to a caller
    #[arg(long)]
    ticket: Option<String>,
    /// Be an MCP server
    #[arg(long)]
    mcp: bool,
    /// Run it on the code as it was before the change
    #[arg(long)]
    before: bool,
    /// Run it on the code where the story starts
    #[arg(long)]
    base: bool,
    /// A line for the shell
    #[arg(required_unless_present = "mcp")]
    command: Option<String>,
}

pub fn run(args: &Args) -> Result<CommandOutput> {
    let for_caller = |request: &RunRequest| {
        handover::run(
            &Repo::discover()?,
            args.ticket.as_deref().unwrap_or_default(),
            request,
        )
    };
    let run = |request: &RunRequest| match &args.socket {
        Some(socket) => runner::ask(socket, request),
        None => for_caller(request).unwrap_or_else(|error| RunOutput::failed("", error)),
    };
    let Some(command) = args.command.clone() else {
        mcp::serve(stdin().lock(), stdout(), run).cannot("serve the agent")?;
        return CommandOutput::new(0, &(), String::new());
    };
    let ran = run(&RunRequest {
        command,
        before: Some(args.before),
        base: Some(args.base),
    });
    CommandOutput::new(ran.exit as u8, &ran, ran.output.clone())
}
