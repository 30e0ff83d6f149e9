//! `covered`: whether every change up to a commit is published or was reviewed.

mod carry;
mod links;
mod squash;
mod start;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

pub use carry::print;
pub use start::Start;

use super::{Fact, History, Policy, Record, Replay, Source, Unpublished};
use crate::base::{CommitId, RepoPath, Result};

/// No honest chain is this long; it keeps the recursion off the end of the stack.
const DEEPEST: usize = 400;

/// Why one commit is covered, given that its bases are.
#[derive(Debug)]
pub struct Link {
    pub head: CommitId,
    /// Empty for the empty tree.
    pub bases: Vec<CommitId>,
    pub how: How,
    /// Further reviewed changes that it carries, where it is a squash of several.
    pub also: Vec<Source>,
    /// The records behind the reviewed change that it carries or replays.
    pub through: Vec<Rc<Record>>,
    /// Excluded files in which it differs from what was reviewed.
    pub excluded: Vec<RepoPath>,
}

#[derive(Debug)]
pub enum How {
    /// A pass, a sign-off or a recorded carry ends here.
    Recorded(Rc<Record>),
    Carried(Source),
    /// A clean merge of covered commits.
    Merge,
    /// It changes nothing, excluded files aside.
    Empty,
}

impl Link {
    fn new(head: CommitId, bases: Vec<CommitId>, how: How) -> Self {
        Self {
            head,
            bases,
            how,
            also: Vec::new(),
            through: Vec::new(),
            excluded: Vec::new(),
        }
    }

    /// Every record that it rests on.
    pub fn records(&self) -> impl Iterator<Item = &Rc<Record>> {
        let own = if let How::Recorded(record) = &self.how {
            Some(record)
        } else {
            None
        };
        own.into_iter().chain(&self.through)
    }
}

/// Whether a pass with a gap that nobody accepted may be a link. It may, to say which gap is in the way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gaps {
    Refuse,
    Tolerate,
}

pub struct Cover<'a> {
    history: &'a dyn History,
    unpublished: &'a Unpublished,
    policy: &'a Policy,
    gaps: Gaps,
    known: HashMap<CommitId, Option<Rc<Link>>>,
    depth: usize,
    search: carry::Search,
    /// Why records that are there do not count.
    pub objections: BTreeSet<String>,
    pub met_a_gap: bool,
}

impl<'a> Cover<'a> {
    pub fn new(
        history: &'a dyn History,
        unpublished: &'a Unpublished,
        policy: &'a Policy,
        gaps: Gaps,
    ) -> Self {
        Self {
            history,
            unpublished,
            policy,
            gaps,
            known: HashMap::new(),
            depth: 0,
            search: carry::Search::default(),
            objections: BTreeSet::new(),
            met_a_gap: false,
        }
    }

    /// `commit` is a tip of the push or an ancestor of one.
    pub fn covered(&mut self, commit: CommitId) -> Result<bool> {
        if self.unpublished.get(commit).is_none() {
            return Ok(true);
        }
        if let Some(link) = self.known.get(&commit) {
            return Ok(link.is_some());
        }
        if self.depth >= DEEPEST {
            return Ok(false);
        }
        // Marked first, so that a record which names its own descendant as its base ends the search.
        self.known.insert(commit, None);
        self.depth += 1;
        let link = self
            .recorded(commit)
            .transpose()
            .or_else(|| self.carried(commit).transpose())
            .transpose();
        self.depth -= 1;
        let link = link?.map(Rc::new);
        let covered = link.is_some();
        self.known.insert(commit, link);
        Ok(covered)
    }

    fn all_covered(&mut self, commits: &[CommitId]) -> Result<bool> {
        for &commit in commits {
            if !self.covered(commit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A covered commit, or the first below it that changes more than excluded files.
    fn below_empty(&self, mut commit: Option<CommitId>) -> Option<CommitId> {
        while let Some(link) = commit.and_then(|id| self.known.get(&id)?.as_ref())
            && matches!(link.how, How::Empty)
        {
            commit = link.bases.first().copied();
        }
        commit
    }

    /// A commit that is not among the unpublished ones is published only if it is an ancestor at all.
    /// In a shallow clone, a record's base may be an unreviewed commit that was merely cut off.
    fn rests_on_known_history(&self, link: &Link) -> Result<bool> {
        for &base in link
            .bases
            .iter()
            .filter(|&&base| self.unpublished.get(base).is_none())
        {
            let boundary = self.unpublished.between(&[], link.head).boundary;
            let mut is_published = boundary.contains(&base);
            for &published in &boundary {
                is_published =
                    is_published || self.history.merge_bases(base, published)?.contains(&base);
            }
            if !is_published {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The links from published history up to covered `heads`, each after its bases.
    pub fn chain(&self, heads: &[CommitId]) -> Vec<Rc<Link>> {
        fn visit(
            cover: &Cover<'_>,
            id: CommitId,
            seen: &mut HashSet<CommitId>,
            chain: &mut Vec<Rc<Link>>,
        ) {
            if let (true, Some(Some(link))) = (seen.insert(id), cover.known.get(&id)) {
                for &base in &link.bases {
                    visit(cover, base, seen, chain);
                }
                chain.push(link.clone());
            }
        }
        let mut seen = HashSet::new();
        let mut chain = Vec::new();
        for &head in heads {
            visit(self, head, &mut seen, &mut chain);
        }
        chain
    }

    /// A pass, sign-off or carry that ends at `commit`, meets the policy, and starts at what is covered.
    fn recorded(&mut self, commit: CommitId) -> Result<Option<Link>> {
        for record in self.links_at(commit)? {
            let Some(span) = record.span() else { continue };
            let mut link = Link::new(
                commit,
                span.base.into_iter().collect(),
                How::Recorded(record.clone()),
            );
            if let Fact::Carry(carry) = &record.event.fact {
                link.also.clone_from(&carry.also);
                link.excluded.clone_from(&carry.excluded);
            }
            match record.replay() {
                None => {
                    if let Some(base) = span.base
                        && !self.covered(base)?
                        && let Some(earlier) = self.mended_in_prose(base, span.tree)?
                    {
                        link.bases = earlier
                            .span()
                            .and_then(|span| span.base)
                            .into_iter()
                            .collect();
                        link.through = vec![earlier];
                    }
                }
                Some(Replay::Merge(others)) if self.may_merge(&link.bases, &others) => {
                    link.bases.extend(others)
                }
                Some(Replay::Merge(_)) => continue,
                Some(Replay::Change(_)) => match self.behind(&record, span)? {
                    Some(records) => link.through = records,
                    None => continue,
                },
            }
            if self.all_covered(&link.bases)?
                && self.rests_on_known_history(&link)?
                && !self.hides_a_revert(&link, span)?
            {
                return Ok(Some(link));
            }
        }
        Ok(None)
    }
}
