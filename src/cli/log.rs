//! `log`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Done;
use crate::model::cost::Cost;
use crate::model::error::Result;
use crate::render::log;
use crate::repo::Repo;
use crate::setup::story;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// Every story's records
    #[arg(long)]
    all: bool,
    /// Another story's, also one whose worktree is gone
    #[arg(long, value_name = "ID", conflicts_with = "all")]
    story: Option<String>,
}

pub fn run(args: Args) -> Result<Done> {
    let repo = Repo::discover()?;
    let store = Store::open(&repo)?;
    let mut records = if args.all {
        store.all()?
    } else {
        let own = store.of_story(&args.story.map_or_else(|| story::of_worktree(&repo), Ok)?)?;
        // Rulings and carries name no story: they belong to the commits that they are on.
        let commits: BTreeSet<_> = own.iter().map(|record| record.commit()).chain(repo.try_resolve("HEAD")?).collect();
        let mut records = store.on_commits(commits)?;
        records.retain(|record| record.story().is_none() || own.iter().any(|own| own.id == record.id));
        records
    };
    records.sort_by(|a, b| a.event.at.cmp(&b.event.at));
    records.reverse();
    let events: Vec<Value> = records.iter().map(|record| json!({"id": record.id, "event": record.event})).collect();
    Done::new(
        0,
        &json!({"records": events, "cost": Cost::from_iter(records.iter().flat_map(|record| record.calls()))}),
        log::text(&records),
    )
}
