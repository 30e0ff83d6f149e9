//! Running a command that a model wrote, or code that a model changed, on a tree.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::copy::{Copy, Lane};
use super::job::{Finished, Job, RunResult};
use super::mechanism::Mechanism;
use super::setup::Setups;
use super::{NotRun, Outputs};
use crate::backend::Denied;
use crate::base::{CommitId, Context, Notify, Result, TreeId};
use crate::config::SandboxSettings;
use crate::git::Repo;
use crate::rules::compare::Run;
use crate::rules::{Suite, TestPolicy};
use crate::store::random_hex;

const AGENT_TIMEOUT_SECS: u64 = 300;

/// A thread needs a clone of its own. Clones share what they learn.
#[derive(Clone)]
pub struct Sandbox {
    pub repo: Repo,
    pub(super) settings: SandboxSettings,
    pub(super) test: TestPolicy,
    pub commits: Commits,
    /// All that the setup and the tests print. It is made when the first of them runs.
    pub(super) log: PathBuf,
    /// Whether commands can ask git for past commits.
    pub lends_history: bool,
    /// What a model wrote gets none of these files, nor a history that has one.
    pub denied: Denied,
    /// A model wrote the setup and the tests too.
    pub is_a_models: bool,
    pub(super) has_denied_history: Arc<OnceLock<bool>>,
    mechanism: Arc<OnceLock<Result<Mechanism, NotRun>>>,
    pub(super) setups: Arc<Mutex<Setups>>,
    /// The setup of `commits.setup` has failed.
    pub(super) is_broken: Arc<AtomicBool>,
    pub(super) setup_cure: Arc<OnceLock<&'static str>>,
}

#[derive(Clone, Copy)]
pub struct Commits {
    /// What git finds checked out. A tree that differs from it looks like uncommitted work.
    pub head: CommitId,
    /// Where the change starts.
    pub published: Option<CommitId>,
    /// Where `[test] setup` may run with the network.
    pub setup: Option<CommitId>,
}

/// A tool's command line, and what goes in and comes out. It gets no services.
pub struct SandboxCommand<'a> {
    pub line: &'a str,
    pub stdin: &'a [u8],
    pub outputs: Outputs<'a>,
}

impl<'a> SandboxCommand<'a> {
    pub fn of(line: &'a str) -> Self {
        Self {
            line,
            stdin: &[],
            outputs: Outputs::None,
        }
    }
}

impl Sandbox {
    pub fn new(
        repo: &Repo,
        settings: &SandboxSettings,
        test: &TestPolicy,
        commits: Commits,
    ) -> Result<Self> {
        Ok(Self {
            log: repo.state_dir().join(format!(
                "logs/test-{:.7}-{}.log",
                commits.head,
                random_hex(3)?
            )),
            repo: repo.clone(),
            settings: settings.clone(),
            test: test.clone(),
            commits,
            lends_history: true,
            denied: Denied::default(),
            is_a_models: false,
            has_denied_history: Arc::default(),
            mechanism: Arc::default(),
            setups: Arc::default(),
            is_broken: Arc::default(),
            setup_cure: Arc::default(),
        })
    }

    /// One for other commands or commits, with the same log.
    pub fn with(&self, test: &TestPolicy, commits: Commits) -> Result<Self> {
        Ok(Self {
            log: self.log.clone(),
            denied: self.denied.clone(),
            is_a_models: self.is_a_models,
            mechanism: self.mechanism.clone(),
            ..Self::new(&self.repo, &self.settings, test, commits)?
        })
    }

    pub fn log(&self) -> &Path {
        &self.log
    }

    pub fn mechanism(&self) -> Result<Mechanism, NotRun> {
        if self.settings.off {
            return Err(NotRun::Off);
        }
        self.mechanism
            .get_or_init(|| Mechanism::find(self.settings.mechanism))
            .clone()
    }

    pub fn shortcoming(&self) -> Option<String> {
        self.mechanism().ok()?.shortcoming(self.settings.loopback)
    }

    /// False where there is no sandbox, or its setup has failed.
    pub fn is_ready(&self) -> bool {
        self.mechanism().is_ok() && !self.is_broken.load(Relaxed)
    }

    /// Runs the setup now if it is due, and says so. Any command would, in silence.
    pub fn set_up(&self, tree: TreeId, notify: &dyn Notify) -> Result<()> {
        self.copy_of(Lane::Tests, tree, Some(notify)).map(drop)
    }

    /// The same for agents' commands.
    pub fn set_up_for_agents(
        &self,
        tree: TreeId,
        notify: &dyn Notify,
    ) -> Result<Result<(), NotRun>> {
        if !self.test.has_a_setup() {
            return Ok(self.mechanism().map(drop));
        }
        Ok(self.copy_of(Lane::Agents, tree, Some(notify))?.map(drop))
    }

    /// Runs the commands in order, in one copy of `tree`.
    pub fn run_all(&self, tree: TreeId, commands: &[SandboxCommand<'_>]) -> Result<Vec<RunResult>> {
        let jobs = Vec::from_iter(commands.iter().map(|command| Job {
            step: self.test.at_the_top(command.line),
            starts: Vec::new(),
            stdin: command.stdin,
            outputs: command.outputs,
        }));
        self.run_in(Lane::Tests, tree, &jobs)
    }

    /// `read` says what came of it, since a runner may exit with 0 though tests fail.
    pub fn run_suite(
        &self,
        tree: TreeId,
        suite: &Suite,
        read: impl Fn(RunResult) -> Run,
    ) -> Result<Run> {
        let job = [Job {
            step: suite.command.clone(),
            starts: suite.starts.clone(),
            stdin: &[],
            outputs: suite.junit.as_ref().map_or(Outputs::None, Outputs::Reports),
        }];
        let run = self.on_a_copy(
            Lane::Tests,
            tree,
            |copy| Ok(read(self.run_jobs(copy, &job)?.swap_remove(0))),
            |run| !run.as_ref().is_ok_and(|results| results.is_green()),
        )?;
        Ok(run.unwrap_or_else(|why| read(Err(why))))
    }

    pub fn run(&self, tree: TreeId, command: SandboxCommand<'_>) -> Result<RunResult> {
        Ok(self.run_all(tree, &[command])?.swap_remove(0))
    }

    /// Runs `line` once for each input, which it gets on standard input.
    pub fn run_on_each<'a>(
        &self,
        tree: TreeId,
        line: &str,
        inputs: impl Iterator<Item = &'a str>,
    ) -> Result<Result<Vec<Finished>, NotRun>> {
        let commands = inputs.map(|input| SandboxCommand {
            stdin: input.as_bytes(),
            ..SandboxCommand::of(line)
        });
        Ok(self
            .run_all(tree, &Vec::from_iter(commands))?
            .into_iter()
            .collect())
    }

    pub fn run_repro(&self, tree: TreeId, line: &str) -> Result<RunResult> {
        Ok(self
            .run_in(Lane::Repros, tree, &[self.job_of_a_model(line)])?
            .swap_remove(0))
    }

    fn job_of_a_model(&self, line: &str) -> Job<'static> {
        Job {
            step: self.test.at_the_top(line),
            starts: self.test.starts(),
            stdin: &[],
            outputs: Outputs::None,
        }
    }

    /// The most time for one of an agent's commands.
    pub fn time_for_agents(&self) -> Duration {
        Duration::from_secs(self.test.timeout_secs.map_or(AGENT_TIMEOUT_SECS, u64::from))
    }

    /// Returns the exit code, or why there is none, and all that was printed up to then, in its order.
    pub fn run_for_agent(
        &self,
        tree: TreeId,
        line: &str,
        most: Duration,
    ) -> Result<(Result<i32, NotRun>, Vec<u8>)> {
        // On one stream, so that the order holds.
        let job = self.job_of_a_model(&format!("exec 2>&1\n{line}"));
        let run =
            |copy: &Copy| self.run_for_its_output(copy, &job, self.time_for_agents().min(most));
        let ran = self.on_a_copy(Lane::Agents, tree, run, |(code, _)| {
            matches!(code, Ok(1..) | Err(NotRun::OldBuild(..)))
        })?;
        Ok(ran.unwrap_or_else(|why| (Err(why), Vec::new())))
    }

    /// Text that differs whenever a command could do something else on the same tree.
    pub fn describe(&self) -> Result<String> {
        let manifests = self.describe_manifests(self.commits.setup)?;
        let is_filtered = self.is_a_models && !self.denied.is_empty();
        let test = serde_json::to_string(&self.test).cannot("describe the setup")?;
        let SandboxSettings {
            mechanism,
            off,
            read,
            write,
            env,
            loopback,
            setup_on: _,
        } = &self.settings;
        Ok(format!(
            "{:?}",
            (
                test,
                manifests,
                is_filtered,
                mechanism,
                off,
                read,
                write,
                env,
                loopback
            )
        ))
    }

    /// Whether each further copy is dear, or a command's services may be in the way of another's.
    pub fn is_for_one_at_a_time(&self) -> bool {
        self.test.has_a_setup() || !self.test.starts().is_empty()
    }

    /// Whether there are `denied` files that this lane must not get.
    pub(super) fn withholds_from(&self, lane: Lane) -> bool {
        (lane != Lane::Tests || self.is_a_models) && !self.denied.is_empty()
    }

    fn run_in(&self, lane: Lane, tree: TreeId, jobs: &[Job<'_>]) -> Result<Vec<RunResult>> {
        let has_failed =
            |result: &RunResult| !result.as_ref().is_ok_and(|finished| finished.code == 0);
        let results = self.on_a_copy(
            lane,
            tree,
            |copy| self.run_jobs(copy, jobs),
            |results| results.iter().any(has_failed),
        )?;
        Ok(results.unwrap_or_else(|why| jobs.iter().map(|_| Err(why.clone())).collect()))
    }
}
