//! Stacks: which story is built on which. A commit belongs to the story whose branch had it first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::Unpublished;
use crate::base::{CommitId, TreeId};

/// An entry of a branch's reflog.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: CommitId,
    pub tree: TreeId,
    pub time: i64,
    /// The branch was made or reset there, so it brought no commit of its own.
    pub is_a_jump: bool,
}

pub struct Branch {
    pub head: CommitId,
    /// The oldest first.
    pub moves: Vec<Move>,
}

/// Stories are named by their places among the branches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The story that it is built on, and the last commit that it has of that one.
    pub parent: Option<(usize, CommitId)>,
    /// Every story of which it has commits. None of them comes after it in turn.
    pub after: Vec<usize>,
}

/// `off_trunk` holds the commits of all the branches that the trunk lacks.
pub fn places(branches: &[Branch], off_trunk: &Unpublished) -> Vec<Place> {
    let histories = Vec::from_iter(
        branches
            .iter()
            .map(|branch| off_trunk.between(&[], branch.head).commits),
    );
    let owners = owners(branches, &histories, off_trunk);
    let owner = |commit: &CommitId| owners.get(commit).copied().flatten();
    let mut forks = Vec::new();
    for (at, branch) in branches.iter().enumerate() {
        let first_parent = |id: &CommitId| off_trunk.get(*id)?.parents.first().copied();
        let line = std::iter::successors(Some(branch.head), first_parent);
        if let Some(parent) = line.filter_map(|id| owner(&id)).find(|&other| other != at) {
            let mut shared = histories[at].clone();
            shared.retain(|id| owner(id) == Some(parent));
            let fork = last_of(&shared, branches[parent].head, off_trunk);
            forks.extend(fork.map(|fork| (at, parent, fork)));
        }
    }
    // Once a story is split, each part has commits of the other, and the later fork tells how they stand now.
    forks.sort_by_cached_key(|&(_, _, fork)| Reverse(off_trunk.between(&[], fork).commits.len()));
    let mut places = vec![Place::default(); branches.len()];
    for (at, parent, fork) in forks {
        if !follows(&places, parent, at) {
            places[at].parent = Some((parent, fork));
            places[at].after.push(parent);
        }
    }
    for (at, history) in histories.iter().enumerate() {
        for other in history.iter().filter_map(owner).unique() {
            if !follows(&places, other, at) && !places[at].after.contains(&other) {
                places[at].after.push(other);
            }
        }
    }
    places
}

/// Whether `one` is `other`, or must wait for it.
fn follows(places: &[Place], one: usize, other: usize) -> bool {
    let mut seen = HashSet::new();
    let mut todo = vec![one];
    while let Some(at) = todo.pop() {
        if seen.insert(at) {
            todo.extend(&places[at].after);
        }
    }
    seen.contains(&other)
}

/// The commit that none of the others follows. After a merge of a rewritten branch there are two, and one is its head.
fn last_of(commits: &[CommitId], head: CommitId, graph: &Unpublished) -> Option<CommitId> {
    if commits.contains(&head) {
        return Some(head);
    }
    let below: HashSet<&CommitId> = commits
        .iter()
        .filter_map(|&id| graph.get(id))
        .flat_map(|commit| &commit.parents)
        .collect();
    commits.iter().copied().find(|id| !below.contains(id))
}

/// A reset does, unless it only began a squash.
fn leaves_work_behind(moves: &[Move], nth: usize) -> bool {
    let comes_back = |before: &Move| {
        moves[nth + 1..]
            .iter()
            .any(|later| later.tree == before.tree)
    };
    moves[nth].is_a_jump && !moves[..nth].last().is_some_and(comes_back)
}

/// A commit that a branch merely jumped to, as one of a colleague's, is nobody's.
fn owners(
    branches: &[Branch],
    histories: &[Vec<CommitId>],
    off_trunk: &Unpublished,
) -> HashMap<CommitId, Option<usize>> {
    let mut claims = Vec::new();
    for (at, branch) in branches.iter().enumerate() {
        let history: HashSet<&CommitId> = histories[at].iter().collect();
        let last_jump =
            (0..branch.moves.len()).rfind(|&nth| leaves_work_behind(&branch.moves, nth));
        for (nth, own) in branch.moves.iter().enumerate() {
            // What was amended or rebased is still the story's. What a reset took off it has moved to another.
            let is_kept = history.contains(&own.to) || Some(nth) > last_jump;
            claims.push((own.time, (is_kept && !own.is_a_jump).then_some(at), own.to));
        }
        if branch.moves.is_empty() {
            claims.push((i64::MAX, Some(at), branch.head));
        }
    }
    claims.retain(|&(_, _, commit)| off_trunk.get(commit).is_some());
    claims.sort_by_key(|&(time, owner, _)| (time, owner));

    let mut owners = HashMap::new();
    for &(_, owner, commit) in claims.iter().filter(|(_, owner, _)| owner.is_some()) {
        owners.entry(commit).or_insert(owner);
    }
    let mut seen = HashSet::new();
    for (_, owner, commit) in claims {
        let mut todo = vec![(commit, owner)];
        while let Some((id, above)) = todo.pop() {
            if let Some(commit) = off_trunk.get(id).filter(|_| seen.insert(id)) {
                let owner = *owners.entry(id).or_insert(above);
                todo.extend(commit.parents.iter().map(|&parent| (parent, owner)));
            }
        }
    }
    owners
}
