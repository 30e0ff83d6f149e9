//! Running the project's tests on a tree, once for each tree.

use std::sync::{Arc, Mutex, PoisonError};

use super::Results;
use super::reports::{junit, printed};
use super::results::relative;
use crate::base::{RepoPath, Result, TreeId, decode_lossy, one_line, tail};
use crate::checks::mask;
use crate::rules::TestPolicy;
use crate::sandbox::{Finished, Outputs, Sandbox, SandboxCommand};

/// The error says why the run proves nothing.
pub type Run = Result<Arc<Results>, String>;
/// A report can be large, and only the last few trees are asked for again.
const TREES_KEPT: usize = 6;

pub struct Suite {
    pub command: String,
    pub junit: Option<RepoPath>,
    /// The one that was last used comes last.
    runs: Mutex<Vec<(TreeId, Arc<Results>)>>,
}

impl Suite {
    /// `None` where the policy names no test command.
    pub fn of(policy: &TestPolicy) -> Option<Self> {
        Some(Self { command: policy.command.clone()?, junit: policy.junit.clone(), runs: Mutex::default() })
    }

    /// Runs the tests on a tree, unless its results are known.
    pub fn run(&self, sandbox: &Sandbox, tree: TreeId) -> Result<Run> {
        let mut runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        let known = runs.iter().position(|(known, _)| *known == tree).map(|at| runs.remove(at).1);
        let run = known.map_or_else(|| self.rerun(sandbox, tree), |known| Ok(Ok(known)))?;
        runs.extend(run.iter().map(|results| (tree, Arc::clone(results))));
        if runs.len() > TREES_KEPT {
            runs.remove(0);
        }
        Ok(run)
    }

    /// The results are empty where the policy names no report, and the output has none that we can read.
    pub fn rerun(&self, sandbox: &Sandbox, tree: TreeId) -> Result<Run> {
        let outputs = self.junit.as_ref().map_or(Outputs::None, Outputs::Reports);
        let trial = sandbox.run(tree, SandboxCommand { outputs, ..SandboxCommand::of(&self.command) })?;
        Ok(trial.and_then(|ran| self.results_of(&ran)).map(Arc::new))
    }

    fn results_of(&self, ran: &Finished) -> Result<Results, String> {
        let mut results = Results::default();
        results.code = ran.code;
        results.ending = ending(ran);
        results.last_lines = last_lines(ran);
        results.dir = ran.dir.to_string_lossy().into_owned();
        let Some(junit) = &self.junit else {
            printed::read(&mut results, &decode_lossy(&ran.stdout), &ran.dir.to_string_lossy());
            // The shell's codes for a program that is missing or cannot be started.
            let never_started = results.is_empty() && matches!(ran.code, 126 | 127);
            return if never_started { Err(format!("the test command {}", results.ending)) } else { Ok(results) };
        };
        // A folder of reports may hold other XML too.
        let mut reports = ran.files.iter().filter(|(path, bytes)| path == junit || junit::is_one(bytes)).peekable();
        if reports.peek().is_none() {
            return Err(format!("the test command wrote no {junit}, and {}", results.ending));
        }
        for (path, report) in reports {
            results.read(&path.to_string(), report)?;
        }
        Ok(results)
    }
}

/// The exit code, and the last that the command said.
pub fn ending(ran: &Finished) -> String {
    let last = one_line(&last_lines(ran));
    format!("exits with {}{}{last}", ran.code, if last.is_empty() { "" } else { ": " })
}

fn last_lines(ran: &Finished) -> String {
    let said = decode_lossy(if ran.stderr.trim_ascii().is_empty() { &ran.stdout } else { &ran.stderr });
    let said = relative(&anstream::adapter::strip_str(&said).to_string(), &ran.dir.to_string_lossy());
    tail(&mask(&said), 500).to_string()
}
