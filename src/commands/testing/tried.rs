//! One run of a project's setup and of all its suites.

use std::time::Instant;

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{Notify, Result, clip_line};
use crate::rules::TestPolicy;
use crate::rules::compare::suites::{OfSuite, merge_runs};
use crate::rules::compare::{NoResult, Outcome, Run};
use crate::sandbox::{Commits, NotRun, Sandbox};
use crate::trial::{Probe, Trials};

pub struct Tried {
    pub test: TestPolicy,
    pub sandbox: Sandbox,
    pub runs: Vec<OfSuite<Run>>,
    seconds: Vec<f64>,
    /// Why the services of all suites cannot run side by side, as they must for a repro.
    pub clash: Option<NotRun>,
}

#[derive(Serialize, JsonSchema)]
pub struct SuiteRun {
    /// `null` for the command of `[test]` itself.
    pub name: Option<String>,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub exit_code: i32,
    pub seconds: f64,
}

impl Tried {
    /// In a sandbox like `like`. Where `is_a_guess`, a command that fails and names no test is taken for the wrong one.
    pub fn of(
        like: &Sandbox,
        test: &TestPolicy,
        commits: Commits,
        is_a_guess: bool,
        notify: &dyn Notify,
    ) -> Result<Self> {
        let sandbox = like.with(test, commits)?;
        let tree = sandbox.repo.commit(commits.head)?.tree;
        sandbox.set_up(tree, notify)?;
        let trials = Trials::afresh(sandbox.clone())?;
        let mut runs = Vec::new();
        let mut seconds = Vec::new();
        for (suite, part) in Probe::suite(test).iter().flat_map(Probe::parts) {
            let label = format!("running the tests: {}", clip_line(&part.command(), 200));
            let _working = sandbox.is_ready().then(|| notify.working(&label));
            let started = Instant::now();
            let run = match trials.run_alone(&part, tree)? {
                Ok(results) if is_a_guess && results.cases.is_empty() && results.exit.code != 0 => {
                    Err(NoResult::NoTests(results.exit))
                }
                other => other,
            };
            runs.push((suite, run));
            seconds.push(started.elapsed().as_secs_f64());
        }
        let starts = test.starts().len();
        let has_met_all = test
            .suites()
            .iter()
            .any(|suite| suite.starts.len() == starts);
        let clash = if has_met_all || runs.iter().any(|(_, run)| run.is_err()) {
            None
        } else {
            sandbox.run_repro(tree, "true")?.err()
        };
        Ok(Self {
            test: test.clone(),
            sandbox,
            runs,
            seconds,
            clash,
        })
    }

    pub fn results(&self) -> Run {
        merge_runs(&self.runs)
    }

    pub fn seconds(&self) -> f64 {
        self.seconds.iter().sum()
    }

    /// Why these commands could prove no fix, if they could not.
    pub fn lack(&self) -> Option<String> {
        let is_idle = |run: &Run| {
            !run.as_ref()
                .is_ok_and(|results| results.has_a_pass() || results.is_green())
        };
        match (self.runs.iter().find(|(_, run)| is_idle(run)), &self.clash) {
            (Some((Some(suite), _)), _) => Some(format!("no test of the suite {suite} passes")),
            (Some((None, _)), _) => Some("no test passes".into()),
            (None, Some(why)) => Some(format!(
                "a repro gets the services of all suites at once, and then {why}; start what they share under [test]"
            )),
            (None, None) => None,
        }
    }

    /// Those that gave a result.
    pub fn suites(&self) -> Vec<SuiteRun> {
        let of = |((name, run), &seconds): (&OfSuite<Run>, &f64)| {
            let results = run.as_ref().ok()?;
            Some(SuiteRun {
                name: name.clone(),
                passed: results.count(Outcome::Passed),
                failed: results.failures.len(),
                skipped: results.count(Outcome::Skipped),
                exit_code: results.exit.code,
                seconds,
            })
        };
        self.runs.iter().zip(&self.seconds).filter_map(of).collect()
    }
}
