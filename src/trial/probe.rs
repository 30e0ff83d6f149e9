//! What can be run on a tree, and how each kind is read as cases.

use itertools::Itertools;
use serde::Serialize;

use super::reports::{junit, printed};
use crate::base::{RepoPath, Result, TreeId, clip_line, clip_middle, count, decode_lossy, tail};
use crate::checks::mask;
use crate::rules::compare::suites::OfSuite;
use crate::rules::compare::{
    Exit, Failure, NOT_COLLECTED, NoResult, Outcome, Results, Run, suites, way_of,
};
use crate::rules::{Suite, TestPolicy, cause};
use crate::sandbox::{Finished, NotRun, Sandbox, WITHHELD};

/// How much is kept of what a repro prints: its last lines, within this many bytes.
const REPRO_OUTPUT: (usize, usize) = (12, 1200);

#[derive(Clone, Serialize)]
pub enum Probe {
    /// The project's tests. Never empty.
    Suites(Vec<Suite>),
    /// A command that a model wrote: a suite of one.
    Repro(String),
    /// A command that must print the right word for each input. A case's id is its place among them.
    Target { command: String, inputs: Vec<Input> },
}

#[derive(Clone, Serialize)]
pub struct Input {
    pub text: String,
    pub right: String,
}

impl Probe {
    /// `None` where the policy names no test command.
    pub fn suite(policy: &TestPolicy) -> Option<Self> {
        policy.has_tests().then(|| Self::Suites(policy.suites()))
    }

    /// Only the suites that `pick` picks. `None` if that leaves none.
    pub fn only(&self, pick: impl Fn(&Suite) -> bool) -> Option<Self> {
        let Self::Suites(suites) = self else {
            return Some(self.clone());
        };
        let picked = Vec::from_iter(suites.iter().filter(|suite| pick(suite)).cloned());
        (!picked.is_empty()).then_some(Self::Suites(picked))
    }

    /// What is run and remembered by itself.
    pub fn parts(&self) -> Vec<OfSuite<Self>> {
        match self {
            Self::Suites(suites) => {
                let alone = |suite: &Suite| (suite.name.clone(), Self::Suites(vec![suite.clone()]));
                suites.iter().map(alone).collect()
            }
            _ => vec![(None, self.clone())],
        }
    }

    /// For a message.
    pub fn command(&self) -> String {
        match self {
            Self::Suites(suites) if suites.len() > 1 => {
                let mut names = suites
                    .iter()
                    .map(|suite| suite.name.as_deref().unwrap_or("[test]"));
                format!("the suites {}", names.join(", "))
            }
            Self::Suites(suites) => suites
                .iter()
                .map(|suite| suite.command.as_typed())
                .collect(),
            Self::Repro(command) | Self::Target { command, .. } => command.clone(),
        }
    }

    /// How many runs make it sure. A repro is cheap and may be of a race; a target is a function of its input.
    pub(super) fn times(&self) -> usize {
        match self {
            Self::Suites(_) => 2,
            Self::Repro(_) => 3,
            Self::Target { .. } => 1,
        }
    }

    /// For one of its `parts`.
    pub(super) fn run(&self, sandbox: &Sandbox, tree: TreeId) -> Result<Run> {
        let not_run = |why: NotRun| match why.is_of_the_setup() {
            true => NoResult::UnfitSetup(why.to_string()),
            false => NoResult::NotRun(why.to_string()),
        };
        Ok(match self {
            Self::Suites(all) => {
                let mut runs = Vec::new();
                for suite in all {
                    let read = |ran: Result<Finished, NotRun>| {
                        of_suite(
                            &ran.map_err(not_run)?,
                            &suite.command.line,
                            suite.junit.as_ref(),
                        )
                    };
                    runs.push((None, sandbox.run_suite(tree, suite, read)?));
                }
                suites::merge_runs(&runs)
            }
            Self::Repro(command) => sandbox
                .run_repro(tree, command)?
                .map_err(not_run)
                .and_then(|ran| of_repro(&ran)),
            Self::Target { command, inputs } => {
                let ran = sandbox.run_on_each(
                    tree,
                    command,
                    inputs.iter().map(|input| input.text.as_str()),
                )?;
                ran.map(|ran| of_target(&ran, inputs)).map_err(not_run)
            }
        })
    }
}

/// The shell's codes for a program that is missing or cannot be started.
fn never_started(exit: &Exit) -> bool {
    matches!(exit.code, 126 | 127)
}

fn of_suite(ran: &Finished, command: &str, junit: Option<&RepoPath>) -> Run {
    let mut results = Results {
        exit: exit_of(ran),
        ..Results::default()
    };
    match junit {
        Some(junit) => read_reports(ran, junit, &mut results)?,
        None => {
            for test in printed::tests(&as_text(ran, &ran.stdout)) {
                results.cases.push((test.id.clone(), test.outcome));
                if test.outcome == Outcome::Failed {
                    let message = clip_middle(&mask(test.message.trim()), 4000).into_owned();
                    results.failures.push(Failure {
                        id: test.id,
                        class: test.owner,
                        message,
                        case: None,
                    });
                }
            }
        }
    }
    if !ran.decrypted.is_empty() {
        for failure in &mut results.failures {
            failure.message = if failure.message.starts_with(NOT_COLLECTED) {
                format!("{NOT_COLLECTED} {WITHHELD}")
            } else {
                WITHHELD.to_owned()
            };
        }
    }
    match results.cases.is_empty() {
        true if never_started(&results.exit) => Err(NoResult::NotStarted(results.exit)),
        true if junit.is_some() || printed::names_its_tests(command) => {
            Err(NoResult::NoTests(results.exit))
        }
        _ => Ok(results),
    }
}

fn read_reports(ran: &Finished, junit: &RepoPath, results: &mut Results) -> Result<(), NoResult> {
    // A folder of reports may hold other XML too.
    let mut reports = ran
        .files
        .iter()
        .filter(|(path, bytes)| path == junit || junit::is_one(bytes))
        .peekable();
    if reports.peek().is_none() {
        return Err(NoResult::NoReport(junit.clone(), results.exit.clone()));
    }
    for (path, report) in reports {
        let failures = junit::read(report, |id, outcome| {
            results.cases.push((id.to_owned(), outcome))
        });
        let failures = failures.map_err(|(line, fault)| NoResult::BadReport {
            path: path.clone(),
            line,
            fault: fault.to_string(),
        })?;
        let placed = |failure: Failure| Failure {
            message: as_text(ran, failure.message.as_bytes()),
            ..failure
        };
        results.failures.extend(failures.into_iter().map(placed));
    }
    Ok(())
}

fn of_repro(ran: &Finished) -> Run {
    let (most_lines, most_bytes) = REPRO_OUTPUT;
    let printed = as_text(ran, &ran.stdout) + &as_text(ran, &ran.stderr);
    let printed = mask(printed.trim());
    let lines = Vec::from_iter(printed.lines());
    let end = lines[lines.len().saturating_sub(most_lines)..].join("\n");
    let start = end.ceil_char_boundary(end.len().saturating_sub(most_bytes));
    let output = if start == 0 && lines.len() <= most_lines {
        end
    } else {
        format!("…\n{}", &end[start..])
    };
    let exit = Exit {
        code: ran.code,
        output,
    };
    if never_started(&exit) {
        return Err(NoResult::NotStarted(exit));
    }
    Ok(Results {
        way: way_of(&exit.output),
        exit,
        ..Results::default()
    })
}

fn of_target(ran: &[Finished], inputs: &[Input]) -> Results {
    let mut results = Results::default();
    for (at, (ran, input)) in ran.iter().zip(inputs).enumerate() {
        let said = word_of(ran);
        let agrees = matches!(&said, Word::One(word) if *word == input.right);
        results.cases.push((
            at.to_string(),
            if agrees {
                Outcome::Passed
            } else {
                Outcome::Failed
            },
        ));
        if !agrees {
            let message = mask(&said.to_string()).into_owned();
            results.failures.push(Failure {
                id: at.to_string(),
                class: String::new(),
                message,
                case: None,
            });
        }
    }
    results
}

/// What a target or an oracle answered.
#[derive(derive_more::Display)]
pub enum Word {
    One(String),
    #[display("printed {} and exited with {code}{complaint}", count(*words, "word"))]
    None {
        words: usize,
        code: i32,
        complaint: String,
    },
}

/// The exit status is not read: a guard may well exit non-zero when it says no.
pub fn word_of(ran: &Finished) -> Word {
    match Vec::from_iter(decode_lossy(&ran.stdout).split_whitespace())[..] {
        [word] => Word::One(word.to_lowercase()),
        ref words => {
            let last = decode_lossy(&ran.stderr)
                .lines()
                .last()
                .filter(|_| ran.decrypted.is_empty())
                .map(|line| format!(": {}", clip_line(line, 200)));
            Word::None {
                words: words.len(),
                code: ran.code,
                complaint: last.unwrap_or_default(),
            }
        }
    }
}

/// The exit code, and the last that the command said.
pub fn exit_of(ran: &Finished) -> Exit {
    if !ran.decrypted.is_empty() {
        return Exit {
            code: ran.code,
            output: WITHHELD.into(),
        };
    }
    let said = as_text(
        ran,
        if ran.stderr.trim_ascii().is_empty() {
            &ran.stdout
        } else {
            &ran.stderr
        },
    );
    let said = mask(&said);
    let end = tail(&said, 500);
    // Pages of advice may follow the error that stopped it.
    let error = cause::last_error(&said).filter(|error| ran.code != 0 && !end.contains(error));
    Exit {
        code: ran.code,
        output: match error {
            Some(error) => format!("{}\n{end}", clip_line(error, 200)),
            None => end.into_owned(),
        },
    }
}

/// Without colours, and with paths as the project's own files have them.
fn as_text(ran: &Finished, printed: &[u8]) -> String {
    let dir = ran.dir.to_string_lossy();
    let text = anstream::adapter::strip_str(&decode_lossy(printed)).to_string();
    text.replace(&format!("{dir}/"), "")
        .replace(&*dir, ".")
        .replace(&*ran.home.to_string_lossy(), "~")
}
