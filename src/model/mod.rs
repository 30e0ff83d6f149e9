//! Plain data and pure rules. Nothing here reads a file, a clock or a repository.

pub mod anchor;
pub mod audit;
pub mod cost;
pub mod cover;
pub mod edits;
pub mod encoding;
pub mod error;
pub mod event;
pub mod finding;
pub mod follow;
pub mod globs;
pub mod history;
pub mod id;
pub mod markdown;
pub mod notify;
pub mod open;
pub mod path;
pub mod policy;
pub mod profile;
pub mod record;
pub mod ref_patterns;
pub mod report;
pub mod rounds;
pub mod rulings;
pub mod sarif_input;
pub mod signature;
pub mod steering;
pub mod text;
pub mod tokens;
pub mod update;
pub mod verdict;

#[cfg(test)]
mod tests;
