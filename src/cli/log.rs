//! `log`.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::CommandOutput;
use crate::base::{EventId, Result};
use crate::git::Repo;
use crate::output::log;
use crate::rules::{Cost, Event};
use crate::store::{Store, story};

#[derive(clap::Args)]
pub struct Args {
    /// Every story's records
    #[arg(long)]
    all: bool,
    /// Another story's, also one whose worktree is gone
    #[arg(long, value_name = "ID", conflicts_with = "all")]
    story: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Log {
    /// The latest first, by their own word.
    records: Vec<Logged>,
    cost: Cost,
}

#[derive(Serialize, JsonSchema)]
struct Logged {
    id: EventId,
    /// As it is stored.
    #[schemars(with = "Event")]
    event: Value,
}

pub fn run(args: Args) -> Result<CommandOutput> {
    let repo = Repo::discover()?;
    let store = Store::open(&repo)?;
    let mut records = if args.all {
        store.all()?
    } else {
        let head = repo.try_resolve("HEAD")?.filter(|_| args.story.is_none());
        let own = store.of_story(&args.story.map_or_else(|| story::of_worktree(&repo), Ok)?)?;
        // Rulings and carries name no story: they belong to the commits that they are on.
        let commits: BTreeSet<_> = own
            .iter()
            .map(|record| record.commit())
            .chain(head)
            .collect();
        let mut records = store.on_commits(commits)?;
        records
            .retain(|record| record.story().is_none() || own.iter().any(|own| own.id == record.id));
        records
    };
    records.sort_by(|a, b| a.event.at.cmp(&b.event.at));
    records.reverse();
    let mut lines = HashMap::new();
    for commit in records
        .iter()
        .map(|record| record.commit())
        .collect::<BTreeSet<_>>()
    {
        lines.extend(
            store
                .lines(commit)?
                .iter()
                .map(|line| (EventId::of(line), line.clone())),
        );
    }
    let stored = |id| {
        lines
            .get(&id)
            .and_then(|line| serde_json::from_slice(line).ok())
            .unwrap_or_default()
    };
    let logged = records
        .iter()
        .map(|record| Logged {
            id: record.id,
            event: stored(record.id),
        })
        .collect();
    let cost = records.iter().flat_map(|record| record.calls()).collect();
    CommandOutput::new(
        0,
        &Log {
            records: logged,
            cost,
        },
        log::text(&records),
    )
}
