//! The rules against a history in memory: for each, the case that passes and the near miss that must not.

mod carry;
mod cause;
mod clash;
mod compare;
mod cover;
mod due;
mod escape;
mod events;
mod findings;
mod fixing;
mod follow;
mod line;
mod memory;
mod open;
mod profiles;
#[path = "../../src/base/testing.rs"]
#[expect(dead_code, reason = "the unit tests use the rest")]
mod seeded;
mod sharing;
mod specs;
mod stack;
mod suites;
mod test_names;
mod tested;
mod verdict;

use git_redteam::{base, rules};
