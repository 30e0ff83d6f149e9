//! Fixes: a fresh fixer edits a snapshot, code proves the result, and only then is it a commit.

pub mod bounds;
mod brief;
mod closing;
mod drafting;
pub mod early;
pub mod failures;
pub mod findings;
pub mod handoff;
mod landing;
pub mod line;
mod paid;
pub mod prove;
pub mod rebase;
pub mod revisions;
pub mod session;
mod stack;
mod storing;

use std::path::PathBuf;

pub use drafting::Draft;
pub use findings::Choice;
pub use handoff::{Handoff, HandoffOptions};
pub use landing::{Landing, Waiting};
use schemars::JsonSchema;
use serde::Serialize;
pub use session::FixSession;

use crate::base::FindingId;
use crate::git::Repo;
use crate::rules::Attempt;
use crate::store::patches;

/// What a run of fixes did.
#[derive(Default, Serialize, JsonSchema)]
pub struct Fixes {
    pub attempts: Vec<Attempt>,
    /// The edits of the attempts that were discarded or withheld.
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
    /// The findings that got no fixer, since a question on them has no answer.
    #[serde(skip)]
    pub asked: Vec<FindingId>,
}

impl Fixes {
    pub fn add(&mut self, repo: &Repo, attempt: Attempt) {
        if let Some(patch) = attempt
            .patch
            .as_ref()
            .and_then(|name| patches::find(repo, name))
        {
            self.discarded.push(Discarded {
                attempt: self.attempts.len(),
                apply: patches::command_to_apply(repo, &patch),
                patch,
            });
        }
        self.attempts.push(attempt);
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Discarded {
    /// Its place among `attempts`, from 0.
    pub attempt: usize,
    pub patch: PathBuf,
    /// The command that applies it to the worktree.
    pub apply: String,
}
