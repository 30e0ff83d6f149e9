//! Carrying several reviews to one commit: the squash of a branch that was merged, picked or restacked from them.
//!
//! Such a branch is covered without a record of its own, so no fingerprint leads to it. But the fingerprints of its
//! parts add up to its own, and real merges then decide, as if each part had been cherry-picked.

use std::collections::HashMap;

use itertools::Itertools;

use super::carry::{Overlap, PATHS};
use super::links::Reviewed;
use super::{Cover, How, Link};
use crate::base::{CommitId, RepoPath, Result, TreeId};
use crate::rules::Key;

/// How many times more the index is asked about files that no part explains yet.
const LOOKS: usize = 4;
/// Parts for which the index is asked for all the rest in one piece.
const RESTS: usize = 16;
/// Sets of parts whose fingerprints are added up, the smallest first. Two such sets make a squash.
const SETS: usize = 1024;
/// Sets that add up, and are then merged.
const TRIES: usize = 3;

/// Sets of two or more `prints` that add up to `wanted`.
fn adding_up_to(wanted: u32, prints: &[u32]) -> impl Iterator<Item = Vec<u32>> {
    let mut by_sum = HashMap::new();
    let sets = prints.iter().copied().powerset().take(SETS);
    sets.filter_map(move |set| {
        let sum = set.iter().copied().fold(0, u32::wrapping_add);
        by_sum.entry(sum).or_insert_with(|| set.clone());
        let rest = by_sum.get(&wanted.wrapping_sub(sum))?;
        let whole = [&rest[..], &set[..]].concat();
        (whole.len() > 1 && whole.iter().all_unique()).then_some(whole)
    })
}

impl Cover<'_> {
    /// The reviewed changes that keep within `paths`. `near` are those that the first few paths lead to.
    pub(super) fn parts_within(
        &mut self,
        paths: &[RepoPath],
        mut near: Vec<Overlap>,
    ) -> Result<Vec<Reviewed>> {
        let paths = Vec::from_iter(paths.iter().sorted());
        let is_within = |(change, touched): &Overlap| {
            change.print != 0 && touched.iter().all(|own| paths.binary_search(&own).is_ok())
        };
        near.retain(is_within);
        let mut unasked = paths.iter().copied().skip(PATHS);
        for _ in 0..LOOKS {
            let is_unexplained = |path: &&RepoPath| {
                near.iter()
                    .all(|(_, touched)| touched.binary_search(path).is_err())
            };
            let next = unasked.by_ref().filter(is_unexplained).take(PATHS);
            let next = Vec::from_iter(next.cloned());
            near.extend(self.overlapping(&next)?.into_iter().filter(is_within));
        }
        Ok(near.into_iter().map(|(change, _)| change).collect())
    }

    /// `id` as some of `parts` merged onto `onto`. `wanted` is the fingerprint of the change between the two.
    pub(super) fn squashed(
        &mut self,
        id: CommitId,
        onto: Option<CommitId>,
        wanted: u32,
        parts: &[Reviewed],
    ) -> Result<Option<Link>> {
        let prints = Vec::from_iter(parts.iter().map(|part| part.print).unique());
        let mut sets = Vec::from_iter(adding_up_to(wanted, &prints).take(TRIES));
        // No path leads to a sign-off, nor to the start of a long run of passes.
        for &print in prints.iter().take(RESTS) {
            let rest = wanted.wrapping_sub(print);
            if sets.len() < TRIES
                && rest != 0
                && !self.history.lookup(Key::print(rest), 1)?.is_empty()
            {
                sets.push(vec![rest, print]);
            }
        }
        for set in sets {
            if let Some(link) = self.try_squash(id, onto, set, parts)? {
                return Ok(Some(link));
            }
        }
        Ok(None)
    }

    fn try_squash(
        &mut self,
        id: CommitId,
        onto: Option<CommitId>,
        mut prints: Vec<u32>,
        parts: &[Reviewed],
    ) -> Result<Option<Link>> {
        if !self.all_covered(onto.as_slice())? {
            return Ok(None);
        }
        // A change may be on record under several names, and this clone may have the trees of only one.
        let mut changes = Vec::new();
        for &print in &prints {
            changes.extend(self.with_print(print)?);
        }
        changes.extend(parts.iter().cloned());

        let mut tree = self.history.tree_of(onto)?;
        let mut sources = Vec::new();
        let mut through = Vec::new();
        'merging: while !prints.is_empty() {
            for change in &changes {
                if let Some(at) = prints.iter().position(|&print| print == change.print)
                    && let Some(merged) = self.with_all_of(change, tree)?
                    && let Some(grounds) = self.grounds(change)?
                {
                    prints.swap_remove(at);
                    tree = merged;
                    sources.push(change.source);
                    through.extend(grounds);
                    continue 'merging;
                }
            }
            return Ok(None);
        }
        let excluded = self.only_excluded(tree, self.history.tree(id)?)?;
        let (Some(excluded), Some((&first, also))) = (excluded, sources.split_first()) else {
            return Ok(None);
        };
        Ok(Some(Link {
            also: also.to_vec(),
            through: through.into_iter().unique_by(|record| record.id).collect(),
            excluded,
            ..Link::new(id, onto.into_iter().collect(), How::Carried(first))
        }))
    }

    /// `onto` with `change`, if that merges cleanly and in full. A part that builds on another does so only after it.
    fn with_all_of(&self, change: &Reviewed, onto: TreeId) -> Result<Option<TreeId>> {
        let Some(merged) = self.history.merge(change.base_tree, onto, change.tree)? else {
            return Ok(None);
        };
        let fits = self.is_clean(&merged) && self.print(onto, merged.tree)? == change.print;
        Ok(fits.then_some(merged.tree))
    }
}
