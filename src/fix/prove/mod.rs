//! The project's own tests, as the judge of a fix.

mod baseline;
pub mod changed_tests;
mod wording;

use std::collections::BTreeSet;

use itertools::Itertools;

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
    /// What the change from `base` to `tree` does to the tests.
    pub(super) fn compare_tests(
        &self,
        suite: &Probe,
        base: TreeId,
        tree: TreeId,
    ) -> Result<Comparison> {
        let _working = self.cx.notify.working("running the tests");
        let trials = self.trials()?;
        let control = Some(with_tests_of(trials.repo(), base, tree)?).filter(|own| *own != tree);
        let trees = Trees {
            before: Some(self.last_tree_that_ran(suite, base)?),
            after: tree,
            control,
        };
        trials.compare(suite, trees, &[Fate::Broken, Fate::Gone, Fate::Hollow])
    }

    /// Where a defect keeps the tests from running, its fix is held against the story's base.
    fn last_tree_that_ran(&self, suite: &Probe, unfixed: TreeId) -> Result<TreeId> {
        Ok(if self.trials()?.run(suite, unfixed)?.is_ok() {
            unfixed
        } else {
            self.base.unwrap_or(unfixed)
        })
    }

    /// Judges drafts that stand on one another by one run of the suite, and gives each its evidence. If they harm a test
    /// they are all discarded, and if they need a published one changed they are all left to the owner.
    /// Returns how many tests they harm.
    pub(super) fn judge_by_tests(&self, drafts: &mut [Draft]) -> Result<usize> {
        let (Some(all), Some(first), Some(last)) = (&self.suite, drafts.first(), drafts.last())
        else {
            return Ok(0);
        };
        if !first.stands() {
            return Ok(0);
        }
        let whole = &Draft {
            tree: last.tree,
            ..first.clone()
        };
        let repo = self.subject.gate.repo();
        let Some(suite) =
            &self
                .trials()?
                .judges(all, Some(whole.base), whole.tree, whole.base, |_| false)?
        else {
            for draft in drafts {
                draft
                    .attempt
                    .evidence
                    .push("no test was run, since no suite is set for these paths".into());
            }
            return Ok(0);
        };
        let comparison = self.compare_tests(suite, whole.base, whole.tree)?;
        let before = self.last_tree_that_ran(suite, whole.base)?;
        // Empty, unless the drafts are held against the story's base.
        let by_the_story = edits(repo, before, whole.base)?;
        let harmed = self.harmed(suite, before, whole, &comparison, &by_the_story)?;
        let is_the_storys = |case: &&Case| {
            by_the_story
                .iter()
                .any(|file| file.new.contains(short_name(&case.id)))
        };
        let new = Vec::from_iter(comparison.new_cases().filter(|case| !is_the_storys(case)));
        let edits_of = |draft: &Draft| {
            edits(
                repo,
                draft.base,
                with_tests_of(repo, draft.base, draft.tree)?,
            )
        };
        let own_edits: Vec<Vec<FileEdit>> = drafts.iter().map(edits_of).try_collect()?;
        let own_tests = changed_tests::shared_out(&new, &own_edits);
        let objection = wording::objection(&comparison, &harmed, &new)
            .or_else(|| own_tests.iter().find_map(|own| wording::hollow(own)));
        if let Some(why) = objection {
            drafts
                .iter_mut()
                .for_each(|draft| draft.discard(why.clone()));
            return Ok(harmed.len());
        }

        let test_edits = edits_of(whole)?;
        let may_bend_a_test = |file: &FileEdit| {
            file.delta.old.is_some() && !changed_tests::only_adds_tests(file, &new)
        };
        // A new file can mend a test too, if it holds what the test expects.
        let is_new = |file: &FileEdit| file.delta.old.is_none();
        let as_they_were = match test_edits.iter().any(may_bend_a_test)
            || (comparison.has(Fate::Mended) && test_edits.iter().any(is_new))
        {
            true => self.as_they_were(suite, before, whole, &comparison)?,
            false => AsTheyWere::Untouched,
        };
        if let AsTheyWere::Fail(tests) = &as_they_were {
            for draft in drafts {
                draft.leave_to_the_owner(wording::needs_published_tests_changed(
                    tests,
                    &draft.attempt.summary,
                ));
            }
            return Ok(0);
        }

        // A command that names no test can only be asked whether it fails without the fixes.
        let control = with_tests_of(repo, whole.base, whole.tree)?;
        let mut without = None;
        if !comparison.names_tests() && control != whole.base && control != whole.tree {
            let trees = Trees::of(control, whole.tree);
            without = Some(self.trials()?.compare(suite, trees, &[Fate::New])?.command);
        }
        if without == Some(Fate::Unchanged) && test_edits.iter().any(is_new) {
            for draft in drafts {
                draft.discard("the new tests pass without the fix too".into());
            }
            return Ok(0);
        }

        let ran = wording::ran(suite, whole.tree, drafts.len());
        for ((draft, edits), new) in drafts.iter_mut().zip(&own_edits).zip(&own_tests) {
            let changed = changed_tests::of(edits, &comparison, new);
            let mut outcome = wording::passed(&comparison, new, &as_they_were, &changed);
            if with_tests_of(repo, draft.base, draft.tree)? == draft.tree {
                outcome += "; only tests changed";
            } else if let Some(fate) = without.filter(|_| !edits.is_empty()) {
                outcome += wording::without_the_fix(fate, own_edits.len());
            }
            if let Some(caveat) = self.trials()?.caveat(Some(draft.base), draft.tree)? {
                outcome += &format!("; {caveat}");
            }
            let evidence = &mut draft.attempt.evidence;
            evidence.extend([outcome, ran.clone()]);
            evidence.extend(wording::named_tests(new, &changed));
        }
        Ok(0)
    }

    /// For fixes that were proven beside others, which `tree` now lacks. `Ok` has the evidence, if tests are set, and
    /// `Err` the harm.
    pub(super) fn retest(
        &self,
        tree: TreeId,
        fixes: usize,
    ) -> Result<Result<Option<String>, String>> {
        let Some(all) = &self.suite else {
            return Ok(Ok(None));
        };
        let story = self.tree()?;
        let Some(suite) = &self
            .trials()?
            .judges(all, Some(story), tree, story, |_| false)?
        else {
            return Ok(Ok(None));
        };
        let _working = self.cx.notify.working("running the tests");
        let trees = Trees::of(self.last_tree_that_ran(suite, self.tree()?)?, tree);
        let comparison = self.trials()?.compare(suite, trees, &[Fate::Broken])?;
        let broken = Vec::from_iter(
            comparison
                .with(Fate::Broken)
                .chain(comparison.with(Fate::NoResult)),
        );
        Ok(match wording::objection(&comparison, &broken, &[]) {
            Some(why) => Err(why),
            None => Ok(Some(format!(
                "{}; no test broke",
                wording::ran(suite, tree, fixes)
            ))),
        })
    }

    /// Not a test that the story itself took out or skips, or that came with a fix which this one redoes. Nor one whose name changed with its parameters, where it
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
        if let Some(id) = draft.attempt.finding.filter(|_| !harmed.is_empty()) {
            let redone = self.edits_behind(id)?;
            let brings =
                |file: &FileEdit, name| file.new.contains(name) && !file.old.contains(name);
            let came_with_one =
                |case: &'c Case| redone.iter().any(|file| brings(file, short_name(&case.id)));
            harmed.retain(|case| case.fate != Fate::Gone || !came_with_one(case));
        }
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
