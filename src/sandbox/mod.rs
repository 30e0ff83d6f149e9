//! The only code that runs a project's commands: a copy of a tree, and the mechanisms that confine a command to it.

mod advice;
mod cargo_config;
mod checkout;
mod copy;
mod derived;
mod environment;
mod history;
mod home;
mod inputs;
mod installation;
mod job;
mod listing;
pub mod mechanism;
mod not_run;
mod outputs;
mod run;
mod script;
mod services;
mod setup;

pub use job::{Finished, WITHHELD};
pub use not_run::NotRun;
pub use outputs::Outputs;
pub use run::{Commits, Sandbox, SandboxCommand};
