//! `test`: the project's setup and tests, in the sandbox.

mod ask;
mod save;
mod tried;

use std::io::Write;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

pub use save::Save;
pub use tried::SuiteRun;
use tried::Tried;

use super::Outcome;
use super::next::{Next, Situation};
use crate::base::{CommitId, Error, Notify, Result, count, factory, interrupt};
use crate::config::SetupOn;
use crate::gate::Judgement;
use crate::review::Subject;
use crate::rules::compare::{Exit, Failure};
use crate::rules::{SuitePolicy, TestPolicy, cause, compare, policy};
use crate::sandbox::{Commits, Sandbox};
use crate::snapshot;
use crate::store::{files, leftovers};
use crate::trial::detect;

pub const OFFER: &str =
    "`git redteam test --ask` has your agent read the project and work out its commands";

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
    pub suites: Vec<SuiteRun>,
    pub failures: Vec<Failure>,
    pub cause: Option<CommonestCause>,
    /// The test command's own: of several, the first that is not 0.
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
    /// Whether an agent might find better commands.
    #[serde(skip)]
    pub offers_to_ask: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct CommonestCause {
    pub reason: String,
    /// How many failed for it.
    pub tests: usize,
    pub cure: Option<String>,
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
        if !test.has_tests()
            && let Some(found) = detect::tests_of(gate.repo(), subject.tree()?)?
        {
            test.setup = test.setup.or(found.test.setup);
            test.command = found.test.command;
            test.junit = found.test.junit;
            test.env = found.test.env.into_iter().chain(test.env).collect();
            for (name, found) in found.test.suites {
                let own = test.suites.remove(&name).unwrap_or_default();
                let suite = SuitePolicy {
                    dir: own.dir.or(found.dir),
                    setup: own.setup.or(found.setup),
                    env: found.env.into_iter().chain(own.env).collect(),
                    command: found.command,
                    junit: found.junit,
                    ..own
                };
                test.suites.insert(name, suite);
            }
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

    /// With `asks`, an agent works out the commands. An error is written to the log too, so that there always is one.
    pub fn run(&self, save: Option<Save>, asks: bool, notify: &dyn Notify) -> Result<Tested> {
        let repo = self.subject.gate.repo();
        interrupt::catch();
        snapshot::disk::trim(repo);
        leftovers::clear(&repo.state_dir());
        let mut log = files::append_to(self.sandbox.log())?;
        let tried = if asks {
            self.ask(notify)
        } else {
            self.run_as_set(save.is_some(), notify)
        };
        tried
            .and_then(|tried| self.conclude(tried, save, asks, notify))
            .inspect_err(|error| {
                let _ = writeln!(log, "error: {error}");
            })
    }

    fn run_as_set(&self, saves: bool, notify: &dyn Notify) -> Result<Tried> {
        if !self.test.has_tests() {
            return Err(Error::usage("no tests are set, and no project of Python, Node, cargo, Go, Maven or Gradle with tests was found")
                .hint(format!("{OFFER}; or write `command` under [test] in {}, as docs/tests.md shows", policy::FILE)));
        }
        let files = self.subject.gate.repo().paths_in(self.subject.tree()?)?;
        if let Some(lost) = self
            .test
            .suites()
            .iter()
            .find(|suite| !suite.has_its_folder_in(&files))
        {
            let name = lost.name.as_deref().unwrap_or_default();
            return Err(Error::usage(format!(
                "the suite {name} runs in {}, and this commit has no such folder",
                lost.command.dir
            ))
            .hint(format!("correct or remove [test.suites.{name}]")));
        }
        self.say_what_runs(notify)?;
        let mut commits = self.sandbox.commits;
        if saves && self.ask_about_dependencies(&self.test, notify)? == Some(SetupOn::Change) {
            commits = Commits {
                setup: Some(self.subject.authors_commit()?),
                ..commits
            };
        }
        Tried::of(
            &self.sandbox,
            &self.test,
            commits,
            self.detected.is_some(),
            notify,
        )
    }

    fn conclude(
        &self,
        tried: Tried,
        save: Option<Save>,
        has_asked: bool,
        notify: &dyn Notify,
    ) -> Result<Tested> {
        let sandbox = &tried.sandbox;
        let results = match tried.results() {
            Ok(results) => results,
            Err(why) => {
                let advice = sandbox.advice(&why.to_string())?;
                let hint = if sandbox.mechanism().is_ok() {
                    format!("{advice}\n{OFFER}")
                } else {
                    advice
                };
                return Err(Error::usage(format!("the tests cannot run: {why}")).hint(hint));
            }
        };
        if let Some(skipped) = cause::of_skips(&results) {
            notify.warn(&skipped);
        }
        let commonest = cause::commonest(&results.failures);
        let (reason, tests) = commonest.unwrap_or((&results.exit.output, 0));
        let cause = if results.is_green() {
            None
        } else {
            Some(CommonestCause {
                reason: reason.to_owned(),
                tests,
                cure: sandbox.cure(reason)?,
            })
        };

        let lack = tried.lack();
        let saved = match (save, &lack) {
            (Some(save), None) => Some(self.save(&tried.test, save, notify)?),
            (Some(_), Some(lack)) => {
                notify.warn(&format!("nothing was saved, since {lack}"));
                None
            }
            (None, _) => None,
        };
        let is_unsaved = lack.is_none() && saved.is_none() && !self.is_in_force(&tried.test)?;
        let has_a_cure = cause.as_ref().is_some_and(|cause| cause.cure.is_some());
        Ok(Tested {
            outcome: if results.is_green() {
                Outcome::Clean
            } else {
                Outcome::Blocked
            },
            head: sandbox.commits.head,
            detected: self.detected.clone().filter(|_| !has_asked),
            passed: results.count(compare::Outcome::Passed),
            failed: results.failures.len(),
            skipped: results.count(compare::Outcome::Skipped),
            suites: tried.suites(),
            offers_to_ask: !has_asked
                && !results.is_green()
                && (has_a_cure || lack.is_some() || self.detected.is_some()),
            cause,
            failures: results.failures,
            exit_code: results.exit.code,
            seconds: tried.seconds(),
            log: self.log(),
            is_reviewer: self.policy_as_saved()?.review.tests,
            next: if is_unsaved {
                Next::of(Situation::TestsUnsaved)?
            } else {
                Next::default()
            },
            saved,
            exit: results.exit,
            test: tried.test,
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
        if let Some(shortcoming) = self.sandbox.shortcoming() {
            notify.warn(&shortcoming);
        }
        if let Some(tools) = &self.detected {
            notify.note(&format!(
                "No tests are set. The project's files suggest {tools}."
            ));
        }
        if !self.left_out.is_empty() {
            let steps = self.left_out.join("`, `");
            notify.warn(&format!(
                "these are left out, and so judge no fix: `{steps}`"
            ));
        }
        for (name, _) in self
            .test
            .suites
            .iter()
            .filter(|(_, suite)| suite.command.is_none() && suite.setup.is_none())
        {
            notify.warn(&format!(
                "the suite {name} has no command, and so judges nothing"
            ));
        }
        notify.note(&format!("The log is {}", self.sandbox.log().display()));
        Ok(())
    }
}
