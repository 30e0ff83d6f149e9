//! The only code that runs a project's commands: a copy of a tree, and the mechanisms that confine a command to it.

pub mod installed;
pub mod mechanism;
pub mod runner;

pub use mechanism::Environment;
pub use runner::{Finished, RunResult, Sandbox, SandboxCommand};
