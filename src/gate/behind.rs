//! The reviews behind a published commit.
//!
//! Nothing records where a published change began and ended, so this only seeks those ends. Whether a review covers
//! what lies between them is for the gate's own rule to say.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;

use super::{Gate, InForce, Judgement};
use crate::base::{CommitId, Result, TreeId};
use crate::rules::{
    Assurance, Entry, History, Hunk, Key, Link, Record, Replay, Span, Unpublished, assurance_of,
    cover,
};

/// How many of a commit's descendants are searched for a review that ends there.
const FARTHEST: usize = 256;
/// How many commits a change may have, if it was rebased with no record of that.
const LONGEST_CARRY: usize = 32;
/// Reviews that are tried for one fingerprint, and the links of each.
const SAME_PRINT: usize = 4;
const LINKS: usize = 16;

pub struct Behind {
    /// Of the end of the reviewed change, as if nothing after its start were published.
    pub judgement: Judgement,
    /// The links that span the commit; for a merge or a side branch, those of all that it brings.
    pub links: Vec<Rc<Link>>,
    /// Later commits of the change edited its lines, so the reviewer saw those only as they ended up.
    pub was_edited: bool,
}

impl Behind {
    pub fn records(&self) -> impl Iterator<Item = &Rc<Record>> {
        let all = self.links.iter().flat_map(|link| link.records());
        all.unique_by(|record| record.id)
    }

    /// The weakest. `None` if all that the change holds is gaps.
    pub fn assurance(&self) -> Option<Assurance> {
        self.records().filter_map(|own| assurance_of(own)).min()
    }

    fn is_worth_telling(&self) -> bool {
        let mut passes = self.records().filter_map(|record| record.pass());
        self.assurance().is_some() || passes.any(|pass| !pass.gaps.is_empty())
    }
}

/// Part of the history, read forwards.
pub struct Children(HashMap<CommitId, Vec<CommitId>>);

impl Children {
    pub fn of(commits: &Unpublished) -> Self {
        let edges = commits
            .0
            .iter()
            .flat_map(|(&id, commit)| commit.parents.iter().map(move |&parent| (parent, id)));
        Self(edges.sorted().into_group_map())
    }

    /// `commit` and some of its descendants, the nearest first.
    fn starting_at(&self, commit: CommitId) -> Vec<CommitId> {
        let mut found = vec![commit];
        let mut seen = HashSet::new();
        let mut at = 0;
        while at < found.len() && found.len() < FARTHEST {
            let children = self.0.get(&found[at]).into_iter().flatten();
            found.extend(children.filter(|&&child| seen.insert(child)));
            at += 1;
        }
        found
    }
}

struct Search<'a> {
    gate: &'a Gate,
    in_force: &'a Rc<InForce>,
    commit: CommitId,
}

impl Gate {
    /// The rules of the trunk, to keep.
    pub fn shared_trunk(&self) -> Option<Rc<InForce>> {
        self.trunk.clone()
    }

    /// `None` unless the judged commit is published, and a review has covered it.
    pub fn behind_published(&self, judgement: &Judgement) -> Result<Option<Behind>> {
        let commit = judgement.verdict.head;
        if !judgement.verdict.range.commits.is_empty() {
            return Ok(None);
        }
        let in_force = &judgement.in_force;
        let search = Search {
            gate: self,
            in_force,
            commit,
        };
        let trunk_without = self.trunk_without(commit)?;
        if let Some(trunk) = trunk_without
            && let Some(behind) = search.all_since(trunk)?
        {
            return Ok(Some(behind));
        }
        // `status` and the board ask too, mostly about the trunk, so a thousand tracking refs are read only if need be.
        let tips = match self.trunk().and_then(|trunk| trunk.commit) {
            Some(trunk) if trunk_without.is_none() => vec![trunk],
            _ => Vec::from_iter(self.published_tips(&in_force.policy, None)?),
        };
        let children = Children::of(&self.repo().unpublished(&tips, &[commit])?);
        self.behind(commit, &children, in_force)
    }

    /// The reviewed change with all that follows it up to `head`, whether that is covered or not.
    pub fn judge_onwards(&self, behind: &Behind, head: CommitId) -> Result<Judgement> {
        let bases = &behind.judgement.verdict.range.boundary;
        let unpublished = Rc::new(self.repo().unpublished(&[head], bases)?);
        let mut judgements = self.verdicts(&[head], &unpublished, &behind.judgement.in_force)?;
        Ok(judgements.swap_remove(0))
    }

    /// The nearest reviewed change that holds `commit`.
    pub fn behind(
        &self,
        commit: CommitId,
        children: &Children,
        in_force: &Rc<InForce>,
    ) -> Result<Option<Behind>> {
        let search = Search {
            gate: self,
            in_force,
            commit,
        };
        if let Some(behind) = search.of_a_merge()? {
            return Ok(Some(behind));
        }
        let heads = children.starting_at(commit);
        let later = HashSet::from_iter(heads.iter().copied());
        for (distance, &head) in heads.iter().enumerate() {
            // A record is cheap to find, and a fingerprint is not.
            let mut found = search.first_spanning(search.recorded_starts(head, &later)?, head)?;
            if found.is_none() && distance < LONGEST_CARRY {
                found = search.first_spanning(search.carried_starts(head)?, head)?;
            }
            if found.is_some() {
                return Ok(found);
            }
        }
        // Where part of a change had landed already, its fingerprint is off.
        match search.parents(commit)?[..] {
            [parent] => search.spanning(&[parent], commit),
            _ => Ok(None),
        }
    }
}

impl Search<'_> {
    /// None where a shallow clone ends.
    fn parents(&self, commit: CommitId) -> Result<Vec<CommitId>> {
        let parents = self.gate.history.commit(commit)?.parents;
        let are_here = parents.iter().all(|id| self.gate.repo().has(id.as_bytes()));
        Ok(if are_here { parents } else { Vec::new() })
    }

    /// The bases of each record that ends at `head`, unless it starts at one of the `later` commits.
    fn recorded_starts(
        &self,
        head: CommitId,
        later: &HashSet<CommitId>,
    ) -> Result<Vec<Vec<CommitId>>> {
        let mut starts = Vec::new();
        for record in self.gate.store().records(head)?.iter() {
            let Some(span) = record.span() else { continue };
            let mut bases = Vec::from_iter(span.base);
            if let Some(Replay::Merge(others)) = record.replay() {
                bases.extend(others);
            }
            let may_be_before =
                |base: &CommitId| !later.contains(base) && self.gate.repo().has(base.as_bytes());
            if bases.iter().all(may_be_before) {
                starts.push(bases);
            }
        }
        Ok(starts)
    }

    /// The commits below ours from which the change up to `head` has the fingerprint of a reviewed one.
    fn carried_starts(&self, head: CommitId) -> Result<Vec<Vec<CommitId>>> {
        let mut starts = Vec::new();
        let mut run = Vec::new();
        let mut at = head;
        let mut print = 0u32;
        while run.len() < LONGEST_CARRY
            && let [parent] = self.parents(at)?[..]
        {
            run.push(at);
            print = print.wrapping_add(self.print(parent, at)?);
            if run.contains(&self.commit) && self.restore_reviewed(print, parent, &run)? {
                starts.push(vec![parent]);
            }
            at = parent;
        }
        Ok(starts)
    }

    fn print(&self, from: CommitId, to: CommitId) -> Result<u32> {
        let history = &self.gate.history;
        let policy = &self.in_force.policy;
        cover::print(history, policy, history.tree(from)?, history.tree(to)?)
    }

    /// Whether any reviewed change has this fingerprint, which is that of the commits in `run`, the latest first.
    ///
    /// A clone that never had the story's branch lacks the reviewed trees, and the rule cannot carry them. So the run
    /// is merged back, in memory, from `onto` to each tree where such a review may have started. If it is the reviewed
    /// change, that makes the very trees that the records name. Any other result is never looked at.
    fn restore_reviewed(&self, print: u32, onto: CommitId, run: &[CommitId]) -> Result<bool> {
        let history = &self.gate.history;
        let heads = history.lookup(Key::print(print), SAME_PRINT)?;
        let is_missing = |head: &&CommitId| !self.gate.repo().has(head.as_bytes());
        for &head in heads.iter().filter(is_missing) {
            let spans = self.spans_up_to(head)?;
            for start in spans.iter().map(|span| span.base_tree).unique() {
                for &commit in run {
                    let merged =
                        history.merge(history.tree(onto)?, start, history.tree(commit)?)?;
                    let is_reviewed = merged.is_some_and(|own| own.tree == spans[0].tree);
                    // The earlier commits give the trees of the earlier passes, if this is where they started.
                    if commit == run[0] && !is_reviewed {
                        break;
                    }
                }
            }
        }
        Ok(!heads.is_empty())
    }

    /// Those that end at `head`, and then those that end where they start.
    fn spans_up_to(&self, head: CommitId) -> Result<Vec<Span>> {
        let mut spans = Vec::new();
        let mut ends = vec![head];
        for _ in 0..LINKS {
            let records = self.gate.store().on_commits(ends.drain(..).unique())?;
            for span in records.iter().filter_map(|record| record.span()) {
                ends.extend(span.base);
                spans.push(span.clone());
            }
        }
        Ok(spans)
    }

    /// `None` unless `head` is covered when only `bases` are published.
    fn covered(&self, bases: &[CommitId], head: CommitId) -> Result<Option<Judgement>> {
        let unpublished = Rc::new(self.gate.repo().unpublished(&[head], bases)?);
        let judgements = self.gate.verdicts(&[head], &unpublished, self.in_force)?;
        Ok(judgements.into_iter().find(|own| own.verdict.is_covered()))
    }

    fn of_a_merge(&self) -> Result<Option<Behind>> {
        let history = &self.gate.history;
        let [first, side, ..] = self.parents(self.commit)?[..] else {
            return Ok(None);
        };
        if let [fork] = history.merge_bases(first, side)?[..] {
            self.restore_reviewed(self.print(fork, side)?, fork, &[side])?;
        }
        self.all_since(first)
    }

    /// The reviews of all that the commit has and `base` lacks, if they cover it.
    fn all_since(&self, base: CommitId) -> Result<Option<Behind>> {
        let behind = self.covered(&[base], self.commit)?.map(|judgement| Behind {
            links: judgement.verdict.chain.clone(),
            judgement,
            was_edited: false,
        });
        Ok(behind.filter(Behind::is_worth_telling))
    }

    fn first_spanning(&self, starts: Vec<Vec<CommitId>>, head: CommitId) -> Result<Option<Behind>> {
        let mut tried = starts
            .into_iter()
            .unique()
            .map(|bases| self.spanning(&bases, head));
        tried.find_map(Result::transpose).transpose()
    }

    fn spanning(&self, bases: &[CommitId], head: CommitId) -> Result<Option<Behind>> {
        let Some(judgement) = self.covered(bases, head)? else {
            return Ok(None);
        };
        let spans_ours = |link: &&Rc<Link>| {
            let range = judgement.unpublished.between(&link.bases, link.head);
            range.commits.contains(&self.commit)
        };
        let Some(link) = judgement.verdict.chain.iter().find(spans_ours).cloned() else {
            return Ok(None);
        };
        let was_edited = match self.left_at(link.head)? {
            Left::All => false,
            Left::Some => true,
            Left::Nothing => return Ok(None),
        };
        let behind = Behind {
            judgement,
            links: vec![link],
            was_edited,
        };
        Ok(Some(behind).filter(Behind::is_worth_telling))
    }

    /// A review is of a range as a whole, and never sees what one commit adds and a later one takes away.
    fn left_at(&self, head: CommitId) -> Result<Left> {
        if head == self.commit {
            return Ok(Left::All);
        }
        let history = &self.gate.history;
        let before = history.tree_of(self.parents(self.commit)?.first().copied())?;
        let after = history.tree(self.commit)?;
        let end = history.tree(head)?;
        Ok(if history.has_the_change(end, before, after)? {
            Left::All
        } else if history.has_the_change(end, after, before)? {
            Left::Nothing
        } else if self.keeps_the_lines(before, after, end)? {
            Left::All
        } else {
            Left::Some
        })
    }

    /// A merge also conflicts where a later edit is only next to the commit's.
    fn keeps_the_lines(&self, before: TreeId, after: TreeId, end: TreeId) -> Result<bool> {
        let history = &self.gate.history;
        let text =
            |entry: Option<Entry>| entry.map_or(Ok(Some(String::new())), |own| history.text(own));
        for delta in history.changed(before, after)?.iter() {
            let last = history.entry(end, &delta.path)?;
            if last == delta.new {
                continue;
            }
            let (Some(old), Some(new), Some(last)) =
                (text(delta.old)?, text(delta.new)?, text(last)?)
            else {
                return Ok(false);
            };
            let later = history.hunks(&new, &last);
            let old_lines = Vec::from_iter(old.lines());
            let last_lines = Vec::from_iter(last.lines());
            for own in history.hunks(&old, &new) {
                let removed = lines_in(&old_lines, &own.old);
                let edits_it = |later: &Hunk| {
                    let replaces =
                        own.new.start.max(later.old.start) < own.new.end.min(later.old.end);
                    let touches = own.new.start <= later.old.end && later.old.start <= own.new.end;
                    let added = lines_in(&last_lines, &later.new);
                    replaces || (touches && added.iter().any(|line| removed.contains(line)))
                };
                if later.iter().any(edits_it) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// How much of a commit's change a later tree has.
enum Left {
    All,
    Some,
    Nothing,
}

fn lines_in<'a>(lines: &'a [&'a str], range: &Range<u32>) -> &'a [&'a str] {
    let range = range.start as usize..range.end as usize;
    lines.get(range).unwrap_or_default()
}
