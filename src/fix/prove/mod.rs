//! The project's own tests, as the judge of a fix.

mod baseline;
mod changed_tests;
mod wording;

use std::collections::BTreeSet;

use super::{Draft, FixSession};
use crate::base::{Result, TreeId};
use crate::rules::compare::names::short_name;
use crate::rules::compare::{COMMAND, Case, Comparison, Fate, TestEdit};
use crate::trial::trees::{FileEdit, edits, with_tests_of};
use crate::trial::{Probe, Trees};

/// What the tests make of a draft, where it has changed some of them.
enum AsTheyWere {
    /// It changes none that was there.
    Untouched,
    Pass,
    /// Only tests that the story wrote or edited needed the change.
    OwnCorrected,
    /// These published tests do not pass with the fix.
    Fail(Vec<String>),
}

impl FixSession<'_> {
    /// What the draft does to the tests. Where the defect keeps them from running, it is held against the story's base.
    pub(super) fn compare_tests(&self, suite: &Probe, draft: &Draft) -> Result<Comparison> {
        let _working = self.cx.notify.working("running the tests");
        let trials = self.trials()?;
        let control = Some(with_tests_of(trials.repo(), draft.base, draft.tree)?)
            .filter(|tree| *tree != draft.tree);
        let trees = Trees {
            before: Some(self.last_tree_that_ran(suite)?),
            after: draft.tree,
            control,
        };
        trials.compare(suite, trees, &[Fate::Broken, Fate::Gone, Fate::Hollow])
    }

    fn last_tree_that_ran(&self, suite: &Probe) -> Result<TreeId> {
        let head = self.tree()?;
        Ok(if self.trials()?.run(suite, head)?.is_ok() {
            head
        } else {
            self.base.unwrap_or(head)
        })
    }

    /// Discards the draft if it harms a test, and leaves it to the owner if it needs a published one changed.
    /// Returns how many tests it harms.
    pub(super) fn judge_by_tests(&self, draft: &mut Draft) -> Result<usize> {
        let Some(suite) = self.suite.as_ref().filter(|_| draft.stands()) else {
            return Ok(0);
        };
        let repo = self.subject.gate.repo();
        let comparison = self.compare_tests(suite, draft)?;
        let before = self.last_tree_that_ran(suite)?;
        // Empty, unless the draft is held against the story's base.
        let by_the_story = edits(repo, before, draft.base)?;
        let harmed = self.harmed(suite, before, draft, &comparison, &by_the_story)?;
        let is_the_storys = |case: &&Case| {
            by_the_story
                .iter()
                .any(|file| file.new.contains(short_name(&case.id)))
        };
        let new = Vec::from_iter(comparison.new_cases().filter(|case| !is_the_storys(case)));
        if let Some(why) = wording::objection(&comparison, &harmed, &new) {
            draft.discard(why);
            return Ok(harmed.len());
        }

        let control = with_tests_of(repo, draft.base, draft.tree)?;
        let test_edits = edits(repo, draft.base, control)?;
        let changes_a_test = test_edits.iter().any(|file| file.delta.old.is_some());
        // A new file can mend a test too, if it holds what the test expects.
        let as_they_were =
            match changes_a_test || (comparison.has(Fate::Mended) && !test_edits.is_empty()) {
                true => self.as_they_were(suite, before, draft, &comparison)?,
                false => AsTheyWere::Untouched,
            };
        if let AsTheyWere::Fail(tests) = &as_they_were {
            draft.leave_to_the_owner(wording::needs_published_tests_changed(
                tests,
                &draft.attempt.summary,
            ));
            return Ok(0);
        }

        let changed = changed_tests::of(&test_edits, &comparison);
        let mut outcome = wording::passed(&comparison, &as_they_were, &changed);
        if control == draft.tree {
            outcome += "; only tests changed";
        } else if comparison.cases.is_empty() && control != draft.base {
            let without = self
                .trials()?
                .compare(suite, Trees::of(control, draft.tree), &[Fate::New])?
                .command;
            if without == Fate::Unchanged && test_edits.iter().any(|file| file.delta.old.is_none())
            {
                draft.discard("the new tests pass without the fix too".into());
                return Ok(0);
            }
            outcome += wording::without_the_fix(without);
        }
        draft.attempt.evidence.push(outcome);
        draft
            .attempt
            .evidence
            .extend(wording::named_tests(&comparison, &changed));
        Ok(0)
    }

    /// Not a test that the story itself took out or skips. Nor one whose name changed with its parameters, where it
    /// fails with the old ones: that is a correction, and is judged like any other.
    fn harmed<'c>(
        &self,
        suite: &Probe,
        before: TreeId,
        draft: &Draft,
        comparison: &'c Comparison,
        by_the_story: &[FileEdit],
    ) -> Result<Vec<&'c Case>> {
        let mut harmed = Vec::from_iter(comparison.cases.iter().filter(|case| case.is_harmed()));
        harmed.retain(|case| {
            let edit = by_the_story.iter().map(|file| file.edit_of(&case.id)).max();
            !matches!(
                (case.fate, edit),
                (Fate::Gone, Some(TestEdit::TakenOut))
                    | (Fate::Skipped, Some(TestEdit::Touched | TestEdit::TakenOut))
            )
        });
        if harmed.iter().any(|case| comparison.is_replaced(case)) {
            let _working = self
                .cx
                .notify
                .working("running the tests that the fix replaces");
            let unchanged = self.with_tests_from(draft.base, before, suite, draft)?;
            let fails = |case: &Case| {
                matches!(
                    unchanged.fate_of(&case.id),
                    Some(Fate::Broken | Fate::AlreadyFailing)
                )
            };
            harmed.retain(|case| !(comparison.is_replaced(case) && fails(case)));
        }
        Ok(harmed)
    }

    /// Compares `before` with the draft's source under the tests of another tree.
    fn with_tests_from(
        &self,
        tests: TreeId,
        before: TreeId,
        suite: &Probe,
        draft: &Draft,
    ) -> Result<Comparison> {
        let trials = self.trials()?;
        trials.compare(
            suite,
            Trees::of(before, with_tests_of(trials.repo(), draft.tree, tests)?),
            &[Fate::Broken],
        )
    }

    /// Runs the fix with the tests as they were before it. Where some then fail, it runs them as they were published.
    fn as_they_were(
        &self,
        suite: &Probe,
        before: TreeId,
        draft: &Draft,
        with_its_own: &Comparison,
    ) -> Result<AsTheyWere> {
        let _working = self.cx.notify.working("running the tests as they were");
        let unchanged = self.with_tests_from(draft.base, before, suite, draft)?;
        let needy = &failing(&unchanged) - &failing(with_its_own);
        let needy = &needy - &with_its_own.ids_with(Fate::Flaky);
        if needy.is_empty() {
            return Ok(AsTheyWere::Pass);
        }
        let Some(base) = self.base else {
            return Ok(AsTheyWere::OwnCorrected);
        };
        let published = self.with_tests_from(base, base, suite, draft)?;
        let mut tests = &failing(&published) & &needy;
        if tests.len() > 1 {
            tests.remove(COMMAND);
        }
        Ok(match tests.is_empty() {
            true => AsTheyWere::OwnCorrected,
            false => AsTheyWere::Fail(tests.into_iter().map(str::to_owned).collect()),
        })
    }
}

/// What fails every time, or is left without the result that it had.
fn failing(comparison: &Comparison) -> BTreeSet<&str> {
    let mut ids = &comparison.ids_with(Fate::Broken) | &comparison.ids_with(Fate::AlreadyFailing);
    if comparison.has_lost_its_result() {
        ids.extend(comparison.ids_with(Fate::NoResult));
    }
    ids
}
