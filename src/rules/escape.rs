//! Whether a bug that a later commit mends got past the gate, and how.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Status};
use crate::base::display_as_json;

/// Ordered by how close the review came to stopping the bug.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// It was reviewed, and nothing that stood was said of those lines.
    Missed,
    /// A finding there did not block.
    Minor,
    Refuted,
    Dismissed,
    Accepted,
    /// It had no sign-off: nobody read it, or it was pushed with a finding open.
    Unreviewed,
}

display_as_json!(Cause);

/// Whether a finding whose quote starts at `line`, counted from 1, is on the `replaced` lines or next to them. Those
/// are counted from 0. Any farther, and a remark on other code would hide that the bug was missed.
pub fn points_at(line: u32, quote: &str, replaced: &Range<u32>) -> bool {
    let quoted = quote.trim().lines().count().max(1) as u32;
    let last = line.saturating_add(quoted - 1);
    line <= replaced.end + 1 && last >= replaced.start
}

/// The cause, and the finding that gives it. `raised` are the findings at the bug, each as it stood when that was published.
pub fn cause_of<'a>(
    was_read: bool,
    raised: &[(&'a Finding, Status)],
) -> (Cause, Option<&'a Finding>) {
    if !was_read {
        return (Cause::Unreviewed, None);
    }
    let told_by = |&(finding, status): &(&'a Finding, Status)| {
        let cause = match status {
            // What was fixed is not the bug that stayed, or the re-check missed that it did.
            Status::Fixed => return None,
            Status::Open if finding.blocks() => Cause::Unreviewed,
            Status::Open => Cause::Minor,
            Status::Refuted => Cause::Refuted,
            Status::Dismissed => Cause::Dismissed,
            Status::Accepted => Cause::Accepted,
        };
        Some((cause, Some(finding)))
    };
    let closest = raised.iter().filter_map(told_by).max_by_key(|own| own.0);
    closest.unwrap_or((Cause::Missed, None))
}

/// What is known of a bug and its fix, which are both on the trunk now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Order {
    /// The trunk had the bug when the fix was reviewed.
    pub was_on_the_trunk: bool,
    /// A finding blocked its push: one at the bug, or one that the fix closed.
    pub was_caught: bool,
    /// Whether they were reviewed in one story. `None` unless both were reviewed.
    pub is_one_story: Option<bool>,
    /// One merge brought both to the trunk.
    pub is_one_merge: bool,
}

impl Order {
    /// Whether the bug was published before its fix.
    pub fn is_an_escape(self) -> bool {
        if self.was_on_the_trunk {
            return true;
        }
        match self.is_one_story {
            // A reviewed fix for an open finding is the gate at work, whoever took the story over.
            Some(is_one) => !is_one && !self.was_caught,
            None => !self.is_one_merge,
        }
    }
}
