//! git-redteam: has a change attacked by a fresh reviewer, and blocks `git push` until it is signed off.
//!
//! This library is the inside of the `git-redteam` program. **It promises no Rust API**: any item may change or go in
//! any release. Programs should use the command line and its JSON.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod agent;
mod backend;
#[doc(hidden)]
pub mod base;
mod checks;
mod cli;
mod commands;
mod config;
mod fix;
mod gate;
mod git;
mod output;
#[doc(hidden)]
pub mod properties;
mod review;
#[doc(hidden)]
pub mod rules;
mod sandbox;
mod setup;
mod snapshot;
mod store;
mod trial;

#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    sandbox::mechanism::enter_if_asked();
    cli::run().into()
}
