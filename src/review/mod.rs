//! The parts of a review. Each takes the commit as an argument; `commands/` strings them together.

pub mod change;
mod context;
pub mod findings;
pub mod handover;
pub mod identity;
pub mod lookup;
pub mod outcome;
pub mod pass;
mod pass_file;
pub mod plan;
pub mod preview;
pub mod prompt;
pub mod shown;
pub mod summary;
pub mod verify;
pub mod writeup;

pub use change::excerpt::describe;
pub use change::{Change, ChangedFile};
pub use context::{Options, ReviewContext};
