//! Carrying a review over a rewrite. Fingerprints only suggest candidates; a real merge decides.

use itertools::Itertools;

use super::links::Reviewed;
use super::{Cover, How, Link};
use crate::base::{CommitId, Memo, RepoPath, Result, TreeId};
use crate::rules::{CarryMode, History, Key, Merged, Policy, Source};

/// Commits for which a carry is sought.
const COMMITS: usize = 256;
/// Ancestors of each that a change may have been put on, beside the one where its run starts.
const ANCESTORS: usize = 64;
/// Reviews that are tried for one fingerprint.
const SAME_PRINT: usize = 4;
/// Merges that are spent on reviews which merely touch the same files.
const GUESSES: usize = 4;
/// Commits that are tried as a squash of several reviewed changes.
const SQUASHES: usize = 4;
/// Files of a change by which reviews of the same files are looked up.
pub(super) const PATHS: usize = 8;

/// A reviewed change, and the files that its reviewers were shown, sorted.
pub(super) type Overlap = (Reviewed, Vec<RepoPath>);

#[derive(Default)]
pub(super) struct Search {
    commits: usize,
    guesses: usize,
    misses: usize,
    prints: Memo<(TreeId, TreeId), u32>,
    pub resolving: Vec<Source>,
}

/// A fingerprint of the lines that a change adds and removes. It is the same after a clean rebase,
/// and the fingerprints of successive changes add up to that of their squash.
pub fn print(history: &dyn History, policy: &Policy, from: TreeId, to: TreeId) -> Result<u32> {
    let mut sum = 0u32;
    for delta in history
        .changed(from, to)?
        .iter()
        .filter(|delta| !policy.excludes(&delta.path))
    {
        let weight = |entry: Option<_>| entry.map_or(Ok(0), |entry| history.weight(entry));
        sum = sum
            .wrapping_add(weight(delta.new)?)
            .wrapping_sub(weight(delta.old)?);
    }
    Ok(sum)
}

impl Cover<'_> {
    pub(super) fn carried(&mut self, id: CommitId) -> Result<Option<Link>> {
        let Some(commit) = self.unpublished.get(id) else {
            return Ok(None);
        };
        self.search.commits += 1;
        if self.policy.gate.carry == CarryMode::Never || self.search.commits > COMMITS {
            return Ok(None);
        }
        if commit.parents.len() > 1 {
            return self.merged(id, commit.tree, &commit.parents);
        }
        let ancestors = self.run_below(id);
        let Some(&bottom) = ancestors.first() else {
            return Ok(None);
        };
        let floor = self.history.tree_of(bottom)?;
        let height = self.print(floor, commit.tree)?;
        for &onto in &ancestors {
            let onto_tree = self.history.tree_of(onto)?;
            let wanted = height.wrapping_sub(self.print(floor, onto_tree)?);
            if wanted == 0
                && let Some(excluded) = self.only_excluded(onto_tree, commit.tree)?
                && self.all_covered(onto.as_slice())?
            {
                return Ok(Some(Link {
                    excluded,
                    ..Link::new(id, onto.into_iter().collect(), How::Empty)
                }));
            }
            for change in self.with_print(wanted)? {
                if let Some(link) = self.try_carry(id, onto, &change)? {
                    return Ok(Some(link));
                }
            }
        }

        // No one review has its fingerprint, so those of the same files are tried: each alone, then together.
        self.search.misses += 1;
        let may_squash =
            self.policy.gate.carry == CarryMode::Merge && self.search.misses <= SQUASHES;
        if self.search.guesses >= GUESSES && !may_squash {
            return Ok(None);
        }
        let paths = self.shown_paths(floor, commit.tree)?;
        let near = self.overlapping(&paths)?;
        let guessed = self.guess(id, bottom, &paths, &near)?;
        if guessed.is_some() || !may_squash {
            return Ok(guessed);
        }
        let parts = self.parts_within(&paths, near)?;
        for onto in [bottom, commit.parents.first().copied()]
            .into_iter()
            .dedup()
        {
            let wanted = height.wrapping_sub(self.print(floor, self.history.tree_of(onto)?)?);
            if let Some(link) = self.squashed(id, onto, wanted, &parts)? {
                return Ok(Some(link));
            }
        }
        Ok(None)
    }

    /// The latest reviewed changes with this fingerprint.
    pub(super) fn with_print(&mut self, print: u32) -> Result<Vec<Reviewed>> {
        let mut found = Vec::new();
        for head in self.history.lookup(Key::print(print), SAME_PRINT)? {
            found.extend(self.changes_ending_at(head)?);
        }
        found.retain(|change| change.print == print);
        Ok(found)
    }

    /// Where part of a change has landed already, its fingerprint is off, though it still merges cleanly.
    fn guess(
        &mut self,
        id: CommitId,
        onto: Option<CommitId>,
        paths: &[RepoPath],
        near: &[Overlap],
    ) -> Result<Option<Link>> {
        let from = self.history.tree_of(onto)?;
        for (change, touched) in near {
            if self.search.guesses < GUESSES
                && change.base_tree != from
                && paths.iter().all(|p| touched.contains(p))
            {
                self.search.guesses += 1;
                if let Some(link) = self.try_carry(id, onto, change)? {
                    return Ok(Some(link));
                }
            }
        }
        Ok(None)
    }

    /// Recent reviewed changes that touch some of `paths`, with all that they touch; the closest match first.
    pub(super) fn overlapping(&mut self, paths: &[RepoPath]) -> Result<Vec<Overlap>> {
        let mut heads = Vec::new();
        for path in paths.iter().take(PATHS) {
            heads.extend(self.history.lookup(Key::reviewed(path), 4)?);
        }
        let mut found = Vec::new();
        for head in heads.into_iter().unique() {
            for change in self.changes_ending_at(head)?.into_iter().take(16) {
                let passes = self.grounds(&change)?.unwrap_or_default();
                let reviewed = passes
                    .iter()
                    .filter_map(|record| record.pass())
                    .flat_map(|p| &p.coverage.reviewed);
                found.push((change, Vec::from_iter(reviewed.sorted().dedup().cloned())));
            }
        }
        found.sort_by_cached_key(|(change, touched)| {
            let shared = paths
                .iter()
                .filter(|path| touched.binary_search(path).is_ok())
                .count();
            (
                std::cmp::Reverse(shared),
                touched.len() - shared,
                std::cmp::Reverse(change.links.len()),
            )
        });
        Ok(found)
    }

    /// The ancestors that a rewritten commit may sit on, the farthest first. The run stops at a merge:
    /// a change carried past one could silently drop what the merge brought in.
    fn run_below(&self, id: CommitId) -> Vec<Option<CommitId>> {
        let mut run = Vec::new();
        let mut at = Some(id);
        while let Some(commit) = at
            .and_then(|id| self.unpublished.get(id))
            .filter(|c| c.parents.len() < 2)
        {
            at = commit.parents.first().copied();
            if run.len() > ANCESTORS {
                run.pop();
            }
            run.push(at);
        }
        run.reverse();
        run
    }

    pub(super) fn print(&self, from: TreeId, to: TreeId) -> Result<u32> {
        self.search
            .prints
            .get((from, to), || print(self.history, self.policy, from, to))
    }

    pub(super) fn shown_paths(&self, from: TreeId, to: TreeId) -> Result<Vec<RepoPath>> {
        let changed = self.history.changed(from, to)?;
        Ok(changed
            .iter()
            .filter(|d| !self.policy.excludes(&d.path))
            .map(|d| d.path.clone())
            .collect())
    }

    /// The files in which two trees differ, if the policy excludes them all.
    pub(super) fn only_excluded(
        &self,
        one: TreeId,
        other: TreeId,
    ) -> Result<Option<Vec<RepoPath>>> {
        let changed = self.history.changed(one, other)?;
        Ok(changed
            .iter()
            .map(|delta| {
                self.policy
                    .excludes(&delta.path)
                    .then(|| delta.path.clone())
            })
            .collect())
    }

    pub(super) fn is_clean(&self, merged: &Merged) -> bool {
        merged
            .conflicts
            .iter()
            .all(|path| self.policy.excludes(path))
    }

    /// The excluded files in which `tree` differs from a merge, if that is all and the merge was clean.
    fn same_as(&self, merged: &Merged, tree: TreeId) -> Result<Option<Vec<RepoPath>>> {
        if self.is_clean(merged) {
            self.only_excluded(merged.tree, tree)
        } else {
            Ok(None)
        }
    }

    fn try_carry(
        &mut self,
        id: CommitId,
        onto: Option<CommitId>,
        change: &Reviewed,
    ) -> Result<Option<Link>> {
        let onto_tree = self.history.tree_of(onto)?;
        if !self.may_carry(change.base_tree, onto_tree) || !self.all_covered(onto.as_slice())? {
            return Ok(None);
        }
        let Some(merged) = self
            .history
            .merge(change.base_tree, onto_tree, change.tree)?
        else {
            return Ok(None);
        };
        let Some(excluded) = self.same_as(&merged, self.history.tree(id)?)? else {
            return Ok(None);
        };
        let link = Link::new(id, onto.into_iter().collect(), How::Carried(change.source));
        Ok(self.grounds(change)?.map(|through| Link {
            through,
            excluded,
            ..link
        }))
    }

    /// One of two commits as a reviewed change to put on the other. In that form a merge can be carried further.
    pub(super) fn as_change(
        &mut self,
        commits: &[CommitId],
    ) -> Result<Option<(CommitId, Reviewed)>> {
        let &[one, other] = commits else {
            return Ok(None);
        };
        let &[fork] = self.history.merge_bases(one, other)?.as_slice() else {
            return Ok(None);
        };
        // Onto the published side first: the change is then the author's own.
        let (first, second) = if self.unpublished.get(other).is_none() {
            (other, one)
        } else {
            (one, other)
        };
        for (onto, side) in [(first, second), (second, first)] {
            let mut changes = self.changes_ending_at(side)?;
            if changes.is_empty()
                && self.covered(side)?
                && let Some(below) = self.below_empty(Some(side))
            {
                changes = self.changes_ending_at(below)?;
            }
            for change in changes {
                if change.source.base == Some(fork) && self.grounds(&change)?.is_some() {
                    return Ok(Some((onto, change)));
                }
            }
        }
        Ok(None)
    }

    fn merged(&mut self, id: CommitId, tree: TreeId, parents: &[CommitId]) -> Result<Option<Link>> {
        let sides = self.history.independent(parents)?;
        if let Some((onto, change)) = self.as_change(&sides)?
            && let Some(link) = self.try_carry(id, Some(onto), &change)?
        {
            return Ok(Some(link));
        }
        if (sides.len() > 1 && !self.may_merge(&sides, &[])) || !self.all_covered(&sides)? {
            return Ok(None);
        }
        let Some(merged) = self.history.merge_all(&sides)? else {
            return Ok(None);
        };
        Ok(self.same_as(&merged, tree)?.map(|excluded| Link {
            excluded,
            ..Link::new(id, sides, How::Merge)
        }))
    }
}
