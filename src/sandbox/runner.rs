//! Running a command that a model wrote, or code that a model changed, on a tree.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::Outputs;
use super::copy::Checkout;
use super::environment::Temporary;
use super::mechanism::Mechanism;
use crate::base::{CommitId, Context, Notify, RepoPath, Result, TreeId, interrupt};
use crate::config::SandboxSettings;
use crate::git::Repo;
use crate::rules::TestPolicy;
use crate::snapshot::Snapshot;
use crate::store::{files, random_hex};

pub struct Sandbox {
    pub(super) repo: Repo,
    pub(super) settings: SandboxSettings,
    pub(super) test: TestPolicy,
    pub commits: Commits,
    /// All that the setup and the tests print. It is made when the first of them runs.
    pub(super) log: PathBuf,
    mechanism: OnceLock<Result<Mechanism, String>>,
    /// A setup that has failed is not tried again by the same command.
    broken_setup: OnceLock<String>,
    pub(super) setup_cure: OnceLock<&'static str>,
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

/// Each has its own copies and caches, so that a line which a model wrote cannot change what the tests see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Tests,
    Repros,
}

/// A shell command line, and what goes in and comes out.
pub struct SandboxCommand<'a> {
    pub line: &'a str,
    pub stdin: &'a [u8],
    pub outputs: Outputs<'a>,
}

impl<'a> SandboxCommand<'a> {
    pub fn of(line: &'a str) -> Self {
        Self { line, stdin: &[], outputs: Outputs::None }
    }
}

/// A command that ran to its end.
pub struct Finished {
    /// The folder that it ran in, which may show in its output.
    pub dir: PathBuf,
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Those of its outputs that are there.
    pub files: Vec<(RepoPath, Vec<u8>)>,
}

/// The error says why the command could not run. That is neither a pass nor a failure.
pub type RunResult = Result<Finished, String>;

impl Sandbox {
    pub fn new(repo: &Repo, settings: &SandboxSettings, test: &TestPolicy, commits: Commits) -> Result<Self> {
        Ok(Self {
            log: repo.state_dir().join(format!("logs/test-{:.7}-{}.log", commits.head, random_hex(3)?)),
            repo: repo.clone(),
            settings: settings.clone(),
            test: test.clone(),
            commits,
            mechanism: OnceLock::new(),
            broken_setup: OnceLock::new(),
            setup_cure: OnceLock::new(),
        })
    }

    pub fn log(&self) -> &Path {
        &self.log
    }

    /// The error says why there is none.
    pub fn mechanism(&self) -> Result<Mechanism, String> {
        if self.settings.off {
            return Err("sandbox.off is set".into());
        }
        let found = self.mechanism.get_or_init(|| Mechanism::find(self.settings.mechanism));
        found.clone().map_err(|why| format!("{why}; install bubblewrap, or see docs/sandbox.md"))
    }

    /// False where there is no sandbox, or its setup has failed.
    pub fn is_ready(&self) -> bool {
        self.mechanism().is_ok() && self.broken_setup.get().is_none()
    }

    /// Runs the setup now if it is due, and says so. Any command would, in silence.
    pub fn set_up(&self, tree: TreeId, notify: &dyn Notify) -> Result<()> {
        self.run_in(Lane::Tests, tree, &[], Some(notify)).map(drop)
    }

    /// Runs the commands in order, in one copy of `tree`.
    pub fn run_all(&self, tree: TreeId, commands: &[SandboxCommand<'_>]) -> Result<Vec<RunResult>> {
        self.run_in(Lane::Tests, tree, commands, None)
    }

    pub fn run(&self, tree: TreeId, command: SandboxCommand<'_>) -> Result<RunResult> {
        Ok(self.run_all(tree, &[command])?.swap_remove(0))
    }

    pub fn run_repro(&self, tree: TreeId, line: &str) -> Result<RunResult> {
        Ok(self.run_in(Lane::Repros, tree, &[SandboxCommand::of(line)], None)?.swap_remove(0))
    }

    fn run_in(
        &self,
        lane: Lane,
        tree: TreeId,
        commands: &[SandboxCommand<'_>],
        notify: Option<&dyn Notify>,
    ) -> Result<Vec<RunResult>> {
        let none_ran = |why: &String| Ok(commands.iter().map(|_| Err(why.clone())).collect());
        let mechanism = match self.mechanism() {
            Ok(mechanism) => mechanism,
            Err(why) => return none_ran(&why),
        };
        if let Some(why) = self.broken_setup.get() {
            return none_ran(why);
        }
        let copy = Snapshot::take(&self.repo, if lane == Lane::Tests { "test-" } else { "repro-" })?;
        let checkout = Checkout::of(&self.repo, tree)?;
        if let Err(why) = self.prepare(mechanism, lane, &copy, &checkout, notify)? {
            return none_ran(self.broken_setup.get_or_init(|| why));
        }
        if commands.is_empty() {
            return Ok(Vec::new());
        }

        let temporary = Temporary::of(&copy)?;
        let environment = self.environment(&copy, &temporary, self.commits.head, false)?;
        let dir = &environment.dir;
        let run = |command: &SandboxCommand<'_>, log| -> RunResult {
            command.outputs.clear(dir, &checkout)?;
            let output = mechanism.run(&environment, command.line, command.stdin, log)?;
            let code = output.status.code().ok_or("it was killed by a signal")?;
            let files = command.outputs.read(dir, &checkout)?;
            Ok(Finished { dir: dir.clone(), code, stdout: output.stdout, stderr: output.stderr, files })
        };
        let mut results = Vec::new();
        for command in commands {
            results.push(run(command, self.open_log(lane, command.line)?));
            interrupt::check()?;
        }
        Ok(results)
    }

    /// The log, after a heading for `line`. What a repro prints goes into its record instead.
    pub(super) fn open_log(&self, lane: Lane, line: &str) -> Result<Option<File>> {
        if lane == Lane::Repros {
            return Ok(None);
        }
        let mut log = files::append_to(&self.log)?;
        writeln!(log, "$ {line}").cannot(format_args!("write {}", self.log.display()))?;
        Ok(Some(log))
    }
}
