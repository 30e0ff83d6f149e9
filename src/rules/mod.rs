//! Plain data and pure rules. Nothing here reads a file, a clock or a repository.

pub mod anchor;
pub mod audit;
pub mod cost;
pub mod cover;
pub mod edits;
pub mod event;
pub mod finding;
pub mod follow;
pub mod history;
pub mod open;
pub mod policy;
pub mod profile;
pub mod record;
pub mod ref_patterns;
pub mod rounds;
pub mod rulings;
pub mod signature;
pub mod tokens;
pub mod verdict;

#[cfg(test)]
mod tests;

pub use anchor::Anchor;
pub use audit::{Part, Stage};
pub use cost::{CallCost, Cost, Usage};
pub use cover::{Gaps, How, Link, Start};
pub use event::{
    Assurance, Attempt, AttemptStatus, Coverage, Decision, Event, Fact, Judge, Pass, ReproRun, ReviewReport,
    RubricAnswer, Ruling,
};
pub use finding::{Finding, Gap, Severity, Status};
pub use history::{Commit, Delta, Entry, History, Hunk, Key, Merged, Mode, Records, Unpublished};
pub use open::FindingState;
pub use policy::{FixPolicy, GateMode, GatePolicy, Policy, TestPolicy};
pub use profile::ProfileName;
pub use record::Record;
pub use rounds::{Round, Rounds, Step};
pub use signature::{Format, Signature};
pub use verdict::Verdict;
