//! What one run of a command showed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{RepoPath, one_line};

pub type Run = Result<Results, NoResult>;

/// A case that is reported with several results has the last of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub exit: Exit,
    /// What tells one failure of the command from another, beside its exit code. A suite has its cases for that.
    pub way: String,
    /// In the order of the report. Empty for a command that names no test, which is then a suite of one.
    pub cases: Vec<(String, Outcome)>,
    pub failures: Vec<Failure>,
}

/// How a command ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exit {
    pub code: i32,
    /// The last that it printed.
    pub output: String,
}

/// Why a run is neither a pass nor a failure.
#[derive(Clone, Debug, derive_more::Display)]
pub enum NoResult {
    /// In the sandbox's words.
    NotRun(String),
    /// The same, where the setup is at fault.
    UnfitSetup(String),
    /// The shell found no such program, or could not start it.
    #[display("the command {_0}")]
    NotStarted(Exit),
    #[display("the test command wrote no {_0}, and {_1}")]
    NoReport(RepoPath, Exit),
    #[display("{path}:{line}: {fault}")]
    BadReport {
        path: RepoPath,
        line: usize,
        fault: String,
    },
    #[display("the test command names no test, and {_0}")]
    NoTests(Exit),
    #[display("in the suite {_0}, {_1}")]
    InSuite(String, Box<Self>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub id: String,
    pub class: String,
    pub message: String,
    /// Only for a line of `failures.jsonl`.
    #[serde(flatten)]
    pub case: Option<Disagreement>,
}

/// An input on which the target and the oracle disagree, and what each said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Disagreement {
    pub text: String,
    pub kind: String,
    pub target: String,
    pub oracle: String,
}

impl NoResult {
    pub fn is_of_the_setup(&self) -> bool {
        match self {
            Self::InSuite(_, why) => why.is_of_the_setup(),
            own => matches!(own, Self::UnfitSetup(_)),
        }
    }
}

impl Results {
    pub fn count(&self, outcome: Outcome) -> usize {
        self.cases.iter().filter(|(_, own)| *own == outcome).count()
    }

    pub fn is_green(&self) -> bool {
        self.failures.is_empty() && self.exit.code == 0
    }

    /// The files or classes in which no test ran, as when one needs a package that is not installed.
    pub fn wholly_skipped(&self) -> Vec<&str> {
        let has_owners = self.cases.iter().any(|(id, _)| id.contains("::"));
        let mut by_owner = BTreeMap::<&str, Vec<Outcome>>::new();
        let mut skipped = Vec::new();
        for (id, outcome) in &self.cases {
            match id.split_once("::") {
                Some((owner, _)) => by_owner.entry(owner).or_default().push(*outcome),
                // pytest reports such a module as one case.
                None if has_owners && *outcome == Outcome::Skipped => skipped.push(id.as_str()),
                None => {}
            }
        }
        by_owner.retain(|_, all| all.len() > 1 && all.iter().all(|own| *own == Outcome::Skipped));
        skipped.extend(by_owner.keys());
        skipped
    }

    /// Whether a named test passes, or else the command itself.
    pub fn has_a_pass(&self) -> bool {
        self.count(Outcome::Passed) > 0 || (self.cases.is_empty() && self.exit.code == 0)
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match one_line(&self.output).as_str() {
            "" => write!(f, "exits with {}", self.code),
            said => write!(f, "exits with {}: {said}", self.code),
        }
    }
}

/// The way in which a command fails, from what it printed. Line numbers, times and addresses differ from run to run,
/// and the indented lines of a stack trace from tree to tree.
pub fn way_of(output: &str) -> String {
    let lines = output.lines().filter(|line| !line.starts_with([' ', '\t']));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
    let steady =
        words.filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit()));
    Vec::from_iter(steady).join(" ")
}
