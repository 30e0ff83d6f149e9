//! What every layer uses: errors, ids, paths, text and child processes.

pub mod encoding;
pub mod error;
pub mod factory;
pub mod globs;
pub mod id;
pub mod json;
pub mod markdown;
pub mod memo;
pub mod notify;
pub mod path;
pub mod process;
pub mod reason;
pub mod syntax;
#[cfg(test)]
pub mod testing;
pub mod text;
