//! Which story is built on which.

use super::memory::Memory;
use crate::base::{CommitId, TreeId};
use crate::rules::Unpublished;
use crate::rules::stack::{Branch, Move, Place, places};

/// `placed` fills in its tree.
fn made(to: CommitId, time: i64) -> Move {
    Move {
        to,
        tree: TreeId::from_bytes(&[0; 20]),
        time,
        is_a_jump: false,
    }
}

fn jump(to: CommitId, time: i64) -> Move {
    Move {
        is_a_jump: true,
        ..made(to, time)
    }
}

/// Each branch is where its last move went.
fn placed(m: &Memory, logs: &[&[Move]]) -> Vec<Place> {
    let branches = Vec::from_iter(logs.iter().map(|moves| {
        Branch {
            head: moves[moves.len() - 1].to,
            moves: moves
                .iter()
                .map(|own| Move {
                    tree: m.tree(own.to),
                    ..*own
                })
                .collect(),
        }
    }));
    let commits = branches.iter().flat_map(|own| m.unpublished(own.head).0);
    places(&branches, &Unpublished(commits.collect()))
}

fn parents(m: &Memory, logs: &[&[Move]]) -> Vec<Option<(usize, CommitId)>> {
    placed(m, logs).iter().map(|place| place.parent).collect()
}

#[test]
fn a_child_keeps_its_parent_when_that_moves_on_or_is_rewritten_whatever_the_clock_says() {
    let (mut m, root) = Memory::new();
    let a = m.add(&[root], "a=1");
    let b = m.add(&[a], "b=1");
    let c = m.add(&[b], "c=1");
    for later in [a, m.add(&[a], "a=2"), m.add(&[root], "a=2")] {
        for tick in [0, 1] {
            let logs: [&[Move]; 3] = [
                &[jump(b, 4 * tick), made(c, 5 * tick)],
                &[jump(a, 2 * tick), made(b, 3 * tick)],
                &[jump(root, 0), made(a, tick), made(later, 6 * tick)],
            ];
            assert_eq!(parents(&m, &logs), [Some((1, b)), Some((2, a)), None]);
        }
    }
}

#[test]
fn a_commit_that_was_moved_to_another_branch_is_not_the_first_ones_to_drop() {
    let (mut m, root) = Memory::new();
    let a = m.add(&[root], "a=1");
    let b = m.add(&[a], "b=1");
    let logs: [&[Move]; 2] = [&[made(a, 1), made(b, 2), jump(a, 4)], &[jump(b, 3)]];
    assert_eq!(parents(&m, &logs), [None, Some((0, a))]);
}

#[test]
fn two_stories_on_a_colleagues_branch_are_not_built_on_each_other() {
    let (mut m, root) = Memory::new();
    let theirs = m.add(&[root], "t=1");
    let [a, b] = [m.add(&[theirs], "a=1"), m.add(&[theirs], "b=1")];
    let logs: [&[Move]; 2] = [
        &[jump(theirs, 1), made(a, 1)],
        &[jump(theirs, 3), made(b, 4)],
    ];
    assert_eq!(placed(&m, &logs), [Place::default(), Place::default()]);
}

#[test]
fn a_merge_waits_for_its_sides_and_no_two_stories_wait_for_each_other() {
    let (mut m, root) = Memory::new();
    let [a, b] = [m.add(&[root], "a=1"), m.add(&[root], "b=1")];
    let [ab, ba] = [m.add(&[a, b], "b=1"), m.add(&[b, a], "a=1")];
    let after =
        |logs: &[&[Move]]| Vec::from_iter(placed(&m, logs).into_iter().map(|own| own.after));
    assert_eq!(
        after(&[&[made(a, 1)], &[made(b, 1), made(ba, 2)]]),
        [vec![], vec![0]]
    );
    let both: [&[Move]; 2] = [&[made(a, 1), made(ab, 2)], &[made(b, 1), made(ba, 2)]];
    assert_eq!(after(&both), [vec![1], vec![]]);
    assert_eq!(parents(&m, &both), [None, None]);
}

#[test]
fn a_parent_that_was_squashed_by_a_reset_is_still_the_parent() {
    let (mut m, root) = Memory::new();
    let a = m.add(&[root], "a=1");
    let b = m.add(&[a], "b=1");
    let mended = m.add(&[a], "a=2");
    let squashed = m.add(&[root], "a=2");
    let logs: [&[Move]; 2] = [
        &[
            made(a, 1),
            made(mended, 4),
            jump(root, 5),
            made(squashed, 6),
        ],
        &[jump(a, 2), made(b, 3)],
    ];
    assert_eq!(parents(&m, &logs), [None, Some((0, a))]);
}

#[test]
fn a_story_that_was_split_stands_on_its_first_part() {
    let (mut m, root) = Memory::new();
    let first = m.add(&[root], "a=1");
    let more = m.add(&[first], "a=2");
    let rest = m.add(&[more], "b=1");
    let logs: [&[Move]; 2] = [
        &[jump(first, 2), made(more, 3)],
        &[made(first, 1), made(rest, 4)],
    ];
    assert_eq!(parents(&m, &logs), [None, Some((0, more))]);
}
