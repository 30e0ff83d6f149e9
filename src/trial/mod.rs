//! Trying a change: the only code that runs tests, repros and oracles in order to compare two trees.

mod cache;
pub mod detect;
mod inline;
mod probe;
pub mod reports;
pub mod trees;

use std::cell::OnceCell;

use cache::Cache;
pub use probe::{Input, Probe, Word, exit_of, word_of};

use crate::base::{Digest, Result, TreeId, some_of};
use crate::git::Repo;
use crate::rules::Suite;
use crate::rules::compare::{Comparison, Fate, Question, Run, Side, TestEdit, suites};
use crate::sandbox::Sandbox;

#[derive(Clone, Copy)]
pub struct Trees {
    /// `None` where there is nothing to compare with, so that every failure is the change's.
    pub before: Option<TreeId>,
    pub after: TreeId,
    /// The old code with the new tests.
    pub control: Option<TreeId>,
}

impl Trees {
    pub fn of(before: impl Into<Option<TreeId>>, after: TreeId) -> Self {
        Self {
            before: before.into(),
            after,
            control: None,
        }
    }
}

/// A thread needs a clone of its own. Clones share what they learn.
#[derive(Clone)]
pub struct Trials {
    pub sandbox: Sandbox,
    cache: Cache,
}

impl Trials {
    pub fn new(sandbox: Sandbox) -> Result<Self> {
        Ok(Self {
            cache: Cache::open(&sandbox)?,
            sandbox,
        })
    }

    /// The same, with all that was run before counted as run under another setup. The machine may have changed.
    pub fn afresh(sandbox: Sandbox) -> Result<Self> {
        cache::start_afresh(&sandbox)?;
        Self::new(sandbox)
    }

    pub fn repo(&self) -> &Repo {
        &self.sandbox.repo
    }

    /// Differs whenever a command could do something else on the same tree. `None` while nothing can run.
    pub fn setup(&self) -> Option<Digest> {
        self.sandbox.is_ready().then_some(self.cache.setup)
    }

    /// Those of the suites that judge the change from `before` to `after`, or that `also` picks, and that `story` has.
    pub fn judges(
        &self,
        all: &Probe,
        before: Option<TreeId>,
        after: TreeId,
        story: TreeId,
        also: impl Fn(&Suite) -> bool,
    ) -> Result<Option<Probe>> {
        let repo = self.repo();
        let changed = repo.changed(before.unwrap_or(repo.empty_tree()), after)?;
        let changed = Vec::from_iter(changed.into_iter().map(|delta| delta.path));
        let files = repo.paths_in(story)?;
        Ok(all.only(|suite| {
            suite.has_its_folder_in(&files) && (suite.is_for(&changed, &files) || also(suite))
        }))
    }

    /// What a claim about the tests on `tree` must add, where its edits of a manifest were not installed.
    pub fn caveat(&self, before: Option<TreeId>, tree: TreeId) -> Result<Option<String>> {
        let unseen = self.sandbox.unseen_manifests(before, tree)?;
        Ok((!unseen.is_empty()).then(|| {
            format!(
                "the edit of {} was not installed for them",
                some_of(unseen, 3)
            )
        }))
    }

    /// The first run on a tree.
    pub fn run(&self, probe: &Probe, tree: TreeId) -> Result<Run> {
        let mut runs = Vec::new();
        for (suite, part) in probe.parts() {
            runs.push((suite, self.run_alone(&part, tree)?));
        }
        Ok(suites::merge_runs(&runs))
    }

    /// The same for one of a probe's parts, with its tests under their own names.
    pub fn run_alone(&self, part: &Probe, tree: TreeId) -> Result<Run> {
        self.nth_run(part, tree, 0)
    }

    pub fn passes(&self, probe: &Probe, tree: TreeId) -> Result<bool> {
        Ok(self
            .run(probe, tree)?
            .is_ok_and(|results| results.exit.code == 0))
    }

    /// Whether `run` would cost nothing.
    pub fn has_run(&self, probe: &Probe, tree: TreeId) -> Result<bool> {
        for (_, part) in probe.parts() {
            if !self.cache.has(&part, tree)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn nth_run(&self, probe: &Probe, tree: TreeId, nth: usize) -> Result<Run> {
        self.cache
            .get(probe, tree, nth, || probe.run(&self.sandbox, tree))
    }

    /// What the change does to the probe's cases. Only the fates in `seeks` are made sure of.
    pub fn compare(&self, probe: &Probe, trees: Trees, seeks: &[Fate]) -> Result<Comparison> {
        let changed = OnceCell::new();
        let edit_of = |id: &str| {
            let read = || {
                trees
                    .before
                    .and_then(|before| trees::edits(self.repo(), before, trees.after).ok())
            };
            changed
                .get_or_init(read)
                .iter()
                .flatten()
                .map(|file| file.edit_of(id))
                .max()
                .unwrap_or(TestEdit::Untouched)
        };
        let question = Question {
            seeks,
            times: probe.times(),
            has_before: trees.before.is_some(),
            has_control: trees.control.is_some(),
            outgrows_setup: self.sandbox.is_outgrown(trees.before, trees.after)?,
            edit_of: &edit_of,
        };
        let mut compared = Vec::new();
        for (suite, part) in probe.parts() {
            let comparison = Comparison::of(&question, |side, nth| {
                let tree = match side {
                    Side::Before => trees.before,
                    Side::After => None,
                    Side::Control => trees.control,
                };
                self.nth_run(&part, tree.unwrap_or(trees.after), nth)
            })?;
            compared.push((suite, comparison));
        }
        Ok(Comparison::of_suites(compared))
    }
}
