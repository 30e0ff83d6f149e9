//! The project's tests: running them, reading what they report, and comparing two runs.

pub mod change;
pub mod detect;
pub mod reports;
pub mod results;
mod run;
mod unsteady;

pub use change::with_tests_of;
pub use reports::Failure;
pub use reports::junit::Outcome;
pub use results::Results;
pub use run::{Run, Suite, ending};
pub use unsteady::Unsteady;
