//! The project's own tests, as the judge of a fix.

use std::sync::Arc;

use crate::base::{Result, TreeId, clip_line, count, some_of};
use crate::git::Repo;
use crate::sandbox::{Sandbox, SandboxCommand};
use crate::trial::{Outcome, Results, Run, Suite, Unsteady, ending, with_tests_of};

/// Why a fix holds, or why not, in a line.
type Ruling = Result<String, String>;

/// Whether going from `before` to `after` harms no test, and whether its new tests show the defect.
pub fn holds(suite: &Suite, repo: &Repo, sandbox: &Sandbox, before: TreeId, after: TreeId) -> Result<Ruling> {
    let adds_tests = repo.changed(before, after)?.iter().any(|delta| delta.path.is_test() && delta.old.is_none());
    let trees = Trees { before, after, unfixed: with_tests_of(repo, before, after)? };
    if suite.junit.is_none() && suite.run(sandbox, before)?.is_ok_and(|results| results.is_empty()) {
        return by_exit_code(suite, sandbox, &trees, adds_tests);
    }
    by_report(&trees, |tree, again| {
        let run = if again { suite.rerun(sandbox, tree)? } else { suite.run(sandbox, tree)? };
        Ok(run.and_then(|results| match results.is_empty() && results.code != 0 {
            true => Err(format!("the test command names no test, and {}", results.ending)),
            false => Ok(results),
        }))
    })
}

fn by_exit_code(suite: &Suite, sandbox: &Sandbox, trees: &Trees<TreeId>, adds_tests: bool) -> Result<Ruling> {
    let run = |tree| sandbox.run(tree, SandboxCommand::of(&suite.command));
    let mut proof = "the test command passes, by its exit code alone".to_owned();
    match run(trees.after)? {
        Err(why) => return Ok(Err(format!("the tests could not run: {why}"))),
        Ok(ran) if ran.code == 0 => {}
        Ok(_) if run(trees.after)?.is_ok_and(|again| again.code == 0) => proof += ", at the second try",
        Ok(ran) => return Ok(Err(format!("the test command {}", ending(&ran)))),
    }
    if trees.unfixed == trees.before || trees.unfixed == trees.after {
        return Ok(Ok(proof));
    }
    Ok(match run(trees.unfixed)? {
        Ok(ran) if ran.code != 0 => Ok(proof + "; it fails without the fix"),
        Ok(_) if adds_tests => Err("the new tests pass without the fix too".into()),
        Ok(_) => Ok(proof + "; it passes without the fix too"),
        Err(_) => Ok(proof + "; without the fix it gives no result"),
    })
}

struct Trees<T> {
    before: T,
    after: T,
    /// The old code with the fix's test files.
    unfixed: T,
}

/// `run` is told whether an earlier result will not do.
fn by_report<T: Copy + Eq>(trees: &Trees<T>, mut run: impl FnMut(T, bool) -> Result<Run>) -> Result<Ruling> {
    let (mut before, mut after) = match (run(trees.before, false)?, run(trees.after, false)?) {
        (Ok(before), Ok(after)) => (before, after),
        (_, Err(why)) => return Ok(Err(format!("the tests could not run: {why}"))),
        (Err(why), _) => return Ok(Err(format!("the tests could not run before the fix: {why}"))),
    };
    if after.is_unexplained() && !before.is_unexplained() {
        return Ok(Err(format!("the test command exits with {}, though its report has no failure", after.code)));
    }
    // One test goes and another comes: a second run on the old tree tells whether they do that by themselves.
    let mut unsteady = None;
    if before.harmed_in(&after).iter().any(|id| after.exactly(id).is_none())
        && !after.new_since(&before).is_empty()
        && let Ok(again) = run(trees.before, true)?
    {
        let names = unsteady.insert(Unsteady::between(&before, &again));
        before = Arc::new(names.steadied(&before));
        after = Arc::new(names.steadied(&after));
    }
    let mut run = |tree, again| -> Result<Run> {
        let results = run(tree, again)?;
        Ok(results.map(|results| unsteady.as_ref().map_or(results.clone(), |names| Arc::new(names.steadied(&results)))))
    };

    let mut harmed = before.harmed_in(&after);
    let suspects = harmed.len();
    // Only a failure can be chance. A test that is skipped or gone gets no second try.
    if suspects > 0 && harmed.iter().all(|id| after.exactly(id) == Some(Outcome::Failed)) {
        if let Ok(again) = run(trees.after, true)? {
            let still = before.harmed_in(&again);
            harmed.retain(|id| still.binary_search(id).is_ok());
        }
        if !harmed.is_empty()
            && let Ok(again) = run(trees.before, true)?
        {
            let flaky = before.harmed_in(&again);
            harmed.retain(|id| flaky.binary_search(id).is_err() || again.exactly(id) != Some(Outcome::Failed));
        }
    }
    if !harmed.is_empty() {
        return Ok(Err(format!("it harms {}: {}", count(harmed.len(), "test"), fates(&harmed, &after))));
    }
    // Where a test fails anyway, only a worse exit code shows what the report leaves out, such as a broken build.
    if after.code > before.code && !after.fails_beyond(&before) && suspects == 0 {
        return Ok(Err(format!("the test command exits with {}, and with {} before the fix", after.code, before.code)));
    }
    let new = after.new_since(&before);
    let unproven: Vec<&str> = new.iter().copied().filter(|id| after.exactly(id) != Some(Outcome::Passed)).collect();
    if !unproven.is_empty() {
        return Ok(Err(format!("a new test must pass: {}", fates(&unproven, &after))));
    }
    if after.passed() == 0 {
        return Ok(Err("no test passes, so the tests prove nothing".into()));
    }
    let mut proof = format!("{} passed, with no regression", count(after.passed(), "test"));
    let unjudged = after.failures().iter().filter(|own| before.exactly(&own.id) == Some(Outcome::Failed)).count();
    if unjudged > 0 {
        proof += &format!(
            "; {} already failed in the sandbox, and still {}",
            count(unjudged, "test"),
            if unjudged == 1 { "does" } else { "do" }
        );
    }
    if suspects > 0 {
        proof += &format!("; {} set aside", count(suspects, "flaky test"));
    }
    if new.is_empty() {
        return Ok(Ok(proof));
    }
    if trees.unfixed == trees.after {
        return Ok(Ok(proof + "; only tests changed"));
    }
    let added = count(new.len(), "new test");
    let Ok(unfixed) = run(trees.unfixed, false)? else {
        return Ok(Ok(format!("{proof}; with {added} and without the fix, the tests give no result")));
    };
    let with = |outcome| new.iter().filter(|id| unfixed.exactly(id) == outcome).count();
    Ok(match (with(Some(Outcome::Failed)), with(None)) {
        (0, 0) => Err(format!("a new test must fail without the fix, but there {}", fates(&new, &unfixed))),
        (0, _) if unfixed.fails_beyond(&before) => Ok(format!("{proof}; {added} cannot load without the fix")),
        (0, _) => Ok(format!("{proof}; {added} could not be run without the fix")),
        (failed, _) => Ok(format!("{proof}; {failed} of {added} failed without the fix")),
    })
}

fn fates(ids: &[&str], results: &Results) -> String {
    let fate = |id: &&str| {
        let fate = match results.exactly(id) {
            Some(Outcome::Failed) => "fails",
            Some(Outcome::Skipped) => "is skipped",
            Some(Outcome::Passed) => "passes",
            None => "is gone",
        };
        format!("{} {fate}", clip_line(id, 160))
    };
    some_of(ids.iter().map(fate), 5)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trial::results::tests::results;

    #[test]
    fn a_fix_is_judged_by_what_each_run_shows() {
        // The runs in the order that they are asked for: before, after, then any second tries, then without the fix.
        for (runs, expected) in [
            (
                &["a !b !c", "a b !c"][..],
                Ok("2 tests passed, with no regression; 1 test already failed in the sandbox"),
            ),
            (&["a b", "a ?b"], Err("b is skipped")),
            (&["a !b", "a ?b"], Err("b is skipped")),
            (&["a !b", "a renamed", "a !b"], Err("b is gone")),
            (&["a c::takes[1]", "a c::takes[2]", "a c::takes[1]"], Err("takes[1] is gone")),
            (&["a c::takes[0f3e]", "a c::takes[77aa]", "a c::takes[0c12]"], Ok("2 tests passed")),
            (
                &["c::takes[1] c::takes[x3]", "c::takes[k7] c::takes[q2]", "c::takes[1] c::takes[z9]"],
                Err("takes[1] is gone"),
            ),
            (
                &["a c::takes[x3]", "a !c::takes[k7]", "a c::takes[z9]", "a !c::takes[p1]", "a c::takes[w4]"],
                Err("fails"),
            ),
            (&["doc~(line~3)", "doc~(line~5)"], Ok("1 test passed")),
            (&["a a", "a"], Err("harms 1 test")),
            (&["a !a", "!a a", "!a a", "a !a"], Err("a fails")),
            (&["a !b", "a !b !b", "a !b !b", "a !b"], Err("b fails")),
            (&["a !a !a", "a a !a"], Ok("2 tests passed")),
            (&["a b", "a !b", "a !b", "a b"], Err("b fails")),
            (&["a b", "a !b", "a", "a"], Err("b fails")),
            (&["a b", "a !b", "a b"], Ok("1 flaky test")),
            (&["a b", "a !b", "a !b", "a !b"], Ok("1 flaky test")),
            (&["a", "a !n"], Err("a new test must pass")),
            (&["a", "a n", "a n"], Err("must fail without the fix")),
            (&["a", "a m n", "a m !n"], Ok("1 of 2 new tests failed without")),
            (&["a", "a n", "a !file"], Ok("cannot load")),
            (&["a !p::[build~failed]", "a p::t", "a !p::[build~failed]"], Ok("could not be run without")),
            (&["a !p::[build~failed]", "a"], Err("is gone")),
            (&["", ""], Err("prove nothing")),
        ] {
            let mut left = runs.iter();
            let trees = Trees { before: 0, after: 1, unfixed: 2 };
            let ruling = by_report(&trees, |_, _| Ok(Ok(Arc::new(results(left.next().unwrap()))))).unwrap();
            let fits = match (&ruling, expected) {
                (Ok(said), Ok(words)) | (Err(said), Err(words)) => said.contains(words),
                _ => false,
            };
            assert!(fits && left.next().is_none(), "{runs:?}: {ruling:?}");
        }
    }

    #[test]
    fn a_worse_exit_code_counts_though_a_test_fails_anyway() {
        let ruling = by_report(&Trees { before: 1, after: 2, unfixed: 1 }, |code, _| {
            let mut results = results("a !b");
            results.code = code;
            Ok(Ok(Arc::new(results)))
        });
        assert_eq!(ruling.unwrap().unwrap_err(), "the test command exits with 2, and with 1 before the fix");
    }
}
