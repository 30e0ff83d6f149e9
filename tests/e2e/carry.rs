//! Everyday git never costs a second review of the same change, and never sheds a finding.

use serde_json::json;

use crate::support::{World, fake_secret, lines};

fn with_shared_file() -> World {
    World::with(&[], &[("a.py", &lines("a", 40))])
}

#[track_caller]
fn carried(w: &World) {
    let status = w.json("status", 0);
    assert!(
        status["chain"]
            .as_array()
            .unwrap()
            .iter()
            .any(|link| link["kind"] != "pass"),
        "{status:#}"
    );
}

#[test]
fn a_reorder_a_squash_and_a_rebase_over_a_rename_are_carried_even_after_a_prune() {
    let w = with_shared_file();
    w.reviewed(&[("a.py", &(lines("a", 40) + "mine = 1\n"))]);
    let second = w.reviewed(&[("b.py", "b = 1\n")]);
    w.git(&format!(
        "reset -q --hard main && git cherry-pick {second} {second}~1"
    ));
    carried(&w);
    w.git("reset --soft main && git commit -m Squashed");
    w.git("reflog expire --expire=now --all && git gc -q --prune=now");
    w.git("switch main && git mv a.py moved.py && git commit -m Move && git push --no-verify && git switch work");
    w.git("rebase main");
    w.rt("status").ok().says(&format!(
        "..{second:.7}: adversarial, scripted, pass 2 of cycle work"
    ));
    w.pushes("HEAD");
    assert_eq!(w.calls("").len(), 2);
}

#[test]
fn work_built_on_a_carry_is_carried_again_as_one_change() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    for round in 0..2 {
        w.advance_main(&[("theirs.py", &format!("theirs = {round}\n"))]);
        w.git(if round == 0 {
            "rebase origin/main"
        } else {
            "merge --no-edit origin/main"
        });
        w.commit(&[("Cargo.lock", &format!("version = {round}\n"))]);
        w.reviewed(&[("a.py", &format!("a = {}\n", round + 2))]);
        assert!(!w.last_brief("adversary").contains("theirs"));
    }
    w.advance_main(&[("theirs.py", "theirs = 9\n")]);
    w.git("switch -c landing origin/main && git merge --squash work && git commit -m Squashed");
    w.pushes("HEAD:main");
    assert_eq!(w.calls("").len(), 3);
}

#[test]
fn a_stack_survives_its_bottom_being_squashed_onto_main() {
    let w = World::new();
    let bottom = w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("switch -c top");
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.pushes("work top");
    w.advance_main(&[("a.py", "a = 1\n"), ("c.py", "c = 1\n")]);
    w.git(&format!("rebase --onto origin/main {bottom}"));
    w.pushes("--force top");
    assert_eq!(w.calls("").len(), 2);
}

#[test]
fn a_change_of_which_part_has_landed_is_carried() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.advance_main(&[("a.py", "a = 1\n"), ("c.py", "c = 1\n")]);
    w.git("rebase origin/main");
    carried(&w);
}

#[test]
fn part_of_a_reviewed_change_is_not_carried() {
    let w = World::new();
    w.commit(&[("guard.py", "check = 1\n")]);
    let second = w.reviewed(&[("use.py", "use = 1\n")]);
    w.git(&format!("switch -c other main && git cherry-pick {second}"));
    w.clears("HEAD");
}

#[test]
fn a_merge_that_drops_the_other_side_is_reviewed_as_the_revert_that_it_is() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.advance_main(&[("fix.py", "their_fix = 1\n")]);
    w.git("merge -s ours --no-edit origin/main");
    assert_eq!(w.json("diff-from HEAD^", 0)["outcome"], "clean");
    w.clears("HEAD");
    assert!(w.last_brief("adversary").contains("- their_fix = 1"));
}

#[test]
fn after_a_conflict_only_the_resolution_is_reviewed() {
    for (start, finish) in [
        ("rebase origin/main", "rebase --continue"),
        ("merge origin/main", "commit --no-edit"),
    ] {
        let w = World::with(&[], &[("gone.py", "old = 1\n")]);
        w.write("README.md", "Mine.\n");
        w.git("rm -q gone.py && git add README.md");
        w.reviewed(&[("big.py", "already_seen = 1\n"), ("Cargo.lock", "mine\n")]);
        w.advance_main(&[
            ("README.md", "Theirs.\n"),
            ("gone.py", "edited = 1\n"),
            ("Cargo.lock", "theirs\n"),
            ("new.py", "landed = 1\n"),
        ]);
        w.sh(&format!("git {start}")).exits(1);
        w.write("README.md", "Both.\n");
        w.write("Cargo.lock", "both\n");
        w.git(&format!("add . && git {finish}"));
        w.clears("HEAD");
        let brief = w.last_brief("adversary");
        assert!(
            ["+ Both.", "- Mine.", "- Theirs.", "=== gone.py"]
                .iter()
                .all(|text| brief.contains(text)),
            "{brief}"
        );
        assert!(
            !brief.contains("already_seen") && !brief.contains("landed ="),
            "{brief}"
        );
    }
}

#[test]
fn no_merge_driver_has_a_say() {
    let w = World::with(&[], &[(".gitattributes", "* merge=union\n")]);
    w.reviewed(&[("README.md", "Mine.\n")]);
    w.advance_main(&[("README.md", "Theirs.\n")]);
    w.git("rebase origin/main");
    w.clears("HEAD");
}

#[test]
fn findings_fixes_and_dismissals_follow_a_rebase() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.reviewed(&[("a.py", "mended = 1\n")]);
    let false_one = w.blocked(&[("b.py", "FLAW[two]\n")]);
    w.owner(&format!("dismiss {false_one}")).ok();
    let open = w.blocked(&[("c.py", "FLAW[three]\n")]);
    w.advance_main(&[("theirs.py", "theirs = 1\n")]);
    w.git("rebase origin/main");
    w.plan(json!({"adversary": "blind"}));
    w.rt("diff-from origin/main").exits(1);
    w.refused("HEAD")
        .says("1 critical finding is open")
        .says(&open[..8]);
    let calls = w.calls("").len();
    w.pushes("HEAD~1:refs/heads/work");
    assert_eq!(w.calls("").len(), calls);
}

#[test]
fn a_carry_brings_no_secret_in_a_commit_between() {
    let w = World::new();
    w.reviewed(&[("a.py", "token = None\n")]);
    w.git("reset -q --hard main");
    w.commit(&[("a.py", &format!("token = '{}'\n", fake_secret()))]);
    w.commit(&[("a.py", "token = None\n")]);
    let refusal = w.refused("HEAD").says("next: git rebase --interactive");
    assert!(!refusal.all().contains(&fake_secret()));
}

#[test]
fn same_base_carries_a_new_message_but_no_rebase() {
    let w = World::new();
    w.clone_config("[gate]\ncarry = 'same-base'\n");
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("commit --amend -m Reworded");
    carried(&w);
    w.advance_main(&[("b.py", "b = 1\n")]);
    w.git("rebase origin/main");
    w.clears("HEAD");
    w.clone_config("[gate]\ncarry = 'never'\n");
    w.reviewed(&[("a.py", "a = 2\n")]);
    w.advance_main(&[("b.py", "b = 2\n")]);
    w.git("merge --no-edit origin/main");
    w.clears("HEAD");
}

#[test]
fn work_built_on_a_carry_that_was_pushed_can_be_squashed() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("commit --amend -m Reworded");
    w.pushes("HEAD");
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.git("reset --soft main && git commit -m Squashed");
    carried(&w);
}

#[test]
fn a_merge_that_drops_one_hunk_of_a_file_that_both_sides_changed_is_no_better() {
    let w = with_shared_file();
    w.reviewed(&[("a.py", &(lines("a", 40) + "mine = 1\n"))]);
    w.advance_main(&[("a.py", &format!("their_fix = 1\n{}", lines("a", 40)))]);
    w.git("merge -s ours --no-edit origin/main");
    assert_eq!(w.json("diff-from HEAD^", 0)["outcome"], "clean");
    w.clears("HEAD");
    assert!(w.last_brief("adversary").contains("- their_fix = 1"));
}

#[test]
fn a_pass_from_a_stale_main_counts() {
    let w = with_shared_file();
    w.advance_main(&[("a.py", &format!("theirs = 1\n{}", lines("a", 40)))]);
    w.git("rebase origin/main");
    w.commit(&[("a.py", &format!("theirs = 2\n{}", lines("a", 40)))]);
    assert_eq!(w.json("diff-from main", 0)["outcome"], "signed-off");
}
