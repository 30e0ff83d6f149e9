//! Which fix on a loop's line brought a finding, and which fixes land.

use crate::base::FindingId;
use crate::rules::line::{Brought, Clues, Places, chains, suspects};

fn places(digits: &str) -> Places {
    digits
        .bytes()
        .map(|digit| usize::from(digit - b'0'))
        .collect()
}

#[test]
fn a_proof_decides_the_blame_and_doubt_falls_on_every_fix() {
    // Who wrote its line, who touched its file, where its proof fails, whether its reviewer saw the story.
    let cases = [
        ("", "", "", false, "012"),
        ("", "02", "", false, "02"),
        ("2", "02", "", false, "2"),
        ("", "", "", true, ""),
        ("", "1", "", true, "1"),
        ("", "02", "..xx", false, "1"),
        ("", "02", "xxxx", false, ""),
        ("0", "02", "xxxx", false, "0"),
        ("", "0", "x..x", false, "2"),
        ("", "0", "....", false, "0"),
    ];
    for (line, file, proof, saw_the_story, wanted) in cases {
        let clues = Clues {
            present: places("012"),
            wrote_the_line: places(line),
            touched_the_file: places(file),
            proof_fails: proof.chars().map(|mark| mark == 'x').collect(),
            saw_the_story,
        };
        assert_eq!(
            suspects(&clues),
            places(wanted),
            "{line} {file} {proof} {saw_the_story}"
        );
    }
}

/// Each letter is a finding. `brought` has words such as `x01`, for one with two suspects. Gives each chain's
/// places, with `!` if it is withheld.
fn sifted(targets: &str, brought: &str, open: &str) -> String {
    let id = |letter: u8| FindingId::of(&[&[letter]]);
    let ids = |letters: &str| Vec::from_iter(letters.bytes().map(id));
    let blame = |word: &str| Brought {
        id: id(word.as_bytes()[0]),
        suspects: places(&word[1..]),
    };
    let brought = Vec::from_iter(brought.split_whitespace().map(blame));
    let mut words = Vec::new();
    for chain in chains(&ids(targets), &brought, &ids(open)) {
        let mark = if chain.withheld_for.is_empty() {
            ""
        } else {
            "!"
        };
        words.push(String::from_iter(chain.fixes.iter().map(usize::to_string)) + mark);
    }
    words.join(" ")
}

#[test]
fn a_chain_lands_unless_something_open_speaks_against_any_of_it() {
    let cases = [
        ("ab", "", "", "0 1"),
        ("ab", "", "c", "0 1"),
        ("ab", "x0", "x", "0! 1"),
        ("ab", "x01", "x", "0! 1!"),
        ("ab", "x", "x", "0 1"),
        ("ab", "", "a", "0! 1"),
        ("ab", "a1", "a", "0 1!"),
        ("abx", "x0", "", "02 1"),
        ("abx", "x", "", "0 1 2"),
        ("abx", "x0 y2", "y", "02! 1"),
        ("abx", "x0", "a", "02! 1"),
        ("aba", "", "", "02 1"),
        // The follow-up may be what made the first fix sound.
        ("abx", "x01 y2", "y", "0! 12!"),
        ("abxy", "x0 y2", "", "023 1"),
    ];
    for (targets, brought, open, wanted) in cases {
        assert_eq!(
            sifted(targets, brought, open),
            wanted,
            "{targets}, {brought}, {open}"
        );
    }
}
