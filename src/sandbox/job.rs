//! One command in a copy that is ready: its services, its log, and what it leaves.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::copy::{Copy, Lane};
use super::environment::{self, Temporary};
use super::mechanism::Environment;
use super::services::Services;
use super::{NotRun, Outputs, Sandbox, script};
use crate::base::{CommitId, Context, Output, RepoPath, Result, interrupt};
use crate::rules::test_policy::Step;
use crate::store::files;

/// A step, after the services that it needs.
pub struct Job<'a> {
    pub step: Step,
    pub starts: Vec<Step>,
    pub stdin: &'a [u8],
    pub outputs: Outputs<'a>,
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
    /// The commit whose history a command may ask git for.
    fn history_for(&self, lane: Lane) -> Option<CommitId> {
        let head = self.commits.head;
        let has_denied_history = || {
            let paths = self.repo.paths_ever_in(head).ok();
            paths.is_none_or(|paths| paths.iter().any(|path| self.denied.matches(path)))
        };
        // A repro alone is not worth a copy of the history.
        let has_tests = self.test.has_tests() || self.test.has_a_setup();
        if !has_tests || !self.lends_history {
            return None;
        }
        if !self.withholds_from(lane) {
            return Some(head);
        }
        (!self.has_denied_history.get_or_init(has_denied_history)).then_some(head)
    }

    fn environment_of(&self, copy: &Copy, temporary: &Temporary) -> Result<Environment> {
        self.environment(
            copy.mechanism,
            &copy.snapshot,
            temporary,
            self.history_for(copy.lane),
            false,
        )
    }

    /// Returns the exit code, or why there is none, and all that was printed up to then.
    pub(super) fn run_for_its_output(
        &self,
        copy: &Copy,
        job: &Job<'_>,
        deadline: Duration,
    ) -> Result<(Result<i32, NotRun>, Vec<u8>)> {
        let temporary = Temporary::of(&copy.snapshot)?;
        let mut environment = self.environment_of(copy, &temporary)?;
        environment.deadline = deadline;
        let what = "keep a command's output";
        let mut log = tempfile::tempfile().cannot(what)?;
        let ended = self.execute(
            copy,
            &environment,
            &temporary,
            job,
            Some(log.try_clone().cannot(what)?),
        )?;
        let mut printed = Vec::new();
        log.rewind()
            .and_then(|()| log.read_to_end(&mut printed))
            .cannot(what)?;
        Ok((ended.and_then(|output| exit_code(&output)), printed))
    }

    pub(super) fn run_jobs(&self, copy: &Copy, jobs: &[Job<'_>]) -> Result<Vec<RunResult>> {
        let temporary = Temporary::of(&copy.snapshot)?;
        let mut environment = self.environment_of(copy, &temporary)?;
        let dir = copy.snapshot.root();
        let decrypted = copy.lane.decrypted(&copy.checkout)?;
        let finished = |job: &Job<'_>, output: Output| -> RunResult {
            Ok(Finished {
                dir: dir.to_owned(),
                home: copy.snapshot.slot.home_dir(),
                code: exit_code(&output)?,
                files: job.outputs.read(dir, &copy.checkout)?,
                stdout: output.stdout,
                stderr: without_the_jvms_notice(&output.stderr),
                decrypted: decrypted.clone(),
            })
        };
        let mut results = Vec::new();
        for job in jobs {
            // What a repro prints goes into its record instead.
            let log = (copy.lane == Lane::Tests)
                .then(|| self.open_log(&job.step.as_typed()))
                .transpose()?;
            environment.deadline = environment::deadline(&job.step);
            let ended = match job.outputs.clear(dir, &copy.checkout) {
                Ok(()) => self.execute(copy, &environment, &temporary, job, log)?,
                Err(why) => Err(why),
            };
            results.push(ended.and_then(|output| finished(job, output)));
            interrupt::check()?;
        }
        Ok(results)
    }

    fn execute(
        &self,
        copy: &Copy,
        environment: &Environment,
        temporary: &Temporary,
        job: &Job<'_>,
        log: Option<File>,
    ) -> Result<Result<Output, NotRun>> {
        let services = Services::of(&job.starts, temporary.path())?;
        let start = services.as_ref().map(Services::script).unwrap_or_default();
        let line = [script::PREAMBLE, &start, &script::exec(&job.step, "-c")].concat();
        let old_builds = copy.watch_old_builds();
        let ended = copy.mechanism.run(environment, &line, job.stdin, log);
        let ended = ended.and_then(|output| old_builds.fault().map_or(Ok(output), Err));
        let Some(services) = services else {
            return Ok(ended);
        };
        let mut printed = services.output();
        if copy.lane == Lane::Tests {
            let _ = self
                .open_log("# What test.start and its services printed")?
                .write_all(&printed);
            if !copy.checkout.decrypted()?.is_empty() {
                printed = WITHHELD.into();
            }
        }
        Ok(services.fault(&ended, &printed).map_or(ended, Err))
    }

    /// The log, after a heading for `line`.
    pub(super) fn open_log(&self, line: &str) -> Result<File> {
        let mut log = files::append_to(&self.log)?;
        writeln!(log, "$ {line}").cannot(format_args!("write {}", self.log.display()))?;
        Ok(log)
    }
}

fn exit_code(output: &Output) -> Result<i32, NotRun> {
    output.status.code().ok_or(NotRun::Killed(None))
}

fn without_the_jvms_notice(stderr: &[u8]) -> Vec<u8> {
    let lines = stderr.split_inclusive(|&byte| byte == b'\n');
    lines
        .filter(|line| !line.starts_with(b"Picked up JAVA_TOOL_OPTIONS: "))
        .flatten()
        .copied()
        .collect()
}
