//! The only code that starts programs, and the only code that knows which system it runs on.

mod command;
pub mod fault;
pub mod interrupt;
pub mod os;
pub mod pager;
pub mod socket;
mod stopwatch;
pub mod threads;

pub use command::{Command, Failure, Output};

pub use stopwatch::Stopwatch;
