//! The gate for those who trust only a base: CI's `verify`, and what `sync` must sign for it.

use std::collections::BTreeSet;

use super::{Gate, InForce, Judgement, Refs};
use crate::base::{CommitId, Error, Result};
use crate::config::Personal;
use crate::git::Repo;
use crate::rules::{CarryMode, History};

impl Gate {
    /// Only `base` counts as published, and only its committed file as policy.
    pub fn for_base(repo: Repo, base: CommitId, name: &str) -> Result<Self> {
        let personal = Personal::none();
        let in_force = InForce::at(&repo, &personal, Some(base), Some(name.into()))?;
        Self::trusting(repo, personal, Some(in_force), Refs::Unknown)
    }

    /// The judgement of `tip`, or of the branch in it if it is only a forge's trial merge with the base.
    pub fn verify(&self, tip: CommitId) -> Result<Judgement> {
        let judgement = self.judge(tip)?;
        let verdict = &judgement.verdict;
        let history = &self.history;
        let is_cut = |id: &CommitId| {
            judgement
                .unpublished
                .get(*id)
                .is_some_and(|commit| commit.parents.is_empty())
        };
        if !verdict.is_signed_off()
            && self.repo().is_shallow()
            && verdict.range.commits.iter().any(is_cut)
        {
            return Err(Error::usage(format!("this checkout is shallow, and ends before {tip:.7} meets the base"))
                .hint("run `git fetch --unshallow`, or check out with `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab"));
        }
        // With merges carried, the rules have seen through it already.
        if let (&[base, branch], false) = (
            history.commit(tip)?.parents.as_slice(),
            verdict.is_covered() || verdict.is_blocked(),
        ) && judgement.in_force.policy.gate.carry != CarryMode::Merge
            && judgement.unpublished.get(base).is_none()
            && let [fork] = history.merge_bases(base, branch)?[..]
            && let Some(merged) = history.merge(
                history.tree(fork)?,
                history.tree(base)?,
                history.tree(branch)?,
            )?
            && merged.conflicts.is_empty()
            && merged.tree == history.tree(tip)?
        {
            return self.judge(branch);
        }
        Ok(judgement)
    }

    /// A server has never seen the commits from before a rebase, so it needs each carry on record. They are
    /// sought from the trunk, since CI will not count a pushed branch as published. Returns how many there were.
    pub fn record_carries_for_the_server(&self, tips: &[CommitId]) -> Result<usize> {
        let mut recorded = 0;
        for tip in BTreeSet::from_iter(tips.iter().copied()) {
            let judge = || match &self.trunk {
                Some(trunk) => self.judge_above(trunk.commit, tip, trunk),
                None => self.judge(tip),
            };
            let mut judgement = judge()?;
            if self.sign_own(&judgement)? > 0 {
                judgement = judge()?;
            }
            // Otherwise the review that is still due does so, once it has checked them again.
            if judgement.verdict.is_covered() {
                self.record_findings_from_scratch(&judgement)?;
            }
            recorded += self.record_carries(&judgement)?;
        }
        Ok(recorded)
    }
}
