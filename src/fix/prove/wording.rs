//! What a comparison says for and against a fix, in words.

use itertools::Itertools;

use super::AsTheyWere;
use super::changed_tests::ChangedTests;
use crate::base::{TreeId, clip_line, count, some_of};
use crate::rules::compare::{Case, Comparison, Fate, Outcome};
use crate::trial::Probe;

/// A trailer holds this many names, and a commit this many trailers of one kind.
const NAMES_IN_A_LINE: usize = 3;
const MOST_LINES: usize = 10;

/// Why the fix does not hold, if it does not. `new` are the tests that it adds.
pub fn objection(comparison: &Comparison, harmed: &[&Case], new: &[&Case]) -> Option<String> {
    let after = match comparison.after() {
        Ok(after) => after,
        Err(why) => return Some(format!("the tests could not run: {why}")),
    };
    let unproven = Vec::from_iter(
        new.iter()
            .copied()
            .filter(|case| case.after != Some(Outcome::Passed)),
    );
    let command_fails = matches!(comparison.command, Fate::Broken | Fate::NoResult);
    let code = after.exit.code;
    Some(if !harmed.is_empty() {
        format!(
            "it harms {}: {}",
            count(harmed.len(), "test"),
            outcomes(harmed)
        )
    } else if !unproven.is_empty() {
        format!("a new test must pass: {}", outcomes(&unproven))
    } else if after.cases.is_empty() && !comparison.has_a_pass() {
        format!("the test command {}", after.exit)
    } else if command_fails && after.failures.is_empty() {
        format!("the test command exits with {code}, though its report has no failure")
    } else if command_fails {
        format!("the test command exits with {code}, which is worse than before the fix")
    } else if !comparison.has_a_pass() {
        "no test passes, so the tests prove nothing".into()
    } else {
        return None;
    })
}

/// The same, from the new tests of one fix.
pub fn hollow(new: &[&Case]) -> Option<String> {
    let are_hollow = !new.is_empty() && new.iter().all(|case| case.fate == Fate::Hollow);
    are_hollow.then(|| {
        format!(
            "a new test must fail without the fix, but there {}",
            outcomes(new)
        )
    })
}

/// What was run on which tree.
pub fn ran(suite: &Probe, tree: TreeId, fixes: usize) -> String {
    let command = clip_line(&suite.command(), 160);
    match fixes {
        1 => format!("tree {tree:.12} was tested with {command}"),
        _ => format!("tree {tree:.12}, which has {fixes} fixes, was tested with {command}"),
    }
}

fn outcomes(cases: &[&Case]) -> String {
    let outcome = |case: &&Case| {
        let outcome = match case.after {
            Some(Outcome::Failed) => "fails",
            Some(Outcome::Skipped) => "is skipped",
            Some(Outcome::Passed) => "passes",
            None if case.fate == Fate::Gone => "is gone",
            None => "is kept from running",
        };
        format!("{} {outcome}", clip_line(&case.id, 160))
    };
    some_of(cases.iter().map(outcome), 5)
}

pub fn needs_published_tests_changed(tests: &[String], summary: &str) -> String {
    let tests = some_of(tests.iter().map(|test| clip_line(test, 160)), 5);
    format!(
        "it holds only by changing published tests: {tests} ({summary}); take its patch if the new behaviour is meant, since no answer lets a fixer change them"
    )
}

/// For a fix that holds.
pub fn passed(
    comparison: &Comparison,
    new: &[&Case],
    as_they_were: &AsTheyWere,
    tests: &ChangedTests,
) -> String {
    let passed = comparison
        .after()
        .map_or(0, |after| after.count(Outcome::Passed));
    let mut line = match comparison.names_tests() {
        true => format!("{} passed", count(passed, "test")),
        false => "the test command passes, by its exit code alone".to_owned(),
    };
    line += match as_they_were {
        AsTheyWere::OwnCorrected if tests.changed.is_empty() => {
            ", after tests of the story's own were corrected; published ones pass as they were"
        }
        AsTheyWere::OwnCorrected => {
            ", after it corrected tests of the story's own; published ones pass as they were"
        }
        AsTheyWere::Pass if !tests.changed.is_empty() => {
            ", and the tests that it changes pass as they were too"
        }
        _ if !comparison.names_tests() => "",
        _ => ", with no regression",
    };
    if comparison.command == Fate::Flaky && !comparison.names_tests() {
        line += ", at the second try";
    }
    match comparison.with(Fate::AlreadyFailing).count() {
        0 => {}
        1 => line += "; 1 test already failed in the sandbox, and still does",
        tests => line += &format!("; {tests} tests already failed in the sandbox, and still do"),
    }
    if let flaky @ 1.. = comparison.with(Fate::Flaky).count() {
        line += &format!("; {} set aside", count(flaky, "flaky test"));
    }
    if let failed @ 1.. = new
        .iter()
        .filter(|case| case.on_control == Some(Outcome::Failed))
        .count()
    {
        line += &format!(
            "; {failed} of {} failed without the fix",
            count(new.len(), "new test")
        );
    }
    line
}

/// For a command that names no test, from its fate between the control and the fix.
pub fn without_the_fix(fate: Fate, fixes: usize) -> &'static str {
    match fate {
        Fate::Mended if fixes > 1 => "; it fails without these fixes",
        Fate::Mended => "; it fails without the fix",
        Fate::Unchanged => "; it passes without the fix too",
        _ => "; without the fix it gives no result",
    }
}

/// Each test that the fix changed, and each new one that proves nothing.
pub fn named_tests(new: &[&Case], changed: &ChangedTests) -> Vec<String> {
    let with = |outcome: fn(Option<Outcome>) -> bool| {
        Vec::from_iter(
            new.iter()
                .filter(|case| outcome(case.on_control))
                .map(|case| case.id.clone()),
        )
    };
    let hollow = with(|outcome| outcome == Some(Outcome::Passed));
    let unseen = with(|outcome| matches!(outcome, None | Some(Outcome::Skipped)));
    let mut lines = Vec::new();
    for (lead, names) in [
        ("it changes", &changed.changed),
        ("no new test was seen to run from", &changed.never_ran),
        ("new, and passing without the fix too:", &hollow),
        ("new, and not seen to fail without the fix:", &unseen),
    ] {
        let mut chunks = names.chunks(NAMES_IN_A_LINE);
        for chunk in chunks.by_ref().take(MOST_LINES) {
            lines.push(format!(
                "{lead} {}",
                chunk.iter().map(|name| clip_line(name, 160)).join(", ")
            ));
        }
        if let more @ 1.. = chunks.flatten().count() {
            lines.push(format!("{lead} {more} more"));
        }
    }
    lines
}
