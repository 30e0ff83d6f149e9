//! The project's tests: running them, reading what they report, and comparing two runs.

pub mod catalogue;
pub mod change;
mod printed;
pub mod results;
mod run;
mod unsteady;

pub use catalogue::Failure;
pub use catalogue::junit::Outcome;
pub use change::with_tests_of;
pub use results::Results;
pub use run::{Run, Suite, ending};
pub use unsteady::Unsteady;
