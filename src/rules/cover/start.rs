//! Where the next review must start, so that it costs least and covers the commit.

use std::collections::HashSet;
use std::rc::Rc;

use super::Cover;
use crate::base::{CommitId, Result, TreeId};
use crate::rules::{CarryMode, Merged, Record, Replay};

/// Earlier reviews that are tried as a starting point.
const REPLAYS: usize = 6;

#[derive(Clone, Debug)]
pub struct Start {
    /// `None` is the empty tree.
    pub base: Option<CommitId>,
    pub replay: Option<Replay>,
    /// What the diff starts from: the base's tree, with the replay merged onto it.
    pub from: Merged,
    /// The trees that were merged, to show a conflict that left no marker.
    pub sides: Vec<TreeId>,
}

impl Start {
    pub fn plain(base: Option<CommitId>, tree: TreeId) -> Self {
        Self {
            base,
            replay: None,
            from: Merged {
                tree,
                conflicts: Vec::new(),
            },
            sides: Vec::new(),
        }
    }
}

impl Cover<'_> {
    /// The latest covered ancestors of `tip`.
    pub fn frontier(&mut self, tip: CommitId) -> Result<Vec<CommitId>> {
        let parents = |id| {
            self.unpublished
                .get(id)
                .into_iter()
                .flat_map(|commit| commit.parents.iter().rev().copied())
        };
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut todo: Vec<CommitId> = parents(tip).collect();
        while let Some(id) = todo.pop() {
            if !seen.insert(id) {
                continue;
            }
            if self.covered(id)? {
                found.push(id)
            } else {
                todo.extend(parents(id))
            }
        }
        self.history.independent(&found)
    }

    /// The start that leaves out what is covered. With `reuse`, also what an earlier review of a like change has seen.
    pub fn start(&mut self, tip: CommitId, reuse: bool) -> Result<Start> {
        let mut frontier = self.frontier(tip)?;
        if frontier.len() > 1 && !self.may_merge(&frontier, &[]) {
            frontier = self
                .history
                .independent(&self.unpublished.between(&[], tip).boundary)?;
        }
        // Spanning an empty commit costs nothing, and leaves an unbroken run of records to carry later.
        let base = self.below_empty(frontier.first().copied());
        let plain = Start::plain(base, self.history.tree_of(base)?);
        if frontier.len() > 1 {
            return Ok(self.start_at_merge(&frontier)?.unwrap_or(plain));
        }
        let tree = self.history.tree(tip)?;
        let unreviewed = self.unpublished.between(&frontier, tip).commits;
        for &earlier in unreviewed.iter().skip(1).filter(|_| reuse) {
            if self.mended_in_prose(earlier, tree)?.is_some() {
                return Ok(Start::plain(Some(earlier), self.history.tree(earlier)?));
            }
        }
        if reuse && self.policy.gate.carry != CarryMode::Never {
            self.start_at_replay(tip, plain)
        } else {
            Ok(plain)
        }
    }

    fn start_at_merge(&mut self, frontier: &[CommitId]) -> Result<Option<Start>> {
        let sides = frontier
            .iter()
            .map(|&id| self.history.tree(id))
            .collect::<Result<Vec<_>>>()?;
        let (base, replay, from) = match self
            .as_change(frontier)?
            .filter(|_| self.policy.gate.carry == CarryMode::Merge)
        {
            Some((onto, change)) => {
                let merged =
                    self.history
                        .merge(change.base_tree, self.history.tree(onto)?, change.tree)?;
                (onto, Replay::Change(change.source), merged)
            }
            None => (
                frontier[0],
                Replay::Merge(frontier[1..].to_vec()),
                self.history.merge_all(frontier)?,
            ),
        };
        Ok(from.map(|from| Start {
            base: Some(base),
            replay: Some(replay),
            from,
            sides,
        }))
    }

    /// After an amend or a conflict, most of the change has been reviewed under another name.
    fn start_at_replay(&mut self, tip: CommitId, plain: Start) -> Result<Start> {
        let onto = plain.from.tree;
        let tree = self.history.tree(tip)?;
        let whole = self.edits(&plain.from, tree)?;
        let mut best = plain.clone();
        let mut least = whole;
        let paths = self.shown_paths(onto, tree)?;
        let mut tried = 0;
        for (change, _) in self.overlapping(&paths)? {
            // A change that is already under the base has nothing to give.
            let landed = plain.base == Some(change.source.head) || change.tree == onto;
            // A diff from uncommitted work would show, and put on record, lines that were never committed.
            let is_uncommitted = change.links.iter().any(|link| link.is_on_scratch());
            // A diff from fixes that a loop withheld would show the author's own code as a change that undoes them.
            let is_of_a_line = |link: &Rc<Record>| {
                link.pass()
                    .is_some_and(|pass| pass.on_a_line && pass.span.base == plain.base)
            };
            let is_withheld = change.links.iter().any(is_of_a_line)
                && plain
                    .base
                    .and_then(|base| self.unpublished.get(base))
                    .is_some();
            if tried == REPLAYS
                || is_withheld
                || landed
                || is_uncommitted
                || !self.may_carry(change.base_tree, onto)
                || self.grounds(&change)?.is_none()
            {
                continue;
            }
            tried += 1;
            let Some(from) = self.history.merge(change.base_tree, onto, change.tree)? else {
                continue;
            };
            let edits = self.edits(&from, tree)?;
            if edits < least {
                let replay = Some(Replay::Change(change.source));
                best = Start {
                    base: plain.base,
                    replay,
                    from,
                    sides: vec![onto, change.tree],
                };
                least = edits;
            }
        }
        Ok(best)
    }

    /// How much a reviewer would have to read: files first, since each costs its context too, then lines.
    fn edits(&self, from: &Merged, to: TreeId) -> Result<usize> {
        /// A file's heading and context, in lines.
        const FILE: usize = 10;
        let mut lines = 0;
        for delta in self
            .history
            .changed(from.tree, to)?
            .iter()
            .filter(|delta| !self.policy.excludes(&delta.path))
        {
            lines += FILE
                + self
                    .history
                    .changed_lines(delta)?
                    .iter()
                    .map(Vec::len)
                    .sum::<usize>();
        }
        Ok(lines)
    }
}
