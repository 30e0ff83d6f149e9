//! The only code that runs a project's commands: a copy of a tree, and the mechanisms that confine a command to it.

mod copy;
mod environment;
mod history;
mod installed;
pub mod mechanism;
mod outputs;
mod runner;
mod setup;

pub use outputs::Outputs;
pub use runner::{Commits, Finished, RunResult, Sandbox, SandboxCommand};
