//! `test --ask`: an agent reads the published project and proposes commands. We run them, and hand back what failed.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use minijinja::context;

use super::TestRun;
use super::save::table_of;
use super::tried::Tried;
use crate::agent::dispatch::TICKET_ROOM;
use crate::agent::runner::{self, Runs};
use crate::agent::{Agent, Doing, Task};
use crate::backend::{Part, RecipeReport};
use crate::base::{Error, Kind, Notify, Reason, Result, clip, clip_line, clip_middle, count};
use crate::checks::mask;
use crate::config;
use crate::review::{Options, ReviewContext, render};
use crate::rules::compare::{Outcome, Results, Run};
use crate::rules::test_policy::Step;
use crate::rules::{Assurance, TestPolicy, cause, policy};
use crate::sandbox::{Commits, Sandbox};
use crate::setup::config_file;

const TEMPLATE: &str = include_str!("recipe.md");
const TRIES: usize = 4;

/// What is known after some tries.
#[derive(Default)]
struct Search {
    /// Each recipe and what came of it, as the agent is told.
    told: Vec<String>,
    /// The text of the last that was run.
    last: String,
    /// Its setup, where that has worked.
    installed: TestPolicy,
    /// What the person has let run with the network.
    allowed: Vec<Step>,
    /// Of those that could prove a fix, the one that passes most tests.
    best: Option<Tried>,
    /// The merit to reach.
    least: (usize, usize),
}

impl TestRun<'_> {
    pub(super) fn ask(&self, notify: &dyn Notify) -> Result<Tried> {
        let cx = ReviewContext::new(self.subject, Options::default(), notify)?;
        let agent = cx
            .roles
            .adversaries
            .iter()
            .find(|agent| agent.assurance() == Assurance::Adversarial);
        let agent = agent.ok_or_else(|| {
            Error::usage("there is no agent to ask")
                .hint("name one with `git redteam init --reviewer NAME`, or write [test] yourself, as docs/tests.md shows")
        })?;
        if let Err(why) = self.sandbox.mechanism() {
            return Err(Error::usage(format!("the tests cannot run: {why}")));
        }
        if let Some(shortcoming) = self.sandbox.shortcoming() {
            notify.warn(&shortcoming);
        }
        notify.note(&format!("The log is {}", self.sandbox.log().display()));
        let found = self.search(&cx, agent);
        cx.record_spend(self.subject)?;
        let tried = found?;
        let old = text_of(&self.test)?;
        if self.test.has_tests() && self.detected.is_none() && old != text_of(&tried.test)? {
            notify.show(&format!("\nIt takes the place of this:\n\n{old}\n"));
        }
        self.ask_about_dependencies(&tried.test, notify)?;
        Ok(tried)
    }

    /// The change has no say in what runs with the network.
    fn published(&self) -> Commits {
        let own = self.sandbox.commits;
        own.published.map_or(own, |commit| Commits {
            head: commit,
            published: Some(commit),
            setup: Some(commit),
        })
    }

    fn search(&self, cx: &ReviewContext<'_>, agent: &Agent) -> Result<Tried> {
        let notify = cx.notify;
        let mut search = Search::default();
        let mut why = String::new();
        // The agent is told what each run prints.
        let mut like = self.sandbox.with(&self.test, self.published())?;
        like.denied = cx.dispatcher.denied.clone();
        like.is_a_models = true;
        // Only a better recipe may take the place of the user's own.
        if self.test.has_tests() && self.detected.is_none() {
            let tried = Tried::of(&like, &self.test, self.published(), false, notify)?;
            notify.note(&format!("As they are set now: {}", outcome_of(&tried)));
            search.allowed = self.test.setups();
            search.least = merit(&tried);
            search.take(tried)?;
        }
        for number in 1..=TRIES {
            let report = match self.propose(cx, agent, &like, &search, number) {
                Err(error) if search.best.is_some() && error.kind != Kind::Interrupted => {
                    notify.warn(&error.message);
                    break;
                }
                report => report?,
            };
            let summary = clip_line(&mask(&report.summary), 1000);
            if report.recipe.trim().is_empty() {
                why = format!("{} says: {summary}", agent.name);
                break;
            }
            let test = match read_recipe(&report.recipe) {
                Ok(test) => test,
                Err(error) => {
                    why = format!("the last cannot be read: {}", error.message);
                    let hint = error.hint.unwrap_or_default();
                    search.told.push(format!(
                        "{}\n\n# It cannot be read: {}; {hint}",
                        report.recipe, error.message
                    ));
                    continue;
                }
            };
            let text = text_of(&test)?;
            // The agent stands by it.
            if search.last == text {
                break;
            }
            notify.show(&format!(
                "\n{} proposes this: {summary}\n\n{text}\n",
                agent.name
            ));
            if !self.is_allowed(&test, &mut search, notify)? {
                why = "you declined the last".into();
                break;
            }

            let tried = Tried::of(&like, &test, self.published(), false, notify)?;
            let outcome = outcome_of(&tried);
            notify.note(&format!("Try {number} of {TRIES}: {outcome}"));
            why = format!("of the last, {outcome}");
            let is_whole = is_whole(&tried);
            search.take(tried)?;
            if is_whole {
                break;
            }
        }
        if let Some(best) = &search.best
            && let kept = text_of(&best.test)?
            && kept != search.last
        {
            notify.show(&format!(
                "\nThis earlier recipe passes more, and is kept:\n\n{kept}\n"
            ));
        }
        search.best.ok_or_else(|| {
            Error::usage(format!(
                "nothing was saved, since no recipe was good enough: {why}"
            ))
            .hint(format!(
                "write [test] in {} yourself, as docs/tests.md shows. The whole log is {}",
                policy::FILE,
                self.sandbox.log().display()
            ))
        })
    }

    fn propose(
        &self,
        cx: &ReviewContext<'_>,
        agent: &Agent,
        like: &Sandbox,
        search: &Search,
        number: usize,
    ) -> Result<RecipeReport> {
        let commits = self.published();
        let tree = self.subject.gate.repo().commit(commits.head)?.tree;
        let sandbox = like.with(&search.installed, commits)?;
        let room = agent
            .max_input_bytes()
            .saturating_sub(TEMPLATE.len() + TICKET_ROOM + runner::ROOM);
        let fitted = |text: &String| clip_middle(&mask(text), room / (2 * TRIES + 2)).into_owned();
        let guess = self
            .detected
            .is_some()
            .then(|| text_of(&self.test))
            .transpose()?;
        let values = context! {
            guess => guess.as_ref().map(fitted),
            tries => Vec::from_iter(search.told.iter().map(fitted)),
            left => TRIES - number,
            is_installed => search.installed.has_a_setup(),
            has_ports => self.sandbox.shortcoming().is_none(),
        };
        let task = Task {
            agent,
            part: Part::Recipe,
            tree,
            brief: render(TEMPLATE, values),
            runs: Some(Runs {
                sandbox: Arc::new(sandbox.into()),
                before: tree,
                base: tree,
                hides_history: false,
            }),
            rubric: &[],
            advisory: false,
            doing: Doing::Work("working out how the tests are run".into()),
        };
        Ok(cx.dispatcher.ask::<RecipeReport>(task)?.report)
    }

    /// A model wrote the setup, and it gets the network. So a person must agree, to it and to its variables.
    fn is_allowed(
        &self,
        test: &TestPolicy,
        search: &mut Search,
        notify: &dyn Notify,
    ) -> Result<bool> {
        let setups = test.setups();
        if setups.iter().all(|step| search.allowed.contains(step)) {
            return Ok(true);
        }
        match notify.ask("Run it? Its setup gets the network, in the sandbox.") {
            Some(false) => return Ok(false),
            None if !self.judgement.in_force.policy.gate.unattended => {
                let message = "the recipe above was not run: its setup gets the network, and there is no terminal to ask at";
                let hint = format!(
                    "run `git redteam test --ask` at a terminal, or read the recipe and put it in {}",
                    policy::FILE
                );
                return Err(Error::escalated(Reason::Tests, message).hint(hint));
            }
            Some(true) | None => search.allowed.extend(setups),
        }
        Ok(true)
    }
}

impl Search {
    fn take(&mut self, tried: Tried) -> Result<()> {
        self.last = text_of(&tried.test)?;
        self.told
            .push(format!("{}\n{}", self.last, account_of(&tried)));
        if tried.sandbox.is_ready() {
            // The agent's own commands try services out, so they get none.
            self.installed = tried.test.clone();
            self.installed.start = None;
            for suite in self.installed.suites.values_mut() {
                suite.start = None;
            }
        }
        if tried.lack().is_none() && merit(&tried) >= self.least {
            self.least = merit(&tried);
            self.best = Some(tried);
        }
        Ok(())
    }
}

/// The tests that pass, and then the suites.
fn merit(tried: &Tried) -> (usize, usize) {
    let suites = tried.suites();
    let green = suites.iter().filter(|suite| suite.exit_code == 0).count();
    (suites.iter().map(|suite| suite.passed).sum(), green)
}

fn read_recipe(text: &str) -> Result<TestPolicy> {
    let test = config::committed_alone(text.as_bytes())?.test;
    if !test.has_tests() {
        return Err(Error::usage("it has no command")
            .hint("write one under [test], or under [test.suites.NAME]"));
    }
    Ok(test)
}

fn text_of(test: &TestPolicy) -> Result<String> {
    Ok(config_file::text_of("test", table_of(test)?))
}

/// Whether another try could do no better.
fn is_whole(tried: &Tried) -> bool {
    let is_green = |results: Results| {
        results.is_green() && !results.cases.is_empty() && results.wholly_skipped().is_empty()
    };
    tried.lack().is_none() && tried.results().is_ok_and(is_green)
}

/// In a clause.
fn outcome_of(tried: &Tried) -> String {
    let results = match tried.results() {
        Ok(results) => results,
        Err(why) => return clip_line(&mask(&why.to_string()), 400),
    };
    let counts = format!(
        "{} passed and {} failed",
        count(results.count(Outcome::Passed), "test"),
        results.failures.len()
    );
    match tried.lack() {
        Some(lack) => format!("{counts}, but {lack}"),
        None => counts,
    }
}

/// What the agent is told of a try.
fn account_of(tried: &Tried) -> String {
    let mut text = format!("# In all: {}\n", outcome_of(tried));
    for (suite, run) in &tried.runs {
        text += &format!(
            "\n# {}\n{}\n",
            suite.as_deref().unwrap_or("[test]"),
            account_of_a_suite(run)
        );
    }
    text
}

fn account_of_a_suite(run: &Run) -> String {
    let results = match run {
        Ok(results) => results,
        Err(why) => return format!("It gave no result: {why}"),
    };
    let mut text = format!(
        "{} passed, {} failed and {} skipped. The command {}\n",
        results.count(Outcome::Passed),
        results.failures.len(),
        results.count(Outcome::Skipped),
        results.exit
    );
    if results.cases.is_empty() {
        text += "It names no test, so only its exit code is known.\n";
    }
    if let Some(skipped) = cause::of_skips(results) {
        text += &format!("Note that {skipped}.\n");
    }
    let by_reason = results
        .failures
        .iter()
        .into_group_map_by(|failure| cause::likeness(cause::reason(&failure.message)));
    let commonest = by_reason
        .into_values()
        .sorted_by_key(|alike| (Reverse(alike.len()), &alike[0].id));
    for alike in commonest.take(4) {
        let first = alike[0];
        text += &format!(
            "\n{} failed like {}:\n{}\n",
            alike.len(),
            clip(&first.id, 200),
            clip_middle(&first.message, 1500)
        );
    }
    text
}
