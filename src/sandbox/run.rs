//! Running a command that a model wrote, or code that a model changed, on a tree.

use std::fs::File;
use std::io::Write;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::OnceLock;
use std::time::Duration;

use super::copy::Checkout;
use super::environment::Temporary;
use super::mechanism::Mechanism;
use super::{NotRun, Outputs};
use crate::backend::Denied;
use crate::base::Output;
use crate::base::{CommitId, Context, Notify, RepoPath, Result, TreeId, interrupt};
use crate::config::SandboxSettings;
use crate::git::Repo;
use crate::rules::TestPolicy;
use crate::snapshot::Snapshot;
use crate::store::{files, random_hex};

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
    has_denied_history: Arc<OnceLock<bool>>,
    mechanism: Arc<OnceLock<Result<Mechanism, NotRun>>>,
    /// A setup that has failed is not tried again by the same command.
    broken_setup: Arc<OnceLock<NotRun>>,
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

/// Each has its own copies and caches, so that a line which a model wrote cannot change what the tests see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Tests,
    Repros,
    Agents,
}

impl Lane {
    /// What a model wrote gets files as they are stored.
    pub(super) fn has_filters(self) -> bool {
        self == Self::Tests
    }

    pub(super) fn decrypted(self, checkout: &Checkout) -> Result<Vec<RepoPath>> {
        if self.has_filters() {
            checkout.decrypted()
        } else {
            Ok(Vec::new())
        }
    }
}

/// A shell command line, and what goes in and comes out.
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

/// A command that ran to its end.
pub struct Finished {
    /// The folder that it ran in and its home folder, which may show in its output.
    pub dir: PathBuf,
    pub home: PathBuf,
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Those of its outputs that are there.
    pub files: Vec<(RepoPath, Vec<u8>)>,
    /// The files that it could read in the clear, though they are stored encrypted.
    pub decrypted: Vec<RepoPath>,
}

/// Stands for what a command printed while it could read a decrypted file. No mask could find that file's content
/// there, so only the log has it.
pub const WITHHELD: &str = "[its output is only in the log of `git redteam test`, since it could read files that a git filter decrypts]";

pub type RunResult = Result<Finished, NotRun>;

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
            has_denied_history: Arc::default(),
            mechanism: Arc::default(),
            broken_setup: Arc::default(),
            setup_cure: Arc::default(),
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

    /// False where there is no sandbox, or its setup has failed.
    pub fn is_ready(&self) -> bool {
        self.mechanism().is_ok() && self.broken_setup.get().is_none()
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
        if self.test.setup.is_none() {
            return Ok(self.mechanism().map(drop));
        }
        Ok(self.copy_of(Lane::Agents, tree, Some(notify))?.map(drop))
    }

    /// Runs the commands in order, in one copy of `tree`.
    pub fn run_all(&self, tree: TreeId, commands: &[SandboxCommand<'_>]) -> Result<Vec<RunResult>> {
        self.run_in(Lane::Tests, tree, commands)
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
            .run_in(Lane::Repros, tree, &[SandboxCommand::of(line)])?
            .swap_remove(0))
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
        let (mechanism, copy, _) = match self.copy_of(Lane::Agents, tree, None)? {
            Ok(prepared) => prepared,
            Err(why) => return Ok((Err(why), Vec::new())),
        };
        let temporary = Temporary::of(&copy)?;
        let mut environment =
            self.environment(&copy, &temporary, self.history_for(Lane::Agents), false)?;
        environment.deadline = self.time_for_agents().min(most);
        let what = "keep a command's output";
        let mut log = tempfile::tempfile().cannot(what)?;
        // On one stream, so that the order holds.
        let line = format!("exec 2>&1\n{line}");
        let output = mechanism.run(
            &environment,
            &line,
            &[],
            Some(log.try_clone().cannot(what)?),
        );
        let mut printed = Vec::new();
        log.rewind()
            .and_then(|()| log.read_to_end(&mut printed))
            .cannot(what)?;
        Ok((output.and_then(|output| exit_code(&output)), printed))
    }

    /// The commit whose history a command may ask git for.
    fn history_for(&self, lane: Lane) -> Option<CommitId> {
        let head = self.commits.head;
        let has_denied_history = || {
            let paths = self.repo.paths_ever_in(head).ok();
            paths.is_none_or(|paths| paths.iter().any(|path| self.denied.matches(path)))
        };
        // A repro alone is not worth a copy of the history.
        let has_tests = self.test.command.is_some() || self.test.setup.is_some();
        if !has_tests || !self.lends_history {
            return None;
        }
        if lane == Lane::Tests || self.denied.is_empty() {
            return Some(head);
        }
        (!self.has_denied_history.get_or_init(has_denied_history)).then_some(head)
    }

    fn copy_of(
        &self,
        lane: Lane,
        tree: TreeId,
        notify: Option<&dyn Notify>,
    ) -> Result<Result<(Mechanism, Snapshot, Checkout), NotRun>> {
        let mechanism = match self.mechanism() {
            Ok(mechanism) => mechanism,
            Err(why) => return Ok(Err(why)),
        };
        if let Some(why) = self.broken_setup.get() {
            return Ok(Err(why.clone()));
        }
        let pool = match lane {
            Lane::Tests => "test-",
            Lane::Repros => "repro-",
            Lane::Agents => "agent-",
        };
        let copy = Snapshot::take(&self.repo, pool)?;
        let mut checkout = Checkout::of(&self.repo, tree)?;
        if lane != Lane::Tests {
            checkout.files.retain(|path, _| !self.denied.matches(path));
        }
        Ok(
            match self.prepare(mechanism, lane, &copy, &checkout, notify)? {
                Ok(()) => Ok((mechanism, copy, checkout)),
                Err(why) => Err(self.broken_setup.get_or_init(|| why).clone()),
            },
        )
    }

    fn run_in(
        &self,
        lane: Lane,
        tree: TreeId,
        commands: &[SandboxCommand<'_>],
    ) -> Result<Vec<RunResult>> {
        let (mechanism, copy, checkout) = match self.copy_of(lane, tree, None)? {
            Ok(prepared) => prepared,
            Err(why) => return Ok(commands.iter().map(|_| Err(why.clone())).collect()),
        };
        let temporary = Temporary::of(&copy)?;
        let environment = self.environment(&copy, &temporary, self.history_for(lane), false)?;
        let dir = &environment.dir;
        let decrypted = lane.decrypted(&checkout)?;
        let run = |command: &SandboxCommand<'_>, log| -> RunResult {
            command.outputs.clear(dir, &checkout)?;
            let output = mechanism.run(&environment, command.line, command.stdin, log)?;
            let code = exit_code(&output)?;
            let files = command.outputs.read(dir, &checkout)?;
            Ok(Finished {
                dir: dir.clone(),
                home: copy.slot.home_dir(),
                code,
                stdout: output.stdout,
                stderr: output.stderr,
                files,
                decrypted: decrypted.clone(),
            })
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
        if lane != Lane::Tests {
            return Ok(None);
        }
        let mut log = files::append_to(&self.log)?;
        writeln!(log, "$ {line}").cannot(format_args!("write {}", self.log.display()))?;
        Ok(Some(log))
    }
}

fn exit_code(output: &Output) -> Result<i32, NotRun> {
    output.status.code().ok_or(NotRun::Killed(None))
}
