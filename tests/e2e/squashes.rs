//! A squash of a covered branch needs no review, however that branch came about.

use crate::support::{World, lines};
use crate::wall::{in_ci, team};

fn with_line(at: usize, value: &str) -> String {
    lines("line", 30).replace(
        &format!("line_{at} = {at}\n"),
        &format!("line_{at} = {value}\n"),
    )
}

/// Onto a trunk that has moved once more.
fn squash(w: &World) {
    w.advance_main(&[("last.py", "last = 1\n")]);
    w.git("branch -m long && git switch -c work origin/main --no-track");
    w.git("merge --squash long && git commit -m 'All of it'");
}

/// Two reviewed commits that have become one.
fn fixed_up() -> World {
    let w = World::with(&[], &[("a.py", &lines("line", 30))]);
    w.reviewed(&[("a.py", &with_line(5, "55"))]);
    w.reviewed(&[("a.py", &with_line(5, "56"))]);
    w.git("reset --soft HEAD~2 && git commit -m One");
    w
}

#[test]
fn after_a_fixup_and_any_number_of_merges() {
    let w = fixed_up();
    for turn in 0..3 {
        w.advance_main(&[("a.py", &with_line(20, &format!("'{turn}'")))]);
        w.git("merge --no-edit origin/main");
    }
    w.reviewed(&[("b.py", "b = 1\n")]);
    let chain = w.json("status", 0)["chain"].clone();
    assert_eq!(chain[0]["kind"], "carry", "{chain}");
    assert_eq!(chain.as_array().unwrap().len(), 2, "{chain}");
    squash(&w);
    w.pushes("HEAD");
}

#[test]
fn after_a_conflict_that_was_reviewed() {
    for is_pushed in [false, true] {
        let w = fixed_up();
        w.commit(&[("Cargo.lock", "1\n")]);
        if is_pushed {
            w.pushes("HEAD:refs/heads/long");
        }
        w.advance_main(&[("a.py", &with_line(5, "57"))]);
        w.sh("git merge origin/main").exits(1);
        w.reviewed(&[("a.py", &with_line(5, "58"))]);
        squash(&w);
        w.pushes("HEAD:main");
    }
}

#[test]
fn after_more_passes_than_one_record_has_fingerprints_for() {
    let w = World::new();
    for turn in 0..20 {
        w.reviewed(&[("a.py", &format!("a = {turn}\n"))]);
    }
    squash(&w);
    w.pushes("HEAD");
}

#[test]
fn of_merged_stories_also_where_their_commits_were_never_seen() {
    let (w, _) = team("");
    for name in ["a", "b", "c"] {
        w.git(&format!("switch -c {name} work"));
        w.reviewed(&[(&format!("{name}.py"), &format!("{name} = 1\n"))]);
    }
    w.git("switch work && git merge --no-edit a b c");
    w.git("reset --soft origin/main && git commit -m 'All of it'");
    w.rt("status").ok().says("and 2 more: adversarial");
    in_ci(&w, 1);
    w.rt("sync").ok();
    in_ci(&w, 0);
    assert_eq!(w.calls("").len(), 3);
}
