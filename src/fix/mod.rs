//! Fixes: a fresh fixer edits a snapshot, code proves the result, and only then is it a commit.

mod bounds;
pub mod catalogue;
pub mod findings;
mod landing;
mod results;
mod suite;
mod workshop;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::event::Attempt;
pub use landing::Waiting;
pub use workshop::Workshop;

/// What a run of fixes did.
#[derive(Default, Serialize, JsonSchema)]
pub struct Fixes {
    pub attempts: Vec<Attempt>,
    /// Why a finding was not tried.
    pub passed_over: Vec<String>,
    /// A proven fix that could not be landed.
    pub waiting: Option<Waiting>,
    /// With `--dry-run`, each proven fix as a patch.
    pub patches: Vec<String>,
}
