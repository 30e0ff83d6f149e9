//! What a change does to the tests: which it breaks, and which of its new ones would pass without it.

use serde::{Deserialize, Serialize};

use super::{Outcome, Results, Suite};
use crate::base::{Result, TreeId, count};
use crate::git::{Edit, Repo};
use crate::sandbox::Sandbox;

/// Stands for all the tests, where a run names none that fails.
pub const WHOLE_SUITE: &str = "the test command";

#[derive(Default, Serialize, Deserialize)]
pub struct Effect {
    /// Each test that fails on the change and not before it, twice over, with what it says.
    pub broken: Vec<(String, String)>,
    /// The new tests that pass with the change's source taken out.
    pub hollow: Vec<String>,
    pub skipped: Vec<String>,
    /// False where the tests gave no result on the change, or none passed.
    pub has_run: bool,
    /// What was run, in a clause.
    pub summary: String,
}

/// `old`, with the test files as `new` has them.
pub fn with_tests_of(repo: &Repo, old: TreeId, new: TreeId) -> Result<TreeId> {
    let mut edits = Vec::new();
    for delta in repo.changed(old, new)?.into_iter().filter(|delta| delta.path.is_test()) {
        let new = delta.new.map(|entry| repo.blob(entry.id).map(|blob| (entry.mode, blob))).transpose()?;
        edits.push(Edit { path: delta.path, new });
    }
    repo.edited(old, &edits)
}

/// What fails in a run, with what it says.
fn failures(run: &super::Run) -> Vec<(String, String)> {
    match run {
        Err(why) => vec![(WHOLE_SUITE.into(), why.clone())],
        Ok(results) if results.is_unexplained() => {
            vec![(WHOLE_SUITE.into(), format!("The test command exits with {}.\n{}", results.code, results.last_lines))]
        }
        Ok(results) => results.failures().iter().map(|own| (own.id.clone(), own.message.clone())).collect(),
    }
}

/// A run that gives no result says of no test that it passes.
pub fn fails(run: &super::Run, id: &str) -> bool {
    match run {
        Err(_) => true,
        Ok(results) if id == WHOLE_SUITE => results.is_unexplained(),
        Ok(results) => results.exactly(id) == Some(Outcome::Failed),
    }
}

impl Effect {
    /// The tests run before the change only if one fails or is new, and a second time only to tell flaky ones apart.
    pub fn of(suite: &Suite, repo: &Repo, sandbox: &Sandbox, base: TreeId, tree: TreeId) -> Result<Self> {
        let now = suite.run(sandbox, tree)?;
        let mut broken = failures(&now);
        let failing = broken.len();
        // With nothing published, every test is the change's own.
        let has_a_base = base != repo.empty_tree() || now.is_err();
        if failing > 0 && has_a_base {
            let before = suite.run(sandbox, base)?;
            // Where the suite could not run before, a test that fails now is the change's all the same.
            broken.retain(|(id, _)| !fails(&before, id) || (before.is_err() && now.is_ok() && id != WHOLE_SUITE));
        }
        let suspects = broken.len();
        if suspects > 0 {
            let again = suite.rerun(sandbox, tree)?;
            broken.retain(|(id, _)| fails(&again, id));
        }
        if !broken.is_empty()
            && has_a_base
            && let again @ Ok(_) = suite.rerun(sandbox, base)?
        {
            broken.retain(|(id, _)| !fails(&again, id));
        }

        let unrun =
            |broken, why: &str| Ok(Self { broken, summary: format!("could not run: {why}"), ..Self::default() });
        let results = match now {
            Ok(results) if results.passed() > 0 || failing == 0 => results,
            Ok(results) if !broken.is_empty() => {
                let summary = format!("exits with {}, and no test is seen to pass", results.code);
                return Ok(Self { broken, summary, ..Self::default() });
            }
            Ok(results) => return unrun(broken, &format!("no test passes, and it {}", results.ending)),
            Err(why) => return unrun(broken, &why),
        };
        let mut summary = if results.is_empty() {
            format!("exits with {}, and names no test", results.code)
        } else {
            format!("{} passed", count(results.passed(), "test"))
        };
        let others = [
            (broken.len(), "broken by the change"),
            (failing - suspects, "failed before it too"),
            (suspects - broken.len(), "flaky"),
            (results.skipped(), "skipped"),
        ];
        for (number, what) in others.into_iter().filter(|(number, _)| *number > 0) {
            summary += &format!(", {number} {what}");
        }
        let all = results.new_since(&Results::default()).into_iter();
        let skipped = all.filter(|id| results.exactly(id) == Some(Outcome::Skipped)).map(str::to_owned).collect();
        Ok(Self {
            broken,
            hollow: hollow(suite, repo, sandbox, (base, tree), &results)?,
            skipped,
            has_run: true,
            summary,
        })
    }
}

fn hollow(
    suite: &Suite,
    repo: &Repo,
    sandbox: &Sandbox,
    (base, tree): (TreeId, TreeId),
    results: &Results,
) -> Result<Vec<String>> {
    let changed = repo.changed(base, tree)?;
    let changes_tests = changed.iter().any(|delta| delta.path.is_test());
    let changes_source = changed.iter().any(|delta| !delta.path.is_test() && !delta.path.is_prose());
    if !changes_tests || !changes_source || results.is_empty() {
        return Ok(Vec::new());
    }
    let Ok(before) = suite.run(sandbox, base)? else { return Ok(Vec::new()) };
    let mut new = results.new_since(&before);
    new.retain(|id| results.exactly(id) == Some(Outcome::Passed));
    if new.is_empty() {
        return Ok(Vec::new());
    }
    let Ok(without) = suite.run(sandbox, with_tests_of(repo, base, tree)?)? else { return Ok(Vec::new()) };
    Ok(new.into_iter().filter(|id| without.exactly(id) == Some(Outcome::Passed)).map(str::to_owned).collect())
}
