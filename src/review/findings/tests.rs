//! The project's tests as reviewers: those that the change breaks, and new ones that pass without it.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::base::{
    Error, FindingId, Notify, Reason, Result, TreeId, clip, clip_line, clip_middle, count, some_of,
};
use crate::checks::mask;
use crate::gate::Judgement;
use crate::review::{ReviewContext, Scrubber, Subject};
use crate::rules::compare::names::{is_named, own_name, without_line_numbers};
use crate::rules::compare::suites::id_in;
use crate::rules::compare::{COMMAND, Case, Comparison, Fate, Outcome};
use crate::rules::tested::NO_RESULT;
use crate::rules::{Finding, History, Origin, Severity, Status, Suite};
use crate::trial::{Probe, Trees, Trials, trees};

/// A finding names no more tests than this. Any others are raised once these pass.
const MOST_TESTS: usize = 200;

/// What is recorded of a run.
#[derive(Clone)]
pub struct TestRun {
    /// What was run and what came of it.
    pub account: String,
    /// The tree on which its failing tests failed too.
    pub excused_by: Option<TreeId>,
}

impl TestRun {
    pub fn of_no_suite() -> Self {
        Self {
            account:
                "none ran: every suite is for other paths, or for a folder that this commit lacks"
                    .into(),
            excused_by: None,
        }
    }
}

/// The tests of one tree, ready to run on any thread.
#[derive(Clone)]
pub struct TestJob {
    suite: Probe,
    trials: Trials,
    /// With nothing published, every test is the change's own.
    base: Option<TreeId>,
    tree: TreeId,
    /// What the account of a run must add.
    caveats: Vec<String>,
    /// The story's new tests have met their control before, and each fix's met its own when it was proven.
    has_met_its_control: bool,
}

impl TestJob {
    /// `None` where no tests are set, or no suite judges the change. One that `finding` names runs in any case.
    pub fn of(
        cx: &ReviewContext<'_>,
        subject: &Subject,
        judgement: &Judgement,
        tree: TreeId,
        finding: Option<&Finding>,
    ) -> Result<Option<Self>> {
        let Some(all) = Probe::suite(&judgement.in_force.policy.test) else {
            return Ok(None);
        };
        let base = cx
            .story_base(subject, judgement)?
            .map(|base| subject.gate.history.tree(base))
            .transpose()?;
        let named = finding.map_or(&[][..], |finding| finding.origin.tests());
        let is_named = |suite: &Suite| {
            let start = id_in(suite.name.as_deref(), "");
            named
                .iter()
                .any(|test| test == COMMAND || test.starts_with(&start))
        };
        let trials = cx.trials(subject)?;
        let story = subject.tree()?;
        let Some(suite) = trials.judges(&all, base, tree, story, is_named)? else {
            return Ok(None);
        };
        let names = |probe: &Probe| {
            BTreeSet::from_iter(probe.parts().into_iter().filter_map(|(name, _)| name))
        };
        let idle = &names(&all) - &names(&suite);
        let mut caveats = Vec::from_iter(trials.caveat(base, tree)?);
        if !idle.is_empty() {
            caveats.push(format!("not run for this change: {}", some_of(idle, 5)));
        }
        Ok(Some(Self {
            suite,
            trials: trials.clone(),
            caveats,
            base,
            tree,
            has_met_its_control: subject.is_on_a_line(),
        }))
    }

    /// For a change whose new tests a pass has looked at.
    pub fn without_a_control(self) -> Self {
        Self {
            has_met_its_control: true,
            ..self
        }
    }

    /// A new test can be hollow only where the change has both tests and source.
    pub fn run(&self) -> Result<Comparison> {
        let repo = self.trials.repo();
        let mut trees = Trees::of(self.base, self.tree);
        if let Some(base) = self.base.filter(|_| !self.has_met_its_control) {
            let control = trees::with_tests_of(repo, base, self.tree)?;
            let has_source = repo
                .changed(control, self.tree)?
                .iter()
                .any(|delta| !delta.path.is_prose());
            let names_tests = self
                .trials
                .run(&self.suite, self.tree)?
                .is_ok_and(|results| !results.cases.is_empty());
            trees.control = Some(control).filter(|_| control != base && has_source && names_tests);
        }
        let seeks: &[Fate] = if trees.control.is_some() {
            &[Fate::Broken, Fate::Hollow]
        } else {
            &[Fate::Broken]
        };
        self.trials.compare(&self.suite, trees, seeks)
    }

    pub fn edits_a_manifest(&self) -> Result<bool> {
        self.base.map_or(Ok(false), |base| {
            self.trials.sandbox.differ_in_manifests(base, self.tree)
        })
    }

    /// Fails where the setup may be why the tests fail: that is no finding, and no sign-off either.
    pub fn require_a_fit_setup(&self, comparison: &Comparison) -> Result<()> {
        let sandbox = &self.trials.sandbox;
        if !comparison.has_lost_its_result() {
            return Ok(());
        }
        if let Err(why) = comparison.after()
            && why.is_of_the_setup()
        {
            let advice = sandbox.advice(&why.to_string())?;
            let message = format!(
                "the tests ran before the change, and give no result on it ({why}); {advice}"
            );
            return Err(Error::escalated(Reason::Tests, message));
        }
        if !sandbox.is_outgrown(self.base, self.tree)? {
            return Ok(());
        }
        let what = match comparison.after() {
            Ok(_) => format!(
                "tests fail ({})",
                some_of(
                    comparison.ids_with(Fate::NoResult).into_iter().map(short),
                    3
                )
            ),
            Err(why) => format!("the tests give no result ({why})"),
        };
        let message = format!(
            "{what}, perhaps only for want of a package: {}",
            sandbox.advice("")?
        );
        Err(Error::escalated(Reason::Tests, message))
    }

    pub fn command(&self, subject: &Subject) -> String {
        scrubber(subject).scrub(&clip_line(&self.suite.command(), 200), usize::MAX)
    }

    pub fn account(&self, subject: &Subject, comparison: &Comparison) -> TestRun {
        let account = format!(
            "`{}`: {}",
            self.command(subject),
            scrubber(subject).scrub(
                &[summary(comparison)].iter().chain(&self.caveats).join("; "),
                900
            )
        );
        TestRun {
            account,
            excused_by: self.base.filter(|_| comparison.has(Fate::AlreadyFailing)),
        }
    }

    /// What the tests have found. Fails where that may be the setup's doing.
    pub fn review(
        &self,
        notify: &dyn Notify,
        subject: &Subject,
        before: &Judgement,
        comparison: &Comparison,
    ) -> Result<Vec<Finding>> {
        self.require_a_fit_setup(comparison)?;
        if !has_reviewed(comparison) {
            notify.warn(
                "the tests could not run, so they review nothing; `git redteam test` shows why",
            );
        }
        Ok(self.findings(subject, before, comparison))
    }

    /// At most one of each kind, since tests that break together mostly have one cause.
    /// A test that an earlier finding stands for is left to that.
    fn findings(
        &self,
        subject: &Subject,
        before: &Judgement,
        comparison: &Comparison,
    ) -> Vec<Finding> {
        let standing = before.verdict.findings.iter();
        let standing = Vec::from_iter(
            standing.filter(|state| !matches!(state.status, Status::Fixed | Status::Refuted)),
        );
        let unraised = |tests: BTreeSet<&str>, origin: fn(Vec<String>) -> Origin| {
            let kind = origin(Vec::new()).check();
            let origins = standing
                .iter()
                .map(|state| &state.finding.origin)
                .filter(|own| own.check() == kind);
            let raised = Vec::from_iter(origins.flat_map(Origin::tests));
            let tests = tests
                .into_iter()
                .map(stored)
                .filter(|test| !raised.iter().any(|name| is_named(test, name)));
            Some(origin(tests.sorted().take(MOST_TESTS).collect()))
                .filter(|origin| !origin.tests().is_empty())
        };

        let mut findings = Vec::new();
        if let Some(origin) = unraised(broken(comparison), Origin::BrokenTests) {
            let verb = match origin.tests() {
                [only] if only == COMMAND => "The change breaks the tests".to_owned(),
                tests => format!("The change breaks {}", count(tests.len(), "test")),
            };
            let said = origin
                .tests()
                .iter()
                .take(5)
                .map(|test| complaint(comparison, test));
            let scenario = format!(
                "Seen twice on the change, and not before it:\n{}",
                said.format("\n")
            );
            findings.push(self.finding(subject, origin, Severity::Major, &verb, &scenario));
        }
        if let Some(origin) = unraised(comparison.ids_with(Fate::Hollow), Origin::HollowTests) {
            let verb = format!(
                "{} would pass without the change",
                count(origin.tests().len(), "new test")
            );
            let scenario = "With the change's source taken out, it still passes. That is fine for a test of what was there before.";
            findings.push(self.finding(subject, origin, Severity::Minor, &verb, scenario));
        }
        findings
    }

    fn finding(
        &self,
        subject: &Subject,
        origin: Origin,
        severity: Severity,
        verb: &str,
        scenario: &str,
    ) -> Finding {
        let title = match origin.tests() {
            [only] if only == COMMAND => verb.to_owned(),
            tests => format!(
                "{verb}: {}",
                some_of(tests.iter().map(|test| short(test)), 3)
            ),
        };
        let class = origin.check().unwrap_or_default();
        let base = self.base.unwrap_or(self.trials.repo().empty_tree());
        let tests = origin.tests().join("\n");
        // The owner's decision on one story's broken test says nothing of another's.
        let id = FindingId::of(&[
            class.as_bytes(),
            subject.identity.story.as_bytes(),
            base.as_bytes(),
            tests.as_bytes(),
        ]);
        let scenario = scrubber(subject).scrub(scenario, 4000);
        Finding {
            id,
            scenario,
            class,
            origin,
            ..Finding::new(severity, &title, None, "")
        }
    }

    /// How the tests that a finding names fare. `flawed` is the tree that this one is a fix of, if it is one: they are
    /// then `mended` if they fail again without its edits to the story's own lines.
    pub fn fate_of(&self, finding: &Finding, flawed: Option<TreeId>) -> Result<Fate> {
        let comparison = self.run()?;
        let origin = &finding.origin;
        let is_of_the_command = origin.tests() == [COMMAND];
        let has_a_result = comparison.after().is_ok_and(|results| {
            // A suite that no longer loads has not mended the test that it once ran.
            (comparison.has_a_pass() || comparison.has(Fate::Broken))
                && (!results.cases.is_empty()
                    || origin.tests().iter().all(|test| test.ends_with(COMMAND)))
        });
        let has = |fate| own(&comparison, origin).any(|case| case.fate == fate);
        if !has_a_result || has(Fate::NoResult) || comparison.command == Fate::NoResult {
            return Ok(Fate::NoResult);
        }
        if let Origin::HollowTests(_) = origin {
            return Ok(if has(Fate::Hollow) {
                Fate::Hollow
            } else {
                Fate::Mended
            });
        }
        if has(Fate::Broken)
            || comparison.command == Fate::Broken
            || (is_of_the_command && comparison.has(Fate::Broken))
        {
            return Ok(Fate::Broken);
        }
        let has_moved = |case: &&Case| {
            origin
                .tests()
                .iter()
                .any(|name| own_name(name) == own_name(&stored(&case.id)))
        };
        let mut named = own(&comparison, origin).chain(comparison.new_cases().filter(has_moved));
        if named.any(|case| case.after == Some(Outcome::Skipped)) {
            return Ok(Fate::Skipped);
        }

        let Some(flawed) = flawed else {
            return Ok(Fate::Unchanged);
        };
        let repo = self.trials.repo();
        let base = self.base.unwrap_or(repo.empty_tree());
        let control = trees::without_edits_to_the_change(repo, base, flawed, self.tree)?;
        let without =
            self.trials
                .compare(&self.suite, Trees::of(control, self.tree), &[Fate::New])?;
        let needs_them = |fate| matches!(fate, Fate::Mended | Fate::New);
        let holds = match is_of_the_command {
            true => {
                needs_them(without.command)
                    || without.cases.iter().any(|case| needs_them(case.fate))
            }
            false => {
                own(&without, origin)
                    .map(|case| needs_them(case.fate))
                    .all_equal_value()
                    == Ok(true)
            }
        };
        Ok(if holds { Fate::Mended } else { Fate::Unchanged })
    }
}

/// The cases that a finding is about.
pub fn own<'a>(comparison: &'a Comparison, origin: &'a Origin) -> impl Iterator<Item = &'a Case> {
    let is_own = |case: &&Case| {
        let id = stored(&case.id);
        origin.tests().iter().any(|name| is_named(&id, name))
    };
    comparison.cases.iter().filter(is_own)
}

/// The command is among them if it no longer gives a result.
pub fn broken(comparison: &Comparison) -> BTreeSet<&str> {
    let is_silenced = comparison.command == Fate::NoResult && comparison.has_lost_its_result();
    if is_silenced {
        [COMMAND].into()
    } else {
        comparison.ids_with(Fate::Broken)
    }
}

/// Whether the run says anything of the change.
pub fn has_reviewed(comparison: &Comparison) -> bool {
    comparison.has_a_pass() || !broken(comparison).is_empty()
}

/// In a clause.
fn summary(comparison: &Comparison) -> String {
    let results = match comparison.after() {
        Ok(results) if comparison.has_a_pass() => results,
        Ok(results) if has_reviewed(comparison) => {
            return format!(
                "exits with {}, and no test is seen to pass",
                results.exit.code
            );
        }
        Ok(results) => return format!("{NO_RESULT}: no test passes, and it {}", results.exit),
        Err(why) => return format!("{NO_RESULT}: {why}"),
    };
    let mut summary = match results.count(Outcome::Passed) {
        0 => "exits with 0, and names no test".to_owned(),
        passed => format!("{} passed", count(passed, "test")),
    };
    let with = |fate| comparison.with(fate).count() + usize::from(comparison.command == fate);
    let others = [
        (with(Fate::Broken), "broken by the change"),
        (with(Fate::AlreadyFailing), "failed before it too"),
        (with(Fate::Flaky), "flaky"),
        (results.count(Outcome::Skipped), "skipped"),
    ];
    for (number, what) in others.into_iter().filter(|(number, _)| *number > 0) {
        summary += &format!(", {number} {what}");
    }
    summary
}

/// What a broken test said.
fn complaint(comparison: &Comparison, test: &str) -> String {
    let results = match comparison.after() {
        Ok(results) => results,
        Err(why) => return clip(&why.to_string(), 600).into_owned(),
    };
    let name = clip_line(test, 200);
    let is_its = |id: &str| is_named(&without_line_numbers(&stored(id)), test);
    // Several tests may have one name.
    let failures = results
        .failures
        .iter()
        .filter(|failure| is_its(&failure.id))
        .take(3);
    let said = failures
        .map(|failure| format!("{name}: {}", clip_middle(failure.message.trim(), 600)))
        .join("\n");
    if !said.is_empty() {
        said
    } else if test == COMMAND {
        format!(
            "The test command exits with {}.\n{}",
            results.exit.code, results.exit.output
        )
    } else if results
        .cases
        .iter()
        .any(|(id, outcome)| *outcome == Outcome::Skipped && is_its(id))
    {
        format!("{name}: it is skipped now, though the change does not edit it")
    } else {
        format!(
            "{name}: it no longer runs, and the test command exits with {}",
            results.exit.code
        )
    }
}

fn scrubber(subject: &Subject) -> Scrubber {
    Scrubber::new(&subject.identity, "").and_home()
}

/// A test's name as a finding has it.
pub fn stored(test: &str) -> String {
    clip(&mask(test), 400).into_owned()
}

fn short(test: &str) -> String {
    clip_line(&stored(test), 90)
}
