//! Running a command that a model wrote, or code that a model changed, on a tree.

use crate::config::Settings;
use crate::model::error::Result;
use crate::model::id::TreeId;
use crate::model::path::RepoPath;
use crate::model::policy::TestPolicy;
use crate::repo::Repo;

pub struct Trials {}

/// A shell command line, and what goes in and comes out.
#[derive(Default)]
pub struct Errand<'a> {
    pub line: &'a str,
    pub stdin: &'a [u8],
    /// A file that it writes. One that was there before it ran is removed first.
    pub report: Option<&'a RepoPath>,
}

/// A command that ran to its end.
pub struct Ran {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub report: Option<Vec<u8>>,
}

/// The error says why the command could not run. That is neither a pass nor a failure.
pub type Trial = Result<Ran, String>;

impl Trials {
    /// `trusted` is the published tree on which `[test] setup` may run with the network.
    pub fn new(_repo: &Repo, _settings: &Settings, _test: &TestPolicy, _trusted: Option<TreeId>) -> Self {
        Self {}
    }

    /// Runs the errands in order, in one exact copy of `tree`.
    pub fn run_all(&self, _tree: TreeId, errands: &[Errand<'_>]) -> Result<Vec<Trial>> {
        Ok(errands.iter().map(|_| Err("there is no sandbox to run it in".into())).collect())
    }

    pub fn run(&self, tree: TreeId, errand: Errand<'_>) -> Result<Trial> {
        Ok(self.run_all(tree, &[errand])?.swap_remove(0))
    }
}
