//! What a change did to one case, from what each run showed of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Outcome;

/// Where one name stands for several cases, it has the first of their fates in this order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// Neither a pass nor a failure can be claimed.
    NoResult,
    /// It fails and never passes, and did not fail in that way before. Or the change keeps it from running.
    Broken,
    AlreadyFailing,
    /// It both passes and fails on one tree.
    Flaky,
    Gone,
    /// It passes every time, and failed every time before.
    Mended,
    New,
    /// It is new, and passes on the control too.
    Hollow,
    Unchanged,
    Skipped,
}

/// What one run showed of a case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seen<'a> {
    Passed,
    Skipped,
    Absent,
    Failed { code: i32, way: &'a str },
}

impl Seen<'_> {
    /// A named test fails in one way only.
    pub fn of(outcome: Option<Outcome>) -> Self {
        match outcome {
            Some(Outcome::Passed) => Self::Passed,
            Some(Outcome::Skipped) => Self::Skipped,
            Some(Outcome::Failed) => Self::Failed { code: 1, way: "" },
            None => Self::Absent,
        }
    }

    fn is_failure(&self) -> bool {
        matches!(self, Self::Failed { .. })
    }
}

/// `before` is empty where nothing was run there.
pub fn fate_of(before: &[Seen<'_>], after: &[Seen<'_>], on_control: Option<Outcome>) -> Fate {
    let passed_before = before.contains(&Seen::Passed);
    let failed_before = before.iter().any(Seen::is_failure);
    let ran_before = passed_before || failed_before;
    let Some(first) = after.first() else {
        return Fate::NoResult;
    };
    match first {
        Seen::Failed { .. } if after.contains(&Seen::Passed) => Fate::Flaky,
        Seen::Failed { .. } if !failed_alike(before, after) => Fate::Broken,
        Seen::Failed { .. } if passed_before => Fate::Flaky,
        Seen::Failed { .. } => Fate::AlreadyFailing,

        Seen::Passed if after.iter().any(|seen| *seen != Seen::Passed) => Fate::Flaky,
        Seen::Passed if passed_before && failed_before => Fate::Flaky,
        Seen::Passed if failed_before => Fate::Mended,
        Seen::Passed if passed_before || before.is_empty() => Fate::Unchanged,
        Seen::Passed if on_control == Some(Outcome::Passed) => Fate::Hollow,
        Seen::Passed => Fate::New,

        Seen::Skipped if before.contains(&Seen::Skipped) && !ran_before => Fate::Unchanged,
        Seen::Skipped => Fate::Skipped,

        Seen::Absent if ran_before && after.contains(&Seen::Passed) => Fate::Flaky,
        Seen::Absent if ran_before => Fate::Gone,
        Seen::Absent => Fate::Unchanged,
    }
}

/// A case that fails in a new way each time cannot be told from any earlier failure.
fn failed_alike(before: &[Seen<'_>], after: &[Seen<'_>]) -> bool {
    let is_steady = after
        .iter()
        .filter(|seen| seen.is_failure())
        .all(|seen| *seen == after[0]);
    if is_steady {
        before.contains(&after[0])
    } else {
        before.iter().any(Seen::is_failure)
    }
}
