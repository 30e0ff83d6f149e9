//! Failures that are tests of the project's own suite.

use std::collections::{BTreeSet, HashMap};

use super::{FailureSource, dirty, some};
use crate::base::{Error, Result, count};
use crate::fix::{Draft, FixSession};
use crate::rules::compare::names::Index;
use crate::rules::compare::{Comparison, Failure, Fate};
use crate::trial::trees::with_tests_of;
use crate::trial::{Probe, Trees};

pub struct ListedTests<'f> {
    suite: Probe,
    failures: &'f [Failure],
    /// What each said on the baseline; a pasted list has only names.
    messages: HashMap<String, String>,
    open: BTreeSet<&'f str>,
    open_in_draft: BTreeSet<&'f str>,
}

fn passes(fate: Option<Fate>) -> bool {
    matches!(
        fate,
        Some(Fate::Mended | Fate::Unchanged | Fate::New | Fate::Hollow)
    )
}

/// Each of `failures` whose fate is not as wanted, with what it is instead.
fn unless<'f>(
    is_wanted: fn(Option<Fate>) -> bool,
    failures: impl Iterator<Item = &'f Failure>,
    comparison: &Comparison,
) -> Vec<String> {
    let unwanted = |failure: &Failure| {
        let what = match comparison.fate_of(&failure.id) {
            fate if is_wanted(fate) => return None,
            fate if passes(fate) => "passes",
            Some(Fate::Flaky) => "is flaky",
            Some(Fate::Skipped) => "is skipped",
            Some(Fate::Gone) | None => "is not in the report",
            Some(_) => "fails",
        };
        Some(format!("{} {what}", failure.id))
    };
    failures.filter_map(unwanted).collect()
}

impl<'f> ListedTests<'f> {
    /// Every listed test must fail on the untouched commit, twice.
    pub fn baseline(session: &FixSession<'_>, failures: &'f [Failure]) -> Result<Self> {
        let suite = session.suite.clone().ok_or_else(|| {
            Error::usage("the policy does not say how to run the tests, so no fix of one could be proven")
                .hint("`git redteam test --save` works that out, or set test.command and test.junit yourself")
        })?;
        let trials = session.trials()?;
        let sandbox = &trials.sandbox;
        let tree = session.tree()?;
        sandbox.set_up(tree, session.cx.notify)?;
        let _working = session
            .cx
            .notify
            .working("running the tests for a baseline");
        let comparison = trials.compare(&suite, Trees::of(None, tree), &[Fate::Broken])?;
        let said = comparison
            .after()
            .map_or_else(|why| why.to_string(), |results| results.exit.to_string());
        let advice = sandbox.advice(&said)?;
        let results = comparison.after().map_err(|why| dirty(why).hint(&advice))?;
        if results.cases.is_empty() {
            let why = format!("the test command names no test, and {}", results.exit);
            return Err(dirty(why).hint(format!(
                "set test.junit to the report that it writes, or {advice}"
            )));
        }
        // Under a setup that the commit has outgrown, a failure has no result.
        let stale = unless(
            |fate| matches!(fate, Some(Fate::Broken | Fate::NoResult)),
            failures.iter(),
            &comparison,
        );
        if !stale.is_empty() {
            let usual = match failures
                .iter()
                .any(|failure| comparison.fate_of(&failure.id) == Some(Fate::Flaky))
            {
                true => "a flaky test can prove no fix; take it off the list",
                false => {
                    "the commit is what is tested: commit your work, run the tests again, and pass their new report"
                }
            };
            let hint = sandbox
                .unseen_dependencies()?
                .unwrap_or_else(|| usual.into());
            return Err(
                dirty(format_args!("at {:.7}, {}", session.head(), some(&stale))).hint(hint),
            );
        }
        let by_id = Index::of(results.failures.iter().map(|failure| failure.id.as_str()));
        let message_of = |listed: &Failure| {
            let at = *by_id.find(&listed.id).first()?;
            Some((listed.id.clone(), results.failures[at].message.clone()))
        };
        let messages = failures.iter().filter_map(message_of).collect();
        let open = failures
            .iter()
            .map(|failure| failure.class.as_str())
            .collect();
        Ok(Self {
            suite,
            failures,
            messages,
            open,
            open_in_draft: BTreeSet::new(),
        })
    }
}

impl FailureSource for ListedTests<'_> {
    fn show(&self, failure: &Failure) -> String {
        format!(
            "test: {}\n{}",
            failure.id,
            self.messages.get(&failure.id).unwrap_or(&failure.message)
        )
    }

    fn open(&self) -> BTreeSet<&str> {
        self.open.clone()
    }

    fn measure(
        &mut self,
        session: &FixSession<'_>,
        class: &str,
        draft: &mut Draft,
    ) -> Result<Option<usize>> {
        let members = || {
            self.failures
                .iter()
                .filter(|failure| failure.class == class)
        };
        let comparison = session.compare_tests(&self.suite, draft.base, draft.tree)?;
        if let Err(why) = comparison.after() {
            draft.discard(why.to_string());
            return Ok(None);
        }
        let harmed = comparison
            .cases
            .iter()
            .filter(|case| case.is_harmed())
            .count();
        let left = unless(passes, members(), &comparison);
        if !left.is_empty() {
            draft.discard(format!("the class is not closed: {}", some(&left)));
            return Ok(Some(harmed));
        }

        // They must pass as they are written, and not by luck.
        let working = session.cx.notify.working("running the tests again");
        let trials = session.trials()?;
        let unbent = with_tests_of(trials.repo(), draft.tree, draft.base)?;
        let how = if unbent == draft.tree {
            "when run again"
        } else {
            "with the test files as they were"
        };
        let again = trials.compare(&self.suite, Trees::of(draft.base, unbent), &[Fate::Mended])?;
        drop(working);
        let mut left = unless(passes, members(), &again);
        // Those of a file that did not load before.
        left.extend(
            again
                .new_cases()
                .filter(|case| case.fate == Fate::Broken)
                .map(|case| format!("{} fails", case.id)),
        );
        match again.after() {
            Err(why) => draft.discard(format!("{how}, {why}")),
            Ok(_) if !left.is_empty() => draft.discard(format!("{how}, {}", some(&left))),
            Ok(_) => draft.attempt.evidence.push(format!(
                "{} passed, and did so {how}",
                count(members().count(), "failing test")
            )),
        }
        let failing = self.failures.iter().filter(|own| {
            ![&comparison, &again]
                .iter()
                .all(|run| passes(run.fate_of(&own.id)))
        });
        self.open_in_draft = failing.map(|failure| failure.class.as_str()).collect();
        session
            .judge_by_tests(std::slice::from_mut(draft))
            .map(Some)
    }

    fn advance(&mut self) {
        self.open = std::mem::take(&mut self.open_in_draft);
    }
}
