//! The record of a command that was run for a finding. It is evidence, and rules on nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::json::is_default;
use crate::base::{CommitId, Digest, FindingId, TreeId};
use crate::rules::compare::{Fate, way_of};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommandRun {
    pub finding: FindingId,
    pub tree: TreeId,
    pub purpose: Purpose,
    pub command: String,
    /// Names the setup that it ran under. Null where nothing could run, or nothing has yet.
    pub setup: Option<Digest>,
    pub fate: Fate,
    /// The first run on each tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<ReproRun>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// A reviewer's command, compared with the code before. It was written blind, and decides nothing.
    Repro,
    /// A verifier's command, compared with the code before. It is a proof if the change breaks it.
    Proof,
    /// A proof on a later tree, compared with the control where there is one.
    Recheck,
    /// The tests that a finding names. `mended` is said only where the control holds.
    Tests,
}

impl CommandRun {
    /// A verifier's command, kept until it can be run.
    pub fn offered(finding: FindingId, tree: TreeId, command: String) -> Self {
        Self {
            finding,
            tree,
            purpose: Purpose::Proof,
            command,
            setup: None,
            fate: Fate::NoResult,
            runs: Vec::new(),
        }
    }

    pub fn on(&self, side: RunOn) -> Option<&ReproRun> {
        self.runs.iter().find(|run| run.on == side)
    }

    /// The exit code on its own tree, if there was one.
    pub fn exit(&self) -> Option<i32> {
        self.on(RunOn::Change)?.exit
    }

    pub fn has_failed(&self) -> bool {
        self.exit().is_some_and(|code| code != 0)
    }
}

/// One run of a repro in the sandbox.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReproRun {
    pub command: String,
    pub on: RunOn,
    /// For a run before the change: the commit that it was made on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit: Option<CommitId>,
    /// Null where it could not run.
    pub exit: Option<i32>,
    /// The end of what it printed, or why it could not run.
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunOn {
    /// The tree that is ruled on.
    Change,
    /// The code before the change that brought the defect.
    Base,
    /// The tree that is ruled on, with the flagged code put back.
    Control,
}

impl ReproRun {
    pub fn ends_like(&self, other: &Self) -> bool {
        self.exit == other.exit && way_of(&self.output) == way_of(&other.output)
    }
}

impl std::fmt::Display for ReproRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.on, self.commit) {
            (RunOn::Change, _) => write!(f, "On the change")?,
            (RunOn::Base, None) => write!(f, "Before the change")?,
            (RunOn::Base, Some(commit)) => write!(f, "Before the change, at {commit:.7}")?,
            (RunOn::Control, _) => write!(f, "With the flagged code put back")?,
        }
        match (self.exit, self.output.as_str()) {
            (None, why) => write!(f, ", the repro could not run: {why}"),
            (Some(code), "") => write!(f, ", the repro exits with {code} and prints nothing."),
            (Some(code), output) => {
                write!(f, ", the repro exits with {code} and prints:\n{output}")
            }
        }
    }
}
