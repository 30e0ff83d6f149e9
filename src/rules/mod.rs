//! Plain data and pure rules. Nothing here reads a file, a clock or a repository.

pub mod anchor;
pub mod audit;
pub mod cost;
pub mod cover;
pub mod edits;
pub mod event;
pub mod finding;
pub mod follow;
pub mod history;
pub mod open;
pub mod policy;
pub mod profile;
pub mod record;
pub mod ref_patterns;
pub mod rounds;
pub mod rulings;
pub mod signature;
pub mod tokens;
pub mod verdict;

#[cfg(test)]
mod tests;
