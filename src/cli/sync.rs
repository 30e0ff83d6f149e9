//! `sync`.

use schemars::JsonSchema;
use serde::Serialize;

use super::CommandOutput;
use crate::base::{CommitId, Error, Notify, Result, count};
use crate::gate::{Destination, Gate};
use crate::git::Repo;
use crate::output::Console;

#[derive(clap::Args)]
pub struct Args {
    /// A remote's name or address [default: where `git push` goes]
    remote: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Synced {
    /// Always `synced`.
    outcome: &'static str,
    /// Records and signatures, a line each.
    received: usize,
    sent: usize,
    /// Carries that were recorded for the remote's sake.
    carries: usize,
}

pub fn run(args: Args, console: &Console) -> Result<CommandOutput> {
    let repo = Repo::discover()?;
    let mut tips = Vec::from_iter(repo.try_resolve("HEAD")?);
    for (_, id) in repo.references("refs/heads/")? {
        tips.extend(repo.peel(id)?.commit());
    }
    sync(repo, args.remote, &tips, console)
}

/// `tips` are the commits whose carries the remote will need.
pub fn sync(repo: Repo, remote: Option<String>, tips: &[CommitId], console: &Console) -> Result<CommandOutput> {
    let gate = Gate::open(repo, Destination { remote: remote.clone(), ..Destination::default() })?;
    let remote = remote.or(gate.remote.clone()).ok_or_else(|| {
        Error::usage("this repository has no remote").hint("add one with `git remote add`, or name an address")
    })?;
    // With no key, records can still be exchanged.
    let carries = gate.record_carries_for_the_server(tips).unwrap_or_else(|error| {
        console.warn(&format!("a rebased review was not recorded for the server: {error}"));
        0
    });
    let exchanged = gate.store().sync(&remote)?;
    let text = format!("Received {} and sent {}.\n", count(exchanged.received, "record"), exchanged.sent);
    let synced = Synced { outcome: "synced", received: exchanged.received, sent: exchanged.sent, carries };
    CommandOutput::new(0, &synced, text)
}
