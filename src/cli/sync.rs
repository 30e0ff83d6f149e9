//! `sync`.

use schemars::JsonSchema;
use serde::Serialize;

use super::CommandOutput;
use crate::base::{CommitId, Error, Notify, Result, count};
use crate::gate::{Destination, Gate};
use crate::git::Repo;
use crate::output::Console;
use crate::review::Subject;
use crate::store::NOTES_REF;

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
    sync(repo, args.remote, &tips, console)
}

/// `tips` are the commits whose carries the remote will need.
pub fn sync(
    repo: Repo,
    remote: Option<String>,
    tips: &[CommitId],
    console: &Console,
) -> Result<CommandOutput> {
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
    let mut text = format!(
        "Received {} and sent {}.\n",
        count(exchanged.received, "record"),
        exchanged.sent
    );
    if exchanged.withheld > 0 {
        text += &format!(
            "Kept here: {} about documents, or work that was never committed.\n",
            count(exchanged.withheld, "record")
        );
    }
    let synced = Synced {
        outcome: "synced",
        received: exchanged.received,
        sent: exchanged.sent,
        withheld: exchanged.withheld,
        carries,
    };
    CommandOutput::new(0, &synced, text)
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
        && let Some(theirs) = repo.ref_on(remote, NOTES_REF)
        && (has_no_records || !repo.has(theirs.as_bytes()))
    {
        console.warn(&format!(
            "{remote} has records that this clone lacks; `git redteam sync` brings them"
        ));
    }
}
