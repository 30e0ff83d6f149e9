//! The pre-push hook.

use crate::support::World;

#[test]
fn an_unreviewed_push_is_refused_and_its_next_line_clears_it() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.clears("HEAD");
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    w.refused("HEAD").says("1 critical finding is open");
    w.commit(&[("a.py", "a = 2\n")]);
    w.clears("HEAD");
    assert_eq!(w.git("status --porcelain"), "");
}

#[test]
fn every_pushed_ref_is_judged_wherever_it_goes() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.git("tag light && git tag -a noted -m Noted && git switch main");
    for refs in ["work", "light", "noted", "--tags", "main:copy work", "work:main", "work:refs/for/main"] {
        w.refused(refs);
    }
    w.sh("git push --mirror origin").exits(1).says("next:");
    w.sh("git push ../remote.git work").exits(1).says("next:");
    w.clears("noted");
    w.pushes("work light");
    w.pushes(":work :light");
}

#[test]
fn a_push_to_a_path_is_cleared_by_its_next_line() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.git("init --bare ../other.git");
    for command in w.sh("git push ../other.git work").exits(1).next_lines() {
        w.sh(&command).ok();
    }
    w.git("push ../other.git work");
}

#[test]
fn a_tag_of_a_blob_passes_with_a_warning() {
    let w = World::new();
    w.git("tag key HEAD:README.md");
    w.sh("git push origin key").ok().says("warning");
}

#[test]
fn a_review_of_the_last_commit_does_not_clear_those_before_it() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.commit(&[("b.py", "b = 1\n")]);
    assert_eq!(w.json("diff-from HEAD~1", 0)["outcome"], "clean");
    w.rt("status").exits(1);
    w.clears("HEAD");
}

#[test]
fn an_exempt_ref_passes_but_publishes_nothing() {
    let w = World::with(&[], &[(".redteam.toml", "[gate]\nexempt_refs = ['refs/heads/wip/**']\n")]);
    w.commit(&[("a.py", "a = 1\n")]);
    w.pushes("HEAD:wip/a");
    w.refused("HEAD");
    assert!(w.calls("").is_empty(), "the gate calls no model");
}
