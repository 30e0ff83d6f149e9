//! `stats`.

use schemars::JsonSchema;
use serde::Serialize;

use super::CommandOutput;
use crate::base::Result;
use crate::commands::stats;
use crate::commands::stats::Reviewer;
use crate::git::Repo;
use crate::output;

#[derive(Serialize, JsonSchema)]
pub struct Stats<'a> {
    reviewers: &'a [Reviewer],
}

pub fn run() -> Result<CommandOutput> {
    let reviewers = stats::of(&Repo::discover()?)?;
    CommandOutput::new(
        0,
        &Stats {
            reviewers: &reviewers,
        },
        output::stats::text(&reviewers),
    )
}
