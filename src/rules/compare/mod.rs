//! What did this change do to these cases? The one answer, for a repro, a suite and an oracle alike.

mod fate;
pub mod names;
mod results;
pub mod suites;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;

pub use fate::Fate;
use fate::{Seen, fate_of};
use names::{CaseKey, Index, SteadyNames, own_name, short_name, stand_in_for, without_parameters};
pub use results::{Disagreement, Exit, Failure, NoResult, Outcome, Results, Run, way_of};

use crate::base::Result;

/// The id of the command itself, as a case. It fails where its exit code says more than its tests do.
pub const COMMAND: &str = "the test command";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
    /// The old code with the new tests.
    Control,
}

/// What is asked of a change, and what is known of it without a run.
pub struct Question<'a> {
    /// The fates that the asker must be sure of. Runs are made for these alone: `New` takes one on each side.
    pub seeks: &'a [Fate],
    /// How many runs on each side make it sure that a case is broken or mended.
    pub times: usize,
    pub has_before: bool,
    pub has_control: bool,
    /// The change adds something that the setup lacks, so a failure may be the setup's.
    pub outgrows_setup: bool,
    /// What the change does to the source of the test with this id.
    pub edit_of: &'a dyn Fn(&str) -> TestEdit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestEdit {
    Untouched,
    /// Its file is edited.
    Touched,
    /// It may have been deleted or renamed.
    TakenOut,
}

#[derive(Clone, Default)]
pub struct Runs {
    pub before: Vec<Run>,
    pub after: Vec<Run>,
    pub control: Option<Run>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub id: String,
    pub fate: Fate,
    /// In the first run on each side that gave a result.
    pub before: Option<Outcome>,
    pub after: Option<Outcome>,
    pub on_control: Option<Outcome>,
}

impl Case {
    /// It was there before the change, and now fails, is skipped or is gone.
    pub fn is_harmed(&self) -> bool {
        self.before.is_some()
            && matches!(
                self.fate,
                Fate::Broken | Fate::Skipped | Fate::Gone | Fate::NoResult
            )
    }
}

pub struct Comparison {
    pub command: Fate,
    /// The named ones, sorted.
    pub cases: Vec<Case>,
    pub runs: Runs,
    /// The names that ids start with.
    suites: Vec<String>,
    index: OnceCell<Index>,
}

impl Comparison {
    /// Compares after as few runs as will answer the question. `run` is told how many were made on that side.
    pub fn of(
        question: &Question<'_>,
        mut run: impl FnMut(Side, usize) -> Result<Run>,
    ) -> Result<Self> {
        let mut runs = Runs {
            after: vec![run(Side::After, 0)?],
            ..Runs::default()
        };
        loop {
            let comparison = compare(runs, question);
            let Some(side) = comparison.wanted(question) else {
                return Ok(comparison);
            };
            runs = comparison.runs;
            match side {
                Side::Before => runs.before.push(run(side, runs.before.len())?),
                Side::After => runs.after.push(run(side, runs.after.len())?),
                Side::Control => runs.control = Some(run(side, 0)?),
            }
        }
    }

    /// The run that would tell more.
    fn wanted(&self, question: &Question<'_>) -> Option<Side> {
        let Runs {
            before,
            after,
            control,
        } = &self.runs;
        let seeks = |fate| question.seeks.contains(&fate);
        if question.has_before && before.is_empty() {
            // Until then, whatever fails reads as broken, and whatever passes as unchanged.
            let may_be_found = |fate: &Fate| match fate {
                Fate::Broken => [Fate::Broken, Fate::NoResult, Fate::Skipped]
                    .into_iter()
                    .any(|fate| self.has(fate)),
                Fate::Mended => self.has(Fate::Unchanged),
                _ => true,
            };
            return question
                .seeks
                .iter()
                .any(may_be_found)
                .then_some(Side::Before);
        }
        let may_be_chance = [Fate::Broken, Fate::Mended]
            .into_iter()
            .any(|fate| seeks(fate) && self.has(fate));
        if may_be_chance && after.len() < question.times {
            return Some(Side::After);
        }
        if may_be_chance && question.has_before && before.len() < question.times {
            return Some(Side::Before);
        }
        // It may have run out of time by chance, but to find that out takes as long again.
        if seeks(Fate::Broken) && self.has_lost_its_result() && after.len() == 1 {
            return Some(Side::After);
        }
        // One test goes and another comes: a second run tells whether they do that by themselves.
        if seeks(Fate::Gone)
            && self.has(Fate::Gone)
            && self.new_cases().next().is_some()
            && before.len() == 1
        {
            return Some(Side::Before);
        }
        let may_be_hollow =
            seeks(Fate::Hollow) && self.with(Fate::New).next().is_some() && !self.has(Fate::Broken);
        (may_be_hollow && question.has_control && control.is_none()).then_some(Side::Control)
    }

    pub fn with(&self, fate: Fate) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(move |case| case.fate == fate)
    }

    /// Of any case, or of the command.
    pub fn has(&self, fate: Fate) -> bool {
        self.command == fate || self.with(fate).next().is_some()
    }

    /// The ids of the cases with this fate, the command among them.
    pub fn ids_with(&self, fate: Fate) -> BTreeSet<&str> {
        let command = (self.command == fate).then_some(COMMAND);
        self.with(fate)
            .map(|case| case.id.as_str())
            .chain(command)
            .collect()
    }

    /// Those that the change brings, whatever their outcome.
    pub fn new_cases(&self) -> impl Iterator<Item = &Case> {
        self.cases
            .iter()
            .filter(|case| case.before.is_none() && case.after.is_some())
    }

    /// Whether a case that is gone has only new parameters: its test gains as many cases as it loses.
    pub fn is_replaced(&self, case: &Case) -> bool {
        let is_alike =
            |other: &&Case| without_parameters(&other.id) == without_parameters(&case.id);
        case.fate == Fate::Gone
            && self.new_cases().filter(is_alike).count()
                >= self.with(Fate::Gone).filter(is_alike).count()
    }

    /// Something has no result, though a run gave one.
    pub fn has_lost_its_result(&self) -> bool {
        self.has(Fate::NoResult)
            && (self.runs.before.iter().any(Result::is_ok) || self.after().is_ok())
    }

    /// Whether anything was seen to pass on the change.
    pub fn has_a_pass(&self) -> bool {
        self.runs
            .results_after()
            .is_ok_and(|all| all.iter().any(|results| results.has_a_pass()))
    }

    /// What the change gives, or why it gives nothing.
    pub fn after(&self) -> Result<&Results, NoResult> {
        self.runs.results_after().map(|results| results[0])
    }

    /// The fate of the test or file that a person means by `id`.
    pub fn fate_of(&self, id: &str) -> Option<Fate> {
        let index = self
            .index
            .get_or_init(|| Index::of(self.cases.iter().map(|case| case.id.as_str())));
        let mut found = index.find(id);
        if found.is_empty() {
            let in_suite = |suite: &String| index.find(&suites::id_in(Some(suite), id));
            found.extend(self.suites.iter().flat_map(in_suite));
        }
        found.into_iter().map(|at| self.cases[at].fate).min()
    }

    /// False where exit codes are all that is known.
    pub fn names_tests(&self) -> bool {
        self.cases.iter().any(|case| !case.id.ends_with(COMMAND))
    }
}

/// How pytest starts the message of the case that stands in for a module which did not load.
pub const NOT_COLLECTED: &str = "collection failure";

impl Runs {
    /// Never empty. A run with no result is outweighed only by a later one.
    fn results_after(&self) -> Result<Vec<&Results>, NoResult> {
        let names_tests = self
            .before
            .iter()
            .chain(&self.after)
            .flatten()
            .any(|run| !run.cases.is_empty());
        let is_mute = |run: &Results| names_tests && run.cases.is_empty();
        match self.after.last() {
            None => Err(NoResult::NotRun("it was not run".into())),
            Some(Err(why)) => Err(why.clone()),
            Some(Ok(last)) if is_mute(last) => Err(NoResult::NoTests(last.exit.clone())),
            Some(Ok(_)) => Ok(self
                .after
                .iter()
                .flatten()
                .filter(|run| !is_mute(run))
                .collect()),
        }
    }
}

/// A run, with each case under the name that it has in all runs.
struct Sheet<'a> {
    run: &'a Results,
    cases: BTreeMap<CaseKey, Outcome>,
}

/// Gives each case its fate.
pub fn compare(runs: Runs, question: &Question<'_>) -> Comparison {
    let old = Vec::from_iter(runs.before.iter().flatten());
    let new = runs.results_after().unwrap_or_default();
    let control = Vec::from_iter(runs.control.iter().flatten());
    let names = SteadyNames::of(&[&old, &new, &control]);
    let [old, new, control] = [old, new, control].map(|side| {
        Vec::from_iter(side.into_iter().map(|run| Sheet {
            run,
            cases: names.cases(run),
        }))
    });
    // A run before the change that gave no result had none of the cases.
    let unanswered = vec![Seen::Absent; runs.before.len() - old.len()];

    let mut cases = Vec::new();
    for key in old
        .iter()
        .chain(&new)
        .flat_map(|sheet| sheet.cases.keys())
        .collect::<BTreeSet<_>>()
    {
        let outcomes = |side: &[Sheet<'_>]| {
            Vec::from_iter(side.iter().map(|sheet| sheet.cases.get(key).copied()))
        };
        let seen = |side| Vec::from_iter(outcomes(side).into_iter().map(Seen::of));
        let first = |side| outcomes(side).first().copied().flatten();
        let mut fate = fate_of(
            &[seen(&old), unanswered.clone()].concat(),
            &seen(&new),
            first(&control),
        );
        // Nobody told it to skip, so it does that because of the code, as when an import fails.
        let always = |side, outcome| outcomes(side).iter().all(|own| *own == Some(outcome));
        if fate == Fate::Skipped
            && !old.is_empty()
            && always(&old, Outcome::Passed)
            && always(&new, Outcome::Skipped)
            && (question.edit_of)(&key.0) == TestEdit::Untouched
        {
            fate = Fate::Broken;
        }
        cases.push(Case {
            id: key.0.clone(),
            fate,
            before: first(&old),
            after: first(&new),
            on_control: first(&control),
        });
    }
    if let (Some(old), Some(new)) = (old.first(), new.first()) {
        explain_the_gone(&mut cases, old, new, question);
        explain_the_moved(&mut cases);
    }
    let [before, after] =
        [&old, &new].map(|side| Vec::from_iter(side.iter().map(|own| own.command(old.first()))));
    let mut command = fate_of(&[before, unanswered].concat(), &after, None);

    for fate in cases
        .iter_mut()
        .map(|case| &mut case.fate)
        .chain([&mut command])
    {
        if question.outgrows_setup && *fate == Fate::Broken {
            *fate = Fate::NoResult;
        }
    }
    Comparison {
        command,
        cases,
        runs,
        suites: Vec::new(),
        index: OnceCell::new(),
    }
}

impl Sheet<'_> {
    /// Its failing tests explain its exit code, unless that is worse than `usual` and they are no more than there.
    fn command<'s>(&'s self, usual: Option<&Self>) -> Seen<'s> {
        let code = self.run.exit.code;
        let explains = |key: &CaseKey| {
            usual.is_none_or(|usual| {
                code <= usual.run.exit.code || usual.cases.get(key) != Some(&Outcome::Failed)
            })
        };
        let is_explained = self
            .cases
            .iter()
            .any(|(key, outcome)| *outcome == Outcome::Failed && explains(key));
        if code == 0 || is_explained {
            Seen::Passed
        } else {
            Seen::Failed {
                code,
                way: &self.run.way,
            }
        }
    }
}

/// A case that stood for a file which did not load gives way to that file's tests. And a test that is missing from a
/// run that failed or skipped its whole file, though nobody took it out, was kept from running.
fn explain_the_gone(cases: &mut [Case], old: &Sheet<'_>, new: &Sheet<'_>, question: &Question<'_>) {
    if !cases.iter().any(|case| case.fate == Fate::Gone) {
        return;
    }
    let ids = || new.cases.keys().map(|(id, _)| id.as_str());
    let index = Index::of(ids());
    let short_names: HashSet<&str> = ids().map(short_name).collect();
    let unloaded = old
        .run
        .failures
        .iter()
        .filter(|failure| failure.message.starts_with(NOT_COLLECTED));
    let unloaded: HashSet<&str> = unloaded.map(|failure| failure.id.as_str()).collect();
    let newly_skipped = cases
        .iter()
        .filter(|case| case.fate == Fate::Skipped && case.before.is_none());
    let newly_skipped = Vec::from_iter(newly_skipped.map(|case| case.id.clone()));
    for case in cases.iter_mut().filter(|case| case.fate == Fate::Gone) {
        let id = case.id.as_str();
        // A package that builds again may have no test to show for it.
        let has_loaded =
            stand_in_for(id).is_some() || (unloaded.contains(id) && !index.find(id).is_empty());
        // A test that passes has run all the subtests that it has.
        let mut parents = id
            .match_indices('/')
            .map(|(at, _)| new.cases.get(&(id[..at].to_owned(), 0)));
        let is_missed = case.before == Some(Outcome::Passed)
            && !short_names.contains(short_name(id))
            && !parents.any(|parent| parent == Some(&Outcome::Passed));
        let was_stopped =
            new.run.exit.code != 0 || newly_skipped.iter().any(|file| id.starts_with(file));
        if has_loaded {
            case.fate = Fate::Mended;
        } else if is_missed && was_stopped && (question.edit_of)(id) != TestEdit::TakenOut {
            case.fate = Fate::Broken;
        }
    }
}

/// A test that failed already is no more broken for being in another file.
fn explain_the_moved(cases: &mut [Case]) {
    let left = cases
        .iter()
        .filter(|case| case.fate == Fate::Gone && case.before == Some(Outcome::Failed));
    let mut left = left.map(|case| own_name(&case.id)).counts();
    for case in cases
        .iter_mut()
        .filter(|case| case.fate == Fate::Broken && case.before.is_none())
    {
        if let Some(namesakes @ 1..) = left.get_mut(&own_name(&case.id)) {
            *namesakes -= 1;
            case.fate = Fate::AlreadyFailing;
        }
    }
}
