//! The only code that runs a project's commands: a copy of a tree, and the mechanisms that confine a command to it.

mod cargo_config;
mod copy;
mod environment;
mod history;
mod installed;
pub mod mechanism;
mod not_run;
mod outputs;
mod run;
mod setup;

pub use not_run::NotRun;
pub use outputs::Outputs;
pub use run::{Commits, Finished, Sandbox, SandboxCommand, WITHHELD};
