//! The project's tests as reviewers: those that the change breaks, and new ones that pass without it.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use crate::base::{Context, Digest, FindingId, Result, TreeId, clip, clip_line, count, some_of};
use crate::gate::Judgement;
use crate::review::{ReviewContext, Scrubber, Subject};
use crate::rules::{Decision, Finding, History, Severity, Status};
use crate::sandbox::Sandbox;
use crate::store::files;
use crate::trial::Suite;
use crate::trial::change::{Effect, WHOLE_SUITE};

const BROKEN: &str = "tests";
const HOLLOW: &str = "hollow-test";
/// A finding names no more tests than this. Any others are raised once these pass.
const MOST_TESTS: usize = 200;

/// The tests of one tree, ready to run on any thread.
#[derive(Clone)]
pub struct TestJob {
    suite: Arc<Suite>,
    sandbox: Sandbox,
    base: TreeId,
    tree: TreeId,
}

impl TestJob {
    /// `None` where no tests are set.
    pub fn of(cx: &ReviewContext<'_>, subject: &Subject, judgement: &Judgement, tree: TreeId) -> Result<Option<Self>> {
        let Some(suite) = cx.suite(&judgement.in_force.policy.test) else { return Ok(None) };
        let base = subject.gate.history.tree_of(cx.story_base(subject, judgement)?)?;
        Ok(Some(Self { suite, sandbox: cx.sandbox(subject)?.clone(), base, tree }))
    }

    pub fn run(&self) -> Result<Effect> {
        match files::read_json(&self.file()) {
            Some(known) => Ok(known),
            None => Effect::of(&self.suite, &self.sandbox.repo, &self.sandbox, self.base, self.tree),
        }
    }

    /// A pass that is taken up again, as each report of a caller's is, then need not run them again.
    pub fn keep(&self, effect: &Effect) -> Result<()> {
        files::replace(&self.file(), &serde_json::to_vec(effect).cannot("keep the tests' results")?)
    }

    pub fn forget(&self) {
        let _ = std::fs::remove_file(self.file());
    }

    fn file(&self) -> PathBuf {
        let key = Digest::of(&[self.suite.command.as_bytes(), self.base.as_bytes(), self.tree.as_bytes()]);
        self.sandbox.repo.state_dir().join(format!("reports/tests-{key}"))
    }

    /// What was run and what came of it, for the record of a pass.
    pub fn account(&self, subject: &Subject, effect: &Effect) -> String {
        scrubber(subject).scrub(&format!("`{}`: {}", clip_line(&self.suite.command, 200), effect.summary), 900)
    }

    /// At most one of each kind, since tests that break together mostly have one cause.
    /// A test that an earlier finding stands for is left to that.
    pub fn findings(&self, subject: &Subject, before: &Judgement, effect: &Effect) -> Result<Vec<Finding>> {
        let scrubber = scrubber(subject);
        let is_new = |check: &str, test: &str| {
            let mut standing = before.verdict.findings.iter().filter(|state| state.status != Status::Fixed);
            !standing.any(|state| {
                state.finding.check.as_deref() == Some(check) && state.finding.tests.contains(&stored(test))
            })
        };
        let finding = |check: &str, severity, tests: Vec<&String>, verb: &str, scenario: String| {
            let tests = tests.into_iter().map(|test| stored(test)).sorted().take(MOST_TESTS).collect_vec();
            let title = match &tests[..] {
                [only] if only == WHOLE_SUITE => verb.to_owned(),
                _ => format!("{verb}: {}", some_of(tests.iter().map(|test| clip_line(test, 90)), 3)),
            };
            // The owner's decision on one story's broken test says nothing of another's.
            let id = FindingId::of(&[
                check.as_bytes(),
                subject.identity.story.as_bytes(),
                self.base.as_bytes(),
                tests.join("\n").as_bytes(),
            ]);
            let scenario = scrubber.scrub(&scenario, 4000);
            Finding {
                id,
                scenario,
                class: check.into(),
                check: Some(check.into()),
                tests,
                ..Finding::new(severity, &title, None, "")
            }
        };
        let mut findings = Vec::new();
        let broken = effect.broken.iter().filter(|(test, _)| is_new(BROKEN, test)).collect_vec();
        if !broken.is_empty() {
            let mut scenario = "It failed twice on the change, and not before it.".to_owned();
            if let Some(unseen) = self.sandbox.unseen_dependencies()? {
                scenario += &format!(" If a package is missing, that is because {unseen}.");
            }
            for (test, said) in broken.iter().take(5) {
                let name = if test == WHOLE_SUITE { String::new() } else { format!("{}: ", clip_line(test, 200)) };
                scenario += &format!("\n{name}{}", clip(said.trim(), 600));
            }
            let verb = match &broken[..] {
                [(only, _)] if only == WHOLE_SUITE => "The change breaks the tests".to_owned(),
                _ => format!("The change breaks {}", count(broken.len(), "test")),
            };
            findings.push(finding(
                BROKEN,
                Severity::Major,
                broken.iter().map(|(test, _)| test).collect(),
                &verb,
                scenario,
            ));
        }
        let hollow = effect.hollow.iter().filter(|test| is_new(HOLLOW, test)).collect_vec();
        if !hollow.is_empty() {
            let verb = format!("{} would pass without the change", count(hollow.len(), "new test"));
            let scenario = "With the change's source taken out, it still passes. That is fine for a test of what was there before.";
            findings.push(finding(HOLLOW, Severity::Minor, hollow, &verb, scenario.into()));
        }
        Ok(findings)
    }
}

fn scrubber(subject: &Subject) -> Scrubber {
    Scrubber::new(&subject.identity, "").and_home()
}

/// A test's name as a finding has it.
fn stored(test: &str) -> String {
    clip(&crate::checks::mask(test), 400).into_owned()
}

/// How a finding of the tests stands after `effect`. Tests that give no result close nothing.
pub fn ruling_on(finding: &Finding, effect: Option<&Effect>) -> (Decision, String) {
    let Some(effect) = effect.filter(|effect| effect.has_run) else {
        return (Decision::Unavailable, "the tests could not be run".into());
    };
    let (tests, verb) = match finding.check.as_deref() {
        Some(HOLLOW) => (effect.hollow.iter().collect_vec(), "still passing without the change"),
        _ => {
            let skipped = effect.skipped.iter().filter(|test| finding.tests.contains(&stored(test)));
            (effect.broken.iter().map(|(test, _)| test).chain(skipped).collect(), "still failing, or skipped")
        }
    };
    // A suite that no longer loads has not mended the test that it once ran, nor the other way round.
    let is_its_own = |test: &&String| {
        *test == WHOLE_SUITE || finding.tests == [WHOLE_SUITE] || finding.tests.contains(&stored(test))
    };
    match tests.into_iter().filter(is_its_own).map(|test| clip_line(&stored(test), 160)).collect_vec() {
        left if left.is_empty() => (Decision::Fixed, "the tests that it names are no longer at fault".into()),
        left => (Decision::Confirmed, format!("{verb}: {}", some_of(left, 3))),
    }
}
