//! The rules against a history in memory: for each, the case that passes and the near miss that must not.

mod carry;
mod cover;
mod events;
mod findings;
mod memory;
mod open;
mod profiles;
mod verdict;
