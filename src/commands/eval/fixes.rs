//! `eval --fix`: the whole loop, on commits that brought a bug. The tests of the later fix say whether that is gone.

use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::cases::{CODE, Case};
use super::introduced::{LOOP_LINES, mended_with_a_test};
use super::score::Rate;
use crate::agent::Budget;
use crate::base::{Error, Notify, Reason, Result, TreeId, decode_lossy, interrupt, threads};
use crate::checks;
use crate::commands::scratch_repo::ScratchRepo;
use crate::commands::{Outcome, looping};
use crate::fix::{rebase, session};
use crate::git::{Edit, Repo};
use crate::review::{ReviewContext, ShownFinding, Subject};
use crate::rules::compare::{Comparison, Fate, Run, way_of};
use crate::rules::{Attempt, Cost, Delta, Mode};
use crate::trial::{Probe, Trees};

#[derive(Serialize, JsonSchema)]
pub struct FixEvaluation {
    pub reviewers: Vec<String>,
    /// The later fix's tests pass on the branch that the loop leaves.
    pub removed: Option<Rate>,
    /// A test that passed on the commit fails there.
    pub worse: Option<Rate>,
    pub signed_off: Option<Rate>,
    /// All that still blocks has a fixer's question.
    pub asked: Option<Rate>,
    pub median_calls: Option<f64>,
    pub cost: Cost,
    pub cases: Vec<FixRow>,
}

#[derive(Serialize, JsonSchema)]
pub struct FixCase {
    #[serde(flatten)]
    pub case: Case,
    /// The later fix's tests that fail on the commit and pass with its patch.
    pub tests: Vec<String>,
    /// The files that hold them.
    #[serde(skip)]
    test_files: Vec<Edit>,
}

#[derive(Serialize, JsonSchema)]
pub struct FixRow {
    #[serde(flatten)]
    pub case: FixCase,
    /// Null if the loop did not finish.
    pub result: Option<Left>,
    pub cost: Cost,
    pub error: Option<String>,
    #[serde(skip)]
    pub exit: u8,
}

/// What a loop has left.
#[derive(Serialize, JsonSchema)]
pub struct Left {
    pub removed: bool,
    pub broken_tests: Vec<String>,
    pub outcome: Outcome,
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// The titles of the findings that still block, and have no question.
    pub open: Vec<String>,
    pub questions: Vec<String>,
    pub findings: Vec<ShownFinding>,
    pub attempts: Vec<Attempt>,
    /// All that the loop has changed.
    pub patch: String,
}

impl Left {
    pub fn has_only_asked(&self) -> bool {
        self.open.is_empty() && !self.questions.is_empty()
    }
}

/// What every case is tried with.
pub struct Bench<'a> {
    policy: Option<Vec<u8>>,
    suite: Probe,
    reviewer: Option<&'a str>,
    budget: Arc<Budget>,
    notify: &'a dyn Notify,
}

impl<'a> Bench<'a> {
    /// The limits hold for all the cases together.
    pub fn of(
        subject: &Subject,
        reviewer: Option<&'a str>,
        notify: &'a dyn Notify,
    ) -> Result<Self> {
        let in_force = subject.judge_again()?.in_force;
        let suite = Probe::suite(&in_force.policy.test).ok_or_else(|| {
            Error::usage("`eval --fix` needs the project's tests, and none are set")
                .hint("`git redteam test --save` sets them up")
        })?;
        let limits = subject.gate.personal.settings.limits.clone();
        Ok(Self {
            policy: in_force.file.clone(),
            suite,
            reviewer,
            budget: Arc::new(Budget::new(limits, subject.gate.repo().state_dir())),
            notify,
        })
    }

    /// Up to `wanted` cases. The same history and seed give the same ones.
    pub fn pick(&self, subject: &Subject, wanted: usize, seed: u64) -> Result<Vec<FixCase>> {
        let repo = subject.gate.repo();
        let policy = &subject.judge()?.in_force.policy;
        let searching = self
            .notify
            .working("looking for commits that a later fix leads back to");
        let candidates = mended_with_a_test(repo, policy, subject.head(), seed)?;
        drop(searching);
        let mut cases = Vec::new();
        for case in candidates {
            interrupt::check()?;
            if cases.len() == wanted {
                break;
            }
            let _working = self.notify.working(&format!(
                "trying the later fix's tests on {:.7}",
                case.commit
            ));
            cases.extend(self.with_its_tests(repo, case)?);
        }
        if cases.is_empty() {
            let (least, most) = LOOP_LINES;
            let message = format!(
                "the history of {:.7} has no commit of {least} to {most} lines with a later fix whose tests fail on it and pass with that fix",
                subject.head()
            );
            return Err(Error::usage(message).hint(match repo.is_shallow() {
                true => "this clone is shallow; run `git fetch --unshallow`",
                false => {
                    "test.command must name its tests in a report, and work on older commits too"
                }
            }));
        }
        Ok(cases)
    }

    fn scratch<'r>(&self, repo: &'r Repo, case: &Case) -> Result<ScratchRepo<'r>> {
        let base = repo.commit(case.base.unwrap_or(case.commit))?.tree;
        ScratchRepo::new(repo, self.policy.as_deref(), (base, &[]), case.tree)
    }

    /// `None` unless the later fix applies to the commit, and mends a test there.
    fn with_its_tests(&self, repo: &Repo, case: Case) -> Result<Option<FixCase>> {
        let fix = repo.commit(case.fixed_by.unwrap_or(case.commit))?;
        let unfixed = repo
            .commit(*fix.parents.first().unwrap_or(&case.commit))?
            .tree;
        let changed = repo.changed(unfixed, fix.tree)?;
        repo.fetch_blobs(&changed)?;
        let (tests, mut code): (Vec<Delta>, Vec<Delta>) =
            changed.into_iter().partition(|delta| delta.path.is_test());
        code.retain(|delta| delta.path.has_extension(CODE));

        let scratch = self.scratch(repo, &case)?;
        let (repo, tree) = (scratch.repo(), scratch.tree()?);
        let graft = |files: &[Delta]| -> Result<Option<TreeId>> {
            let part = repo.edited(unfixed, &files_of(repo, fix.tree, files)?)?;
            Ok(rebase::onto(repo, unfixed, part, tree)?.ok())
        };
        let Some(patched) = graft(&code)? else {
            return Ok(None);
        };
        // Its edits to the tests, else its test files as they are, which may need what came later.
        for source in graft(&tests)?.into_iter().chain([fix.tree]) {
            let test_files = files_of(repo, source, &tests)?;
            let compared = self.compare(&scratch, patched, &test_files, &[Fate::Mended])?;
            let mended = compared
                .with(Fate::Mended)
                .filter(|own| own.after.is_some());
            let tests = mended.map(|own| own.id.clone()).collect_vec();
            if !tests.is_empty() {
                if self.is_older(&scratch, &test_files, &tests)? {
                    return Ok(None);
                }
                return Ok(Some(FixCase {
                    case,
                    tests,
                    test_files,
                }));
            }
        }
        Ok(None)
    }

    /// Whether the tests fail just so before the commit. Blame has then named one that only moved the bug.
    fn is_older(
        &self,
        scratch: &ScratchRepo<'_>,
        test_files: &[Edit],
        tests: &[String],
    ) -> Result<bool> {
        let parent = scratch.repo().commit(scratch.base())?.tree;
        let runs = self
            .compare(scratch, parent, test_files, &[Fate::New])?
            .runs;
        let said = |runs: &[Run]| {
            let failures = runs.iter().flatten().take(1).flat_map(|run| &run.failures);
            let own = failures.filter(|failure| tests.contains(&failure.id));
            own.map(|failure| way_of(failure.message.lines().next().unwrap_or_default()))
                .collect_vec()
        };
        Ok(said(&runs.before) == said(&runs.after))
    }

    /// The commit and `fixed`, each with these test files.
    fn compare(
        &self,
        scratch: &ScratchRepo<'_>,
        fixed: TreeId,
        test_files: &[Edit],
        seeks: &[Fate],
    ) -> Result<Comparison> {
        let (cx, subject) = scratch.open(self.reviewer, &self.budget, self.notify)?;
        let repo = scratch.repo();
        let trees = Trees::of(
            repo.edited(scratch.tree()?, test_files)?,
            repo.edited(fixed, test_files)?,
        );
        let trials = cx.trials(&subject)?;
        trials.sandbox.set_up(scratch.tree()?, self.notify)?;
        trials.compare(&self.suite, trees, seeks)
    }

    pub fn run(
        &self,
        cx: &ReviewContext<'_>,
        subject: &Subject,
        cases: Vec<FixCase>,
    ) -> Result<FixEvaluation> {
        let reviewers = super::reviewers(cx)?;
        session::fixer(cx, subject)?;
        let at_once = self.budget.limits.max_parallel.get().min(cases.len());
        let rows = threads::map(
            at_once,
            subject.gate.repo(),
            cases.into_iter(),
            |repo, case| {
                interrupt::check()?;
                let mut cost = Cost::default();
                let left = self.try_case(repo, &case, &mut cost);
                self.notify
                    .note(&format!("case {:.7} is done", case.case.commit));
                let error = left.as_ref().err();
                Ok(FixRow {
                    case,
                    cost,
                    exit: error.map_or(0, Error::exit_code),
                    error: error.map(|error| checks::mask(&error.message).into_owned()),
                    result: left.ok(),
                })
            },
        )?;
        interrupt::check()?;

        let finished = rows
            .iter()
            .filter_map(|row| Some((row.result.as_ref()?, row.cost.calls)))
            .collect_vec();
        let rate = |holds: fn(&Left) -> bool| {
            Rate::new(
                finished.iter().filter(|(left, _)| holds(left)).count(),
                finished.len(),
            )
        };
        let calls = finished
            .iter()
            .map(|&(_, calls)| calls)
            .sorted()
            .collect_vec();
        let median = || (calls[(calls.len() - 1) / 2] + calls[calls.len() / 2]) as f64 / 2.0;
        Ok(FixEvaluation {
            reviewers,
            removed: rate(|left| left.removed),
            worse: rate(|left| !left.broken_tests.is_empty()),
            signed_off: rate(|left| left.outcome == Outcome::SignedOff),
            asked: rate(Left::has_only_asked),
            median_calls: (!calls.is_empty()).then(median),
            cost: Cost::from_iter(&self.budget.calls()),
            cases: rows,
        })
    }

    fn try_case(&self, repo: &Repo, case: &FixCase, cost: &mut Cost) -> Result<Left> {
        let mut scratch = self.scratch(repo, &case.case)?;
        scratch.make_a_story(&decode_lossy(&repo.message(case.case.commit)?))?;
        let (cx, subject) = scratch.open(self.reviewer, &self.budget, self.notify)?;
        let looped = looping::code::run(&cx, &subject);
        *cost = Cost::from_iter(&cx.dispatcher.calls());
        let fixed = looped?.fixed;
        let summary = fixed.summary;
        if let Some(reason @ (Reason::Budget | Reason::Tests)) = summary.reason() {
            return Err(Error::escalated(
                reason,
                summary.message.unwrap_or_default(),
            ));
        }

        let left = scratch.repo().commit(summary.head)?.tree;
        let compared = self.compare(
            &scratch,
            left,
            &case.test_files,
            &[Fate::Broken, Fate::Mended],
        )?;
        let is_mended = |id: &String| compared.with(Fate::Mended).any(|own| own.id == *id);
        let blocking = || summary.judgement.verdict.blocking();
        Ok(Left {
            removed: case.tests.iter().all(is_mended),
            broken_tests: compared
                .with(Fate::Broken)
                .map(|own| own.id.clone())
                .collect(),
            outcome: summary.outcome(),
            reason: summary.reason(),
            open: blocking()
                .filter(|own| own.question().is_none())
                .map(|own| own.finding.title.clone())
                .collect(),
            questions: blocking()
                .filter_map(|own| own.question())
                .map(str::to_owned)
                .collect(),
            findings: summary.findings.clone(),
            attempts: fixed.fixes.attempts,
            patch: checks::mask(&scratch.repo().patch(scratch.tree()?, left)?).into_owned(),
        })
    }
}

/// The edits that make these files what they are in `tree`.
fn files_of(repo: &Repo, tree: TreeId, files: &[Delta]) -> Result<Vec<Edit>> {
    let edit = |Delta { path, .. }: &Delta| {
        // A submodule has no blob to copy.
        let entry = repo.entry(tree, path)?;
        Edit::whole(repo, path, entry.filter(|own| own.mode != Mode::Submodule))
    };
    files.iter().map(edit).collect()
}
