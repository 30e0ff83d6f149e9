//! The few stories that fail together among many.

use crate::rules::clash::clashes;

/// What is found where each of `bad` fails, and in how many tries.
fn found(count: u8, bad: &[&[u8]]) -> (Vec<Vec<u8>>, usize) {
    let mut tries = 0;
    let fail = |stories: &[u8]| {
        tries += 1;
        Ok(bad
            .iter()
            .any(|set| set.iter().all(|own| stories.contains(own))))
    };
    (clashes(&Vec::from_iter(0..count), fail).unwrap(), tries)
}

#[test]
fn stories_that_agree_take_one_try() {
    assert_eq!(found(20, &[]), (vec![], 1));
    assert_eq!(found(0, &[]), (vec![], 0));
}

#[test]
fn any_pair_among_sixteen_is_named_in_twelve_tries() {
    for one in 0..16 {
        for other in one + 1..16 {
            let (sets, tries) = found(16, &[&[one, other]]);
            assert_eq!(sets, [[one, other]]);
            assert!(tries <= 12, "{tries}");
        }
    }
}

#[test]
fn a_single_story_and_three_together_are_named_too() {
    assert_eq!(found(8, &[&[3], &[1, 4, 6]]).0, [vec![3], vec![1, 4, 6]]);
    assert_eq!(found(4, &[&[0, 1], &[0, 3]]).0, [[0, 1], [0, 3]]);
}
