//! `sync`, and what other commands do about a remote's records.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::CommandOutput;
use crate::base::{CommitId, Error, Notify, Result, count};
use crate::gate::{Destination, Gate};
use crate::git::Repo;
use crate::output::Console;
use crate::review::Subject;
use crate::store::NOTES_REF;

/// How long a command that only reads waits for a remote to answer.
pub const BRIEFLY: Duration = Duration::from_secs(3);
/// The same for one that may go on to pay a model.
pub const PATIENTLY: Duration = Duration::from_secs(15);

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
    pub received: usize,
    sent: usize,
    /// Records that stay in this clone, since they are about documents or about work that was never committed.
    withheld: usize,
    /// Carries that were recorded for the remote's sake.
    carries: usize,
}

pub fn run(args: Args, console: &Console) -> Result<CommandOutput> {
    let repo = Repo::discover()?;
    let mut tips = Vec::from_iter(repo.try_resolve("HEAD")?);
    for (_, id) in repo.references("refs/heads/")? {
        tips.extend(repo.peel(id)?.commit());
    }
    let synced = sync(repo, args.remote, &tips, console)?;
    let mut text = format!(
        "Received {} and sent {}.\n",
        count(synced.received, "record"),
        synced.sent
    );
    if synced.withheld > 0 {
        text += &format!(
            "Kept here: {} about documents, or work that was never committed.\n",
            count(synced.withheld, "record")
        );
    }
    CommandOutput::new(0, &synced, text)
}

/// `tips` are the commits whose carries the remote will need.
pub fn sync(
    repo: Repo,
    remote: Option<String>,
    tips: &[CommitId],
    console: &Console,
) -> Result<Synced> {
    let gate = Gate::open(
        repo,
        Destination {
            remote: remote.clone(),
            ..Destination::default()
        },
    )?;
    let remote = remote.or(gate.remote.clone()).ok_or_else(|| {
        Error::usage("this repository has no remote")
            .hint("add one with `git remote add`, or name an address")
    })?;
    // With no key, records can still be exchanged.
    let carries = gate
        .record_carries_for_the_server(tips)
        .unwrap_or_else(|error| {
            console.warn(&format!(
                "a rebased review was not recorded for the server: {error}"
            ));
            0
        });
    let exchanged = gate.store().sync(&remote)?;
    Ok(Synced {
        outcome: "synced",
        received: exchanged.received,
        sent: exchanged.sent,
        withheld: exchanged.withheld,
        carries,
    })
}

/// Under `gate.sync`, takes in the remote's records, so that nobody pays for a review that a teammate has made.
/// Without them the command goes on. Returns whether the policy asks for this.
pub fn catch_up(gate: &Gate, within: Duration, notify: &dyn Notify) -> bool {
    let Some(remote) = gate.remote.as_ref().filter(|_| gate.policy().gate.sync) else {
        return false;
    };
    if let Err(error) = gate.store().catch_up(remote, within) {
        go_on_without(&error, notify);
    }
    true
}

pub fn go_on_without(error: &Error, notify: &dyn Notify) {
    let why = error.message.lines().next().unwrap_or_default();
    notify.warn(&format!(
        "going on without your teammates' latest reviews, which `git redteam sync` brings: {why}"
    ));
}

/// A verdict on somebody else's work, or in a fresh clone, may lack records that the remote has.
pub fn suggest(subject: &Subject, console: &Console) {
    let gate = &subject.gate;
    let repo = gate.repo();
    let is_theirs = subject
        .address
        .head
        .as_deref()
        .is_some_and(|name| repo.is_tracking(name));
    let has_no_records = gate.store().notes_tip().is_none();
    if (is_theirs || has_no_records)
        && let Some(remote) = &gate.remote
        && let Ok(Some(theirs)) = repo.ref_on(remote, NOTES_REF, BRIEFLY)
        && (has_no_records || !repo.has(theirs.as_bytes()))
    {
        console.warn(&format!(
            "{remote} has records that this clone lacks; `git redteam sync` brings them"
        ));
    }
}
