//! Fixes: a fresh fixer edits a snapshot, code proves the result, and only then is it a commit.

pub mod bounds;
mod drafting;
pub mod failures;
pub mod findings;
pub mod handoff;
mod landing;
mod prove;
mod rebase;
pub mod revisions;
pub mod session;
mod storing;

use std::path::PathBuf;

pub use drafting::Draft;
pub use findings::Choice;
pub use handoff::{Handoff, HandoffOptions};
pub use landing::{Landing, Waiting};
use schemars::JsonSchema;
use serde::Serialize;
pub use session::FixSession;

use crate::rules::Attempt;

/// What a run of fixes did.
#[derive(Default, Serialize, JsonSchema)]
pub struct Fixes {
    pub attempts: Vec<Attempt>,
    /// The edits of the attempts that were discarded.
    pub discarded: Vec<Discarded>,
    /// Why a finding was not tried.
    pub passed_over: Vec<String>,
    /// A proven fix that could not be landed.
    pub waiting: Option<Waiting>,
    /// With `--dry-run`, each proven fix as a patch.
    pub patches: Vec<String>,
    /// With `--from`, the path of `ledger.tsv`.
    pub ledger: Option<PathBuf>,
    /// With `--from`, the classes that are still open.
    pub residuals: Vec<failures::Residual>,
    /// Where the fixes went, if not to the branch that was fixed.
    pub handoff: Option<handoff::Handed>,
}

#[derive(Serialize, JsonSchema)]
pub struct Discarded {
    /// Its place among `attempts`, from 0.
    pub attempt: usize,
    pub patch: PathBuf,
    /// The command that applies it to the worktree.
    pub apply: String,
}
