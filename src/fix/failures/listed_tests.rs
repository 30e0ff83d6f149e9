//! Failures that are tests of the project's own suite.

use std::collections::{BTreeSet, HashMap};

use super::{FailureSource, dirty, some};
use crate::base::{Error, Result, TreeId, count};
use crate::fix::{Draft, FixSession};
use crate::git::Edit;
use crate::rules::History;
use crate::trial::reports::Failure;
use crate::trial::reports::junit::Outcome;
use crate::trial::{Results, Suite};

pub struct ListedTests<'f> {
    failures: &'f [Failure],
    /// What each said on the baseline; a pasted list has only names.
    messages: HashMap<String, String>,
    open: BTreeSet<&'f str>,
    open_in_draft: BTreeSet<&'f str>,
}

fn suite<'w>(session: &'w FixSession<'_>) -> Result<&'w Suite> {
    session.suite.as_deref().ok_or_else(|| {
        Error::usage("the policy does not say how to run the tests, so no fix of one could be proven")
            .hint("`git redteam test --save` works that out, or set test.command and test.junit yourself")
    })
}

/// Each of `failures` whose outcome is not `wanted`, with what it is instead.
fn other_than<'f>(wanted: Outcome, failures: impl Iterator<Item = &'f Failure>, results: &Results) -> Vec<String> {
    let unwanted = |failure: &Failure| {
        let what = match results.outcome(&failure.id) {
            Some(outcome) if outcome == wanted => return None,
            Some(Outcome::Passed) => "passes",
            Some(Outcome::Failed) => "fails",
            Some(Outcome::Skipped) => "is skipped",
            None => "is not in the report",
        };
        Some(format!("{} {what}", failure.id))
    };
    failures.filter_map(unwanted).collect()
}

impl<'f> ListedTests<'f> {
    /// Every listed test must fail on the untouched commit, twice.
    pub fn baseline(session: &FixSession<'_>, failures: &'f [Failure]) -> Result<Self> {
        let suite = suite(session)?;
        let sandbox = session.sandbox()?;
        let tree = session.tree()?;
        sandbox.set_up(tree, session.cx.notify)?;
        let _working = session.cx.notify.working("running the tests for a baseline");
        let run = suite.run(sandbox, tree)?;
        let advice = sandbox.advice()?;
        let unusable = |why| dirty(why).hint(&advice);
        let results = run.map_err(unusable)?;
        if results.is_empty() {
            let why = format!("the test command names no test, and {}", results.ending);
            return Err(dirty(why).hint(format!("set test.junit to the report that it writes, or {advice}")));
        }
        let stale = other_than(Outcome::Failed, failures.iter(), &results);
        if !stale.is_empty() {
            return Err(dirty(format_args!("at {:.7}, {}", session.head(), some(&stale))).hint(
                sandbox.unseen_dependencies()?.unwrap_or_else(|| {
                    "the commit is what is tested: commit your work, run the tests again, and pass their new report"
                        .into()
                }),
            ));
        }
        let again = suite.rerun(sandbox, tree)?.map_err(unusable)?;
        let flaky = other_than(Outcome::Failed, failures.iter(), &again);
        if !flaky.is_empty() {
            return Err(dirty(format_args!("when run again, {}", some(&flaky)))
                .hint("a flaky test can prove no fix; take it off the list"));
        }
        let messages = results.failures().iter().map(|failure| (failure.id.clone(), failure.message.clone())).collect();
        let open = failures.iter().map(|failure| failure.class.as_str()).collect();
        Ok(Self { failures, messages, open, open_in_draft: BTreeSet::new() })
    }
}

/// `after`, with each test file that it changed or deleted put back.
fn with_old_tests(session: &FixSession<'_>, before: TreeId, after: TreeId) -> Result<TreeId> {
    let gate = &session.subject.gate;
    let mut edits = Vec::new();
    for delta in gate.history.changed(before, after)?.iter().filter(|delta| delta.path.is_test()) {
        if let Some(old) = delta.old {
            edits.push(Edit { path: delta.path.clone(), new: Some((old.mode, gate.repo().blob(old.id)?)) });
        }
    }
    gate.repo().edited(after, &edits)
}

impl FailureSource for ListedTests<'_> {
    fn show(&self, failure: &Failure) -> String {
        format!("test: {}\n{}", failure.id, self.messages.get(&failure.id).unwrap_or(&failure.message))
    }

    fn open(&self) -> BTreeSet<&str> {
        self.open.clone()
    }

    fn measure(&mut self, session: &FixSession<'_>, class: &str, draft: &mut Draft) -> Result<Option<usize>> {
        let suite = suite(session)?;
        let sandbox = session.sandbox()?;
        let before = session.tree()?;
        let members = || self.failures.iter().filter(|failure| failure.class == class);
        let working = session.cx.notify.working("running the tests");
        let (old, new) = match (suite.run(sandbox, before)?, suite.run(sandbox, draft.tree)?) {
            (Ok(old), Ok(new)) => (old, new),
            (Err(why), _) | (_, Err(why)) => {
                draft.discard(why);
                return Ok(None);
            }
        };
        drop(working);
        let left = other_than(Outcome::Passed, members(), &new);
        if left.is_empty() {
            session.run_suite(draft)?;
        } else {
            draft.discard(format!("the class is not closed: {}", some(&left)));
        }
        if !draft.stands() {
            return Ok(Some(old.harmed_in(&new).len()));
        }

        // One more run tells apart both a lucky pass and a test that was bent to fit.
        let _working = session.cx.notify.working("running the tests again");
        let strict = with_old_tests(session, before, draft.tree)?;
        let how = if strict == draft.tree { "when run again" } else { "with the test files as they were" };
        match suite.rerun(sandbox, strict)? {
            Err(why) => draft.discard(format!("{how}, {why}")),
            Ok(again) => {
                let left = other_than(Outcome::Passed, members(), &again);
                if left.is_empty() {
                    let tests = count(members().count(), "failing test");
                    draft.attempt.proof.insert(0, format!("{tests} passed, and did so {how}"));
                } else {
                    draft.discard(format!("{how}, {}", some(&left)));
                }
                let passes = |id: &str| [&new, &again].iter().all(|run| run.outcome(id) == Some(Outcome::Passed));
                let failing = self.failures.iter().filter(|failure| !passes(&failure.id));
                self.open_in_draft = failing.map(|failure| failure.class.as_str()).collect();
            }
        }
        Ok(Some(0))
    }

    fn advance(&mut self) {
        self.open = std::mem::take(&mut self.open_in_draft);
    }
}
