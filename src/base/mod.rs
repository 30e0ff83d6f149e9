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

pub use error::{Context, Error, Kind, Result};
pub use globs::Globs;
pub use id::{CommitId, CycleName, Digest, EventId, FindingId, ObjectId, TreeId};
pub use memo::Memo;
pub use notify::Notify;
pub use path::RepoPath;
pub use reason::{Reason, Stop};
pub use syntax::Syntax;
