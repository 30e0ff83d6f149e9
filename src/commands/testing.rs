//! `test`: the project's setup and tests, in the sandbox and with no model.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use schemars::JsonSchema;
use serde::Serialize;

use super::Outcome;
use super::next::{Next, Situation};
use crate::base::{CommitId, Context, Error, Notify, Result, count, factory, interrupt};
use crate::config;
use crate::gate::Judgement;
use crate::review::Subject;
use crate::rules::compare::{Exit, Failure, NoResult};
use crate::rules::{TestPolicy, compare, policy};
use crate::sandbox::Sandbox;
use crate::setup::config_file;
use crate::snapshot;
use crate::store::{files, leftovers};
use crate::trial::{Probe, Trials, detect};

/// Where what has worked is kept.
#[derive(Clone, Copy)]
pub enum Save {
    ForThisClone,
    ForTheTeam,
}

#[derive(Serialize, JsonSchema)]
pub struct Tested {
    /// `clean` or `blocked`.
    pub outcome: Outcome,
    pub head: CommitId,
    pub test: TestPolicy,
    /// The tools, where `test` was worked out from the project's files.
    pub detected: Option<String>,
    /// All three are 0 where the command reports no single test.
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub failures: Vec<Failure>,
    /// The test command's own.
    pub exit_code: i32,
    /// Of the tests, without the setup.
    pub seconds: f64,
    pub log: PathBuf,
    /// The config file that was written.
    pub saved: Option<PathBuf>,
    /// Whether `review.tests` has each review run them.
    pub is_reviewer: bool,
    #[serde(flatten)]
    pub next: Next,
    #[serde(skip)]
    pub exit: Exit,
}

/// The tests of one commit, before they are run.
pub struct TestRun<'a> {
    subject: &'a Subject,
    judgement: Judgement,
    test: TestPolicy,
    detected: Option<String>,
    left_out: Vec<String>,
    sandbox: Sandbox,
}

impl<'a> TestRun<'a> {
    /// With the working copy's `[test]`, published or not; without a command there, with what the project's files suggest.
    pub fn of(subject: &'a Subject) -> Result<Self> {
        let gate = &subject.gate;
        let judgement = subject.judge()?;
        let mut test = match files::read(&gate.repo().top().join(policy::FILE))? {
            Some(bytes) => gate.personal.under(&bytes)?.test,
            None => judgement.in_force.policy.test.clone(),
        };
        let mut detected = None;
        let mut left_out = Vec::new();
        if test.command.is_none()
            && let Some(found) = detect::tests_of(gate.repo(), subject.tree()?)?
        {
            test.setup = test.setup.or(found.test.setup);
            test.command = found.test.command;
            test.junit = found.test.junit;
            detected = Some(found.tools);
            left_out = found.left_out;
        }
        Ok(Self {
            subject,
            sandbox: subject.sandbox(&judgement, &test)?,
            judgement,
            test,
            detected,
            left_out,
        })
    }

    pub fn log(&self) -> PathBuf {
        self.sandbox.log().to_owned()
    }

    /// An error is written to the log too, so that there always is one.
    pub fn run(&self, save: Option<Save>, notify: &dyn Notify) -> Result<Tested> {
        interrupt::catch();
        snapshot::disk::trim();
        leftovers::clear(&self.subject.gate.repo().state_dir());
        let mut log = files::append_to(self.sandbox.log())?;
        self.run_and_save(save, notify).inspect_err(|error| {
            let _ = writeln!(log, "error: {error}");
        })
    }

    fn run_and_save(&self, save: Option<Save>, notify: &dyn Notify) -> Result<Tested> {
        let Self {
            subject,
            test,
            sandbox,
            ..
        } = self;
        let (Some(suite), Some(command)) = (Probe::suite(test), &test.command) else {
            return Err(Error::usage("no tests are set, and the project has no manifest of Python, Node, cargo, Go, Maven or Gradle at its top")
                .hint(format!("write `command` under [test] in {}, as docs/tests.md shows, and run this again", policy::FILE)));
        };
        self.say_what_runs(notify)?;

        let tree = subject.tree()?;
        sandbox.set_up(tree, notify)?;
        let started = Instant::now();
        let working = sandbox
            .is_ready()
            .then(|| notify.working(&format!("running the tests: {command}")));
        let run = Trials::afresh(sandbox.clone())?.run(&suite, tree)?;
        let seconds = started.elapsed().as_secs_f64();
        drop(working);
        let results = match run {
            Ok(results)
                if results.cases.is_empty()
                    && results.exit.code != 0
                    && self.detected.is_some() =>
            {
                Err(NoResult::NoTests(results.exit))
            }
            other => other,
        };
        let advice = sandbox.advice()?;
        let results = results
            .map_err(|why| Error::usage(format!("the tests cannot run: {why}")).hint(advice))?;

        let is_green = results.failures.is_empty() && results.exit.code == 0;
        if let Some(unseen) = sandbox.unseen_dependencies()?.filter(|_| !is_green) {
            notify.warn(&unseen);
        }
        let has_worked = is_green || results.count(compare::Outcome::Passed) > 0;
        let saved = match save {
            Some(save) if has_worked => Some(self.save(save, notify)?),
            Some(_) => {
                notify.warn("nothing was saved, since no test passes");
                None
            }
            None => None,
        };
        let mut is_reviewer = self.judgement.in_force.policy.review.tests;
        let question = format!(
            "Have each review run the tests too, beside the model? They took {:.0} s.",
            seconds.ceil()
        );
        if let Some(path) = saved
            .as_ref()
            .filter(|_| !is_reviewer && notify.ask(&question) == Some(true))
        {
            config_file::set(path, vec![("review", "tests", Some(true.into()))])?;
            is_reviewer = true;
        }
        let is_unsaved = has_worked && saved.is_none() && !self.is_in_force();
        Ok(Tested {
            outcome: if is_green {
                Outcome::Clean
            } else {
                Outcome::Blocked
            },
            head: subject.head(),
            test: test.clone(),
            detected: self.detected.clone(),
            passed: results.count(compare::Outcome::Passed),
            failed: results.failures.len(),
            skipped: results.count(compare::Outcome::Skipped),
            failures: results.failures.to_vec(),
            exit_code: results.exit.code,
            seconds,
            log: self.log(),
            is_reviewer,
            next: if is_unsaved {
                Next::of(Situation::TestsUnsaved)?
            } else {
                Next::default()
            },
            saved,
            exit: results.exit,
        })
    }

    fn say_what_runs(&self, notify: &dyn Notify) -> Result<()> {
        let mut uncommitted = self.subject.gate.repo().uncommitted()?;
        uncommitted.retain(|path| path != policy::FILE && !factory::holds(path));
        if let Some(first) = uncommitted.first() {
            let changes = count(uncommitted.len(), "uncommitted change");
            notify.warn(&format!(
                "{changes} ({first}) will not be tested: the commit is what is tested"
            ));
        }
        if let Some(shortcoming) = self
            .sandbox
            .mechanism()
            .ok()
            .and_then(|mechanism| mechanism.shortcoming())
        {
            notify.warn(shortcoming);
        }
        if let Some(tools) = &self.detected {
            notify.note(&format!(
                "No tests are set. The project's files suggest {tools}."
            ));
        }
        if !self.left_out.is_empty() {
            let steps = self.left_out.join("`, `");
            notify.warn(&format!(
                "these steps of the test script are left out, and so judge no fix: `{steps}`"
            ));
        }
        notify.note(&format!("The log is {}", self.sandbox.log().display()));
        Ok(())
    }

    /// Whether `fix` and `loop` would run these same commands, or saving them could not make them.
    fn is_in_force(&self) -> bool {
        lines_of(&self.judgement.in_force.policy.test) == lines_of(&self.test)
            || self.is_overridden()
    }

    /// The published policy names other commands, and outranks the clone's.
    fn is_overridden(&self) -> bool {
        let Some(published) = &self.judgement.in_force.file else {
            return false;
        };
        let published = config::committed_alone(published)
            .map(|policy| policy.test)
            .unwrap_or_default();
        lines_of(&published)
            .iter()
            .zip(lines_of(&self.test))
            .any(|((_, theirs), (_, ours))| theirs.is_some() && *theirs != ours)
    }

    fn save(&self, save: Save, notify: &dyn Notify) -> Result<PathBuf> {
        let repo = self.subject.gate.repo();
        let path = match save {
            Save::ForThisClone => config::clone_file(&repo.state_dir()),
            Save::ForTheTeam => repo
                .workdir()
                .ok_or("this repository is bare")
                .cannot("write the team's file")?
                .join(policy::FILE),
        };
        let entries = || {
            lines_of(&self.test)
                .into_iter()
                .map(|(key, line)| ("test", key, line.map(Into::into)))
                .collect()
        };
        config_file::set(&path, entries())?;
        if self.is_overridden() {
            notify.warn(&format!(
                "the published {} names other commands, which `loop` runs until yours reach the trunk",
                policy::FILE
            ));
        } else if matches!(save, Save::ForTheTeam) && !self.is_in_force() {
            // The team's file counts only once it is on the trunk, and the change that takes it there needs its tests too.
            config_file::set(&config::clone_file(&repo.state_dir()), entries())?;
        }
        Ok(path)
    }
}

fn lines_of(test: &TestPolicy) -> [(&'static str, Option<String>); 3] {
    [
        ("setup", test.setup.clone()),
        ("command", test.command.clone()),
        ("junit", test.junit.clone().map(String::from)),
    ]
}
