//! Failures that are inputs on which a target and its oracle disagree.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;

use super::{FailureSource, dirty, some};
use crate::base::{Error, RepoPath, Result, count, decode_exactly, one_line};
use crate::fix::{Draft, FixSession};
use crate::rules::compare::{Failure, Fate, Results};
use crate::trial::{Input, Probe, Trees, Word, word_of};

/// One of the target's inputs.
struct Example {
    /// For a case of the holdout, its place.
    name: String,
    class: Option<String>,
    text: String,
    held_out: bool,
}

pub struct Oracle {
    target: Probe,
    examples: Vec<Example>,
    /// The oracle is asked once, on the untouched commit, so no fix can change its mind.
    right: Vec<String>,
    /// What the target says where it is wrong, by the example's place.
    wrong: HashMap<usize, String>,
    wrong_in_draft: HashMap<usize, String>,
}

impl Oracle {
    /// Every listed case must disagree, and no case of the holdout may, unless it is of a listed class.
    pub fn baseline(session: &mut FixSession<'_>, failures: &[Failure]) -> Result<Self> {
        let policy = session.in_force.policy.oracle.clone();
        let tree = session.tree()?;
        let (Some(target), Some(oracle)) = (policy.target, policy.oracle) else {
            return Err(Error::usage("these failures are cases for an oracle, and the policy names none")
                .hint("set oracle.target and oracle.oracle in the trunk's .redteam.toml, or in this clone's config"));
        };
        let mut examples = failures
            .iter()
            .map(Example::listed)
            .collect::<Result<Vec<_>>>()?;
        let repo = session.subject.gate.repo().clone();
        if let Some(path) = &policy.holdout {
            let missing =
                || dirty(format_args!("the holdout {path} is not in the commit")).hint("commit it");
            examples.extend(holdout(path, &repo.file(tree, path)?.ok_or_else(missing)?)?);
        }
        for path in paths_in(&oracle).filter(|path| paths_in(&target).all(|own| own != *path)) {
            session
                .also_frozen
                .extend(repo.entry(tree, &path).ok().flatten().map(|_| path));
        }
        session.also_frozen.extend(policy.holdout.clone());
        session.hidden = policy.holdout;

        let _working = session
            .cx
            .notify
            .working("running the target and the oracle for a baseline");
        let trials = session.trials()?;
        let unusable =
            |why: String| dirty(why).hint("each command reads a case on stdin and prints one word");
        let answers = trials.sandbox.run_on_each(
            tree,
            &oracle,
            examples.iter().map(|own| own.text.as_str()),
        )?;
        let answers =
            answers.map_err(|why| unusable(format!("the oracle could not run: {why}")))?;
        let mut inputs = Vec::new();
        for (ran, example) in answers.iter().zip(&examples) {
            match word_of(ran) {
                Word::One(right) => inputs.push(Input {
                    text: example.text.clone(),
                    right,
                }),
                other => return Err(unusable(format!("on {}, the oracle {other}", example.name))),
            }
        }
        let right = inputs.iter().map(|input| input.right.clone()).collect();
        let target = Probe::Target {
            command: target,
            inputs,
        };
        let said = trials
            .run(&target, tree)?
            .map_err(|why| unusable(format!("the target could not run: {why}")))?;
        if let Some(suite) = &session.suite {
            trials.run(suite, tree)?.map_err(dirty)?;
        }
        let this = Self {
            target,
            examples,
            right,
            wrong: wrong_in(&said),
            wrong_in_draft: HashMap::new(),
        };

        let stale = this.names(|at, example| !example.held_out && !this.wrong.contains_key(&at));
        if !stale.is_empty() {
            return Err(dirty(format_args!("target and oracle agree already on {}", some(&stale)))
                .hint("the commit is what is tested: commit your work, and list the cases that fail on it"));
        }
        let classes: BTreeSet<&str> = failures
            .iter()
            .map(|failure| failure.class.as_str())
            .collect();
        let is_listed = |example: &Example| {
            example
                .class
                .as_deref()
                .is_some_and(|class| classes.contains(class))
        };
        let stray = this.names(|at, example| !is_listed(example) && this.wrong.contains_key(&at));
        if !stray.is_empty() {
            return Err(dirty(format_args!("target and oracle disagree on {}", some(&stray)))
                .hint("move such a case to the failures, or give it the `class` of the failures that it stands for"));
        }
        Ok(this)
    }

    fn names(&self, pick: impl Fn(usize, &Example) -> bool) -> Vec<String> {
        let picked = self
            .examples
            .iter()
            .enumerate()
            .filter(|(at, example)| pick(*at, example));
        picked.map(|(_, example)| example.name.clone()).collect()
    }
}

impl Example {
    fn listed(failure: &Failure) -> Result<Self> {
        let case = failure.case.as_ref().ok_or_else(|| {
            Error::usage(format!(
                "{} has no `text`, though other failures have",
                one_line(&failure.id)
            ))
            .hint("fix tests and an oracle's cases from separate files")
        })?;
        let class = Some(failure.class.clone());
        Ok(Self {
            name: failure.id.clone(),
            class,
            text: case.text.clone(),
            held_out: false,
        })
    }
}

fn wrong_in(results: &Results) -> HashMap<usize, String> {
    results
        .failures
        .iter()
        .filter_map(|failure| Some((failure.id.parse().ok()?, failure.message.clone())))
        .collect()
}

/// The words of a command line, as the files that they may name.
fn paths_in(line: &str) -> impl Iterator<Item = RepoPath> {
    let words = line.split(|c: char| c.is_whitespace() || "\"'=<;|&".contains(c));
    words
        .map(|word| word.trim_start_matches("./"))
        .filter(|word| !word.is_empty())
        .map(RepoPath::new)
}

fn holdout(path: &RepoPath, bytes: &[u8]) -> Result<Vec<Example>> {
    #[derive(Deserialize)]
    struct Line {
        text: String,
        class: Option<String>,
    }
    let example = |(n, line): (usize, &str)| {
        let name = format!("{path}:{}", n + 1);
        let Line { text, class } = serde_json::from_str(line).map_err(|error| {
            dirty(format_args!("{name} is not a case: {error}"))
                .hint("each line is a JSON object with a `text`")
        })?;
        Ok(Example {
            name,
            class: class.map(|class| one_line(&class)),
            text,
            held_out: true,
        })
    };
    let text = decode_exactly(&path.to_string(), bytes)?;
    text.lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
        .map(example)
        .collect()
}

impl FailureSource for Oracle {
    fn oracle_target(&self) -> Option<String> {
        Some(one_line(&self.target.command()))
    }

    fn show(&self, failure: &Failure) -> String {
        let at = self
            .examples
            .iter()
            .position(|example| example.name == failure.id)
            .unwrap_or_default();
        let right = &self.right[at];
        let said = self.wrong.get(&at).unwrap_or(right);
        let input = serde_json::Value::from(self.examples[at].text.as_str());
        format!(
            "case: {}\noracle: {right}\ntarget: {said}\ninput, as JSON: {input}",
            failure.id
        )
    }

    fn open(&self) -> BTreeSet<&str> {
        self.wrong
            .keys()
            .filter_map(|&at| self.examples[at].class.as_deref())
            .collect()
    }

    fn measure(
        &mut self,
        session: &FixSession<'_>,
        class: &str,
        draft: &mut Draft,
    ) -> Result<Option<usize>> {
        let working = session.cx.notify.working("running the target");
        let comparison = session.trials()?.compare(
            &self.target,
            Trees::of(draft.base, draft.tree),
            &[Fate::Broken],
        )?;
        drop(working);
        // The next fixer reads the reason, and the target's own complaint may quote the holdout.
        let Ok(said) = comparison.after() else {
            draft.discard("the target did not run to its end on every case".into());
            return Ok(None);
        };
        let wrong = wrong_in(said);
        let harmed = comparison.cases.iter().filter(|case| case.is_harmed());
        let harmed: BTreeSet<usize> = harmed.filter_map(|case| case.id.parse().ok()).collect();
        let is_at_fault = |at, example: &Example| {
            harmed.contains(&at)
                || (example.class.as_deref() == Some(class) && wrong.contains_key(&at))
        };
        let mut faults = self.names(|at, example| !example.held_out && is_at_fault(at, example));
        let unseen = self
            .names(|at, example| example.held_out && is_at_fault(at, example))
            .len();
        if unseen > 0 {
            faults.insert(0, format!("{} of the holdout", count(unseen, "case")));
        }
        if faults.is_empty() {
            let agreed = |held_out| {
                self.names(|at, own| own.held_out == held_out && !wrong.contains_key(&at))
                    .len()
            };
            let cases = count(agreed(false), "listed case");
            let held = agreed(true);
            draft.attempt.evidence.push(format!(
                "target and oracle agree on {cases}, and on {held} of the holdout"
            ));
            session.judge_by_tests(std::slice::from_mut(draft))?;
        } else {
            draft.discard(format!("target and oracle disagree on {}", some(&faults)));
        }
        self.wrong_in_draft = wrong;
        Ok(Some(harmed.len()))
    }

    fn advance(&mut self) {
        self.wrong = std::mem::take(&mut self.wrong_in_draft);
    }
}
