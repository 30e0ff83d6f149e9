//! `loop`: review and fix until the commit is signed off, or a person must decide. All its state is in the
//! records and on its line, so a loop that was interrupted goes on where it was.

pub mod code;
mod documents;
mod rounds;

use schemars::JsonSchema;
use serde::Serialize;

use super::fixing::Fixed;
use super::{Summary, ledger};
use crate::base::Result;
use crate::fix::Fixes;
use crate::review::{ReviewContext, Subject, Target};
use crate::rules::Round;

#[derive(Serialize, JsonSchema)]
pub struct Looped {
    #[serde(flatten)]
    pub fixed: Fixed,
    /// The story's passes since its sign-off before this one.
    pub rounds: Vec<Round>,
}

impl Looped {
    pub fn without_fixes(summary: Summary) -> Self {
        Self::of(summary, Fixes::default(), Vec::new())
    }

    fn of(summary: Summary, fixes: Fixes, rounds: Vec<Round>) -> Self {
        Self {
            fixed: Fixed { summary, fixes },
            rounds,
        }
    }
}

pub fn run(cx: &ReviewContext<'_>, start: &Subject) -> Result<Looped> {
    let looped = match &start.target {
        Target::Documents(documents) => documents::run(cx, start, documents)?,
        Target::Commit | Target::Uncommitted => code::run(cx, start)?,
    };
    ledger::append_run(&start.identity, &looped, cx.notify);
    Ok(looped)
}
