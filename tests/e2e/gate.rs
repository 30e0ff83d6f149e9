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
    for refs in [
        "work",
        "light",
        "noted",
        "--tags",
        "main:copy work",
        "work:main",
        "work:refs/for/main",
    ] {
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
    let w = World::with(
        &[],
        &[(
            ".redteam.toml",
            "[gate]\nexempt_refs = ['refs/heads/wip/**']\n",
        )],
    );
    w.commit(&[("a.py", "a = 1\n")]);
    w.pushes("HEAD:wip/a");
    w.refused("HEAD");
    assert!(w.calls("").is_empty(), "the gate calls no model");
}

#[test]
fn a_pass_over_the_last_hundred_commits_does_not_clear_those_before() {
    let w = World::new();
    w.commit(&[("unreviewed.py", "a = 1\n")]);
    w.sh("for n in $(seq 104); do git commit -q --allow-empty -m $n; done")
        .ok();
    w.commit(&[("a.py", "a = 1\n")]);
    assert_eq!(w.json("diff-from HEAD~103", 0)["outcome"], "clean");
    w.refused("HEAD");
}

#[test]
fn only_the_gated_refs_of_the_very_remote_publish() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.git("config remote.origin/old.url ../old.git && git update-ref refs/remotes/origin/old/work HEAD");
    w.refused("HEAD");
    w.reviewed(&[("a.py", "a = 2\n")]);
    w.refused("refs/redteam/pins").says("this clone's own");

    // With no trunk, the exemption is in the published commit where the chain starts.
    let w = World::with(
        &[],
        &[(
            ".redteam.toml",
            "[gate]\nexempt_refs = ['refs/heads/wip/**']\n",
        )],
    );
    w.git("update-ref refs/remotes/origin/stable main && git remote set-head origin -d && git update-ref -d refs/remotes/origin/main");
    w.commit(&[("a.py", "a = 1\n")]);
    w.pushes("HEAD:refs/heads/wip/a");
    w.refused("HEAD");
}

#[test]
fn a_secret_that_only_a_merge_adds_is_found() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.advance_main(&[("b.py", "b = 1\n")]);
    w.git("merge -q --no-commit origin/main");
    w.commit(&[(
        "c.py",
        &format!("key = '{}'\n", crate::support::fake_secret()),
    )]);
    w.commit(&[("c.py", "key = None\n")]);
    w.rt("review").exits(1).says("GitHub token");
}

#[test]
fn a_finding_on_a_deleted_line_follows_an_amend_and_the_board_says_so() {
    let w = World::with(&[], &[("a.py", "check_the_password()\nlet_in()\n")]);
    let finding =
        serde_json::json!({"title": "No check", "path": "a.py", "quote": "check_the_password()"});
    w.plan(serde_json::json!({"report": {"adversary": {"findings": [finding]}}, "verifier": "confirmed"}));
    w.blocked(&[("a.py", "let_in()\n")]);
    let board = || w.json("story list", 0)["stories"][0].clone();
    assert_eq!(
        (&board()["verdict"], board()["assurance"].is_null()),
        (&"blocked".into(), true)
    );
    w.git("reset -q --hard main");
    w.commit(&[("a.py", "let_in()\n"), ("b.py", "b = 1\n")]);
    w.rt("status").exits(1).says("No check");
    w.git("reset -q --hard main");
    w.plan(serde_json::json!({}));
    w.reviewed(&[("b.py", "b = 1\n")]);
    assert_eq!(
        (&board()["verdict"], &board()["assurance"]),
        (&"signed-off".into(), &"adversarial".into())
    );
}

#[test]
fn a_finding_on_an_added_line_follows_it_into_another_change() {
    let w = World::new();
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    w.git("reset -q --hard main");
    w.commit(&[("a.py", "b = 1\na = FLAW[one]\n")]);
    w.rt("status").exits(1).says("flaw-one");
}

#[test]
fn a_review_that_does_not_count_is_not_mentioned_once_another_does() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("review --reviewer builtin");
    w.rt("status").exits(1).says("does not count");
    w.rt("review").ok();
    w.commit(&[("a.py", "a = 2\n")]);
    assert!(!w.rt("status").exits(1).all().contains("does not count"));
}
