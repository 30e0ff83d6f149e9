//! Trying the signed-off stories merged together on the trunk, with no model. It is advice, and records nothing.

use std::collections::BTreeSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::stacked::parents_first;
use crate::base::{CommitId, Error, Notify, RepoPath, Result, TreeId};
use crate::commands::board::{Progress, Row, State};
use crate::gate::Gate;
use crate::review::findings::tests::{broken, has_reviewed, stored};
use crate::rules::clash::clashes;
use crate::rules::compare::names::is_named;
use crate::rules::compare::{Comparison, Fate};
use crate::rules::{History, Merged, Status};
use crate::sandbox::{Commits, Sandbox};
use crate::trial::{Probe, Trees, Trials};

#[derive(Serialize, JsonSchema)]
pub struct Together {
    /// The commit of the trunk, as last fetched.
    pub trunk: CommitId,
    /// The signed-off stories that it lacks.
    pub stories: Vec<String>,
    /// Those of them that the tests were run on together.
    pub tested: Vec<String>,
    pub clashes: Vec<Clash>,
}

#[derive(Serialize, JsonSchema)]
pub struct Clash {
    /// A single story clashes with the trunk.
    pub stories: Vec<String>,
    pub conflicts: Vec<RepoPath>,
    /// The tests that pass on the trunk, or are new, and fail with these stories merged.
    pub broken_tests: Vec<String>,
}

struct Story {
    name: String,
    head: CommitId,
    /// It, and the stories whose commits it has, by their rows.
    rows: BTreeSet<usize>,
    /// The tests that the owner lets it break.
    excused: Vec<String>,
}

impl PartialEq for Story {
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head
    }
}

struct Trial<'a> {
    gate: &'a Gate,
    trunk: CommitId,
    /// Each with the stories that it is of.
    found: Vec<(Vec<&'a Story>, Clash)>,
}

/// `None` where there is no trunk, or nothing to merge into it.
pub fn try_them(gate: &Gate, rows: &[Row], notify: &dyn Notify) -> Result<Option<Together>> {
    let Some(trunk) = gate.trunk().and_then(|trunk| trunk.commit) else {
        return Ok(None);
    };
    let stories = ready(gate, rows)?;
    let is_built_on_the_trunk =
        |story: &Story| gate.repo().is_ancestor(trunk, story.head).unwrap_or(false);
    match &stories[..] {
        [] => return Ok(None),
        [only] if is_built_on_the_trunk(only) => return Ok(None),
        _ => {}
    }
    let mut trial = Trial {
        gate,
        trunk,
        found: Vec::new(),
    };
    trial.find_conflicts(&stories)?;
    let tested = trial.run_tests(&stories, notify)?;
    Ok(Some(Together {
        trunk,
        stories: names(&Vec::from_iter(&stories)),
        tested: names(&tested),
        clashes: trial.found.into_iter().map(|(_, clash)| clash).collect(),
    }))
}

fn names(stories: &[&Story]) -> Vec<String> {
    stories.iter().map(|story| story.name.clone()).collect()
}

/// The stories that wait for nothing but their merge, parents first.
fn ready(gate: &Gate, rows: &[Row]) -> Result<Vec<Story>> {
    let mut stories: Vec<Story> = Vec::new();
    for at in parents_first(rows) {
        let row = &rows[at];
        let is_signed_off = match row.verdict {
            State::SignedOff => true,
            State::Published => row.nothing_reviewed.is_none(),
            _ => false,
        };
        let is_ready =
            is_signed_off && row.detour.is_none() && !matches!(row.state, Some(Progress::Merged));
        let Some(head) = row.head.filter(|_| is_ready) else {
            continue;
        };
        if gate.trunk_without(head)?.is_none() || stories.iter().any(|own| own.head == head) {
            continue;
        }
        let findings = gate.judge(head)?.verdict.findings;
        let waived = findings
            .iter()
            .filter(|state| matches!(state.status, Status::Accepted | Status::Dismissed));
        stories.push(Story {
            name: row.story.clone(),
            head,
            rows: row.after.iter().copied().chain([at]).collect(),
            excused: waived
                .flat_map(|state| state.finding.origin.tests())
                .cloned()
                .collect(),
        });
    }
    Ok(stories)
}

impl<'a> Trial<'a> {
    fn merge(&self, stories: &[&Story]) -> Result<Merged> {
        let heads = stories.iter().map(|story| story.head);
        let commits = [self.trunk].into_iter().chain(heads).collect_vec();
        self.gate.history.merge_all(&commits)?.ok_or_else(|| {
            Error::io(format!(
                "{} cannot be merged in memory",
                names(stories).join(" and ")
            ))
        })
    }

    /// A clash that is known of some stories is no news of those that are built on them.
    fn add(&mut self, stories: &[&'a Story], conflicts: Vec<RepoPath>, broken_tests: Vec<String>) {
        let is_among_them =
            |known: &&Story| stories.iter().any(|own| known.rows.is_subset(&own.rows));
        let is_known = |(known, clash): &(Vec<&Story>, Clash)| {
            known.iter().all(is_among_them)
                && conflicts.iter().all(|path| clash.conflicts.contains(path))
                && broken_tests
                    .iter()
                    .all(|test| clash.broken_tests.contains(test))
        };
        if !self.found.iter().any(is_known) {
            let clash = Clash {
                stories: names(stories),
                conflicts,
                broken_tests,
            };
            self.found.push((stories.to_vec(), clash));
        }
    }

    /// Of each story with the trunk, and then of each pair.
    fn find_conflicts(&mut self, stories: &'a [Story]) -> Result<()> {
        let mut with_the_trunk = Vec::new();
        for story in stories {
            let conflicts = self.merge(&[story])?.conflicts;
            if !conflicts.is_empty() {
                self.add(&[story], conflicts.clone(), Vec::new());
            }
            with_the_trunk.push((story, conflicts));
        }
        for [(one, ones), (other, others)] in with_the_trunk.iter().array_combinations() {
            let mut conflicts = self.merge(&[one, other])?.conflicts;
            conflicts.retain(|path| !ones.contains(path) && !others.contains(path));
            if !conflicts.is_empty() {
                self.add(&[one, other], conflicts, Vec::new());
            }
        }
        Ok(())
    }

    /// `None` where code conflicts. A conflict in a changelog is in no test's way.
    fn tree_of(&self, stories: &[&Story]) -> Result<Option<TreeId>> {
        let merged = self.merge(stories)?;
        let can_be_tested = merged.conflicts.iter().all(RepoPath::is_prose);
        Ok(can_be_tested.then_some(merged.tree))
    }

    /// Returns the stories that they were run on: as many as merge, and need no package that the trunk lacks.
    fn run_tests(&mut self, stories: &'a [Story], notify: &dyn Notify) -> Result<Vec<&'a Story>> {
        let gate = self.gate;
        let policy = &gate.policy().test;
        let Some(suites) = Probe::suite(policy) else {
            return Ok(Vec::new());
        };
        let commits = Commits {
            head: self.trunk,
            published: Some(self.trunk),
            setup: Some(self.trunk),
        };
        let settings = &gate.personal.settings.sandbox;
        let sandbox = Sandbox::new(gate.repo(), settings, policy, commits)?;
        let trials = Trials::new(sandbox)?;
        let base = gate.history.tree(self.trunk)?;
        let compare = |stories: &[&Story]| -> Result<Option<Comparison>> {
            let Some(tree) = self.tree_of(stories)? else {
                return Ok(None);
            };
            gate.repo().write_merged(tree)?;
            let suites = trials.judges(&suites, Some(base), tree, tree, |_| false)?;
            let run = |suites| trials.compare(&suites, Trees::of(base, tree), &[Fate::Broken]);
            suites.map(run).transpose()
        };

        let _working = notify.working("running the tests on the stories merged together");
        let mut merging = Vec::new();
        for story in stories {
            merging.push(story);
            if self.tree_of(&merging)?.is_none() {
                merging.pop();
            }
        }
        // A failure may be for want of what a story adds.
        if compare(&merging)?.is_some_and(|all| all.has_lost_its_result()) {
            for story in std::mem::take(&mut merging) {
                let tree = self.tree_of(&[story])?.unwrap_or(base);
                gate.repo().write_merged(tree)?;
                if !trials.sandbox.is_outgrown(Some(base), tree)? {
                    merging.push(story);
                }
            }
        }
        if merging.is_empty() || !compare(&merging)?.is_some_and(|all| has_reviewed(&all)) {
            return Ok(Vec::new());
        }

        let broken_by = |stories: &[&Story]| -> Result<Vec<String>> {
            let comparison = compare(stories)?;
            let mut tests = Vec::from_iter(comparison.iter().flat_map(broken).map(stored));
            let excused = || stories.iter().flat_map(|story| &story.excused);
            tests.retain(|test| !excused().any(|name| is_named(test, name)));
            Ok(tests)
        };
        let mut found = Vec::new();
        for clash in clashes(&merging, |stories| Ok(!broken_by(stories)?.is_empty()))? {
            found.push((broken_by(&clash)?, clash));
        }
        for (tests, clash) in found {
            self.add(&clash, Vec::new(), tests);
        }
        Ok(merging)
    }
}
