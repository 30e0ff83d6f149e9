//! Stories that are built on each other, or meet on the trunk.

use serde_json::{Value, json};

use crate::shown::PROOF;
use crate::stories::story;
use crate::support::World;

/// Every name that a `*.uses` file holds must be in `lib`.
const POLICY: &str = "[review]\ntests = true\n[test]\n\
    command = 'for name in $(cat *.uses); do grep -qx $name lib || exit 1; done'\n";

fn world() -> World {
    let files = [
        (".redteam.toml", POLICY),
        ("lib", "old\nother\n"),
        ("app.uses", "other\n"),
    ];
    World::with(&[], &files)
}

fn child(w: &World, id: &str, parent: &str) -> World {
    story(w, &format!("{id} --from story/{parent}"))
}

fn row(board: &Value, id: &str) -> Value {
    let mut rows = board["stories"].as_array().unwrap().iter();
    rows.find(|row| row["story"] == id).unwrap().clone()
}

fn calls(w: &World) -> [usize; 3] {
    ["adversary", "verifier", "fixer"].map(|part| w.calls(part).len())
}

#[test]
fn a_merge_that_breaks_a_test_is_refused_under_any_message_until_it_is_mended() {
    let w = world();
    w.reviewed(&[("new.uses", "old\n")]);
    w.advance_main(&[("lib", "renamed\nother\n")]);
    w.git("merge --no-edit origin/main");
    w.refused("HEAD:main")
        .says("is reviewed, but its tree was not tested");
    assert_eq!(w.json("status", 1)["untested"], true);
    w.rt("review").exits(1).says("The change breaks the tests");
    w.git("reset --soft origin/main && git commit -qm Squashed");
    w.refused("HEAD:main").says("1 major finding is open");
    assert_eq!(calls(&w), [1, 0, 0]);

    w.plan(json!({"fixer": "idle", "edit": "echo renamed > new.uses"}));
    w.rt("loop").ok();
    w.pushes("HEAD:main");
}

#[test]
fn no_verifier_is_asked_about_an_old_proof_while_the_tests_are_broken() {
    let w = world();
    let proof = format!("grep -qx old lib && {PROOF}");
    w.plan(json!({"proof": proof, "mend": "pass"}));
    w.commit(&[("new.uses", "old\n"), ("a.py", "FLAW[a]\n")]);
    w.rt("loop").ok();
    let before = calls(&w);
    w.advance_main(&[("lib", "renamed\nother\n")]);
    w.git("rebase origin/main");
    for _ in 0..2 {
        w.rt("review").exits(1).says("The change breaks the tests");
    }
    assert_eq!(calls(&w), before);
    w.plan(json!({"fixer": "idle", "edit": "echo old >> lib"}));
    w.rt("fix").ok();
    let asked = w.calls("verifier").split_off(before[1]);
    let is_of_the_old_fix =
        |call: &Value| call["brief"].as_str().unwrap().contains("title: flaw-a");
    assert!(!asked.iter().any(is_of_the_old_fix), "{asked:?}");
}

#[test]
fn a_server_and_verify_say_that_a_carried_tree_was_not_tested() {
    let w = world();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.advance_main(&[("b.py", "b = 1\n")]);
    w.at(&w.remote).rt("init --server").ok();
    w.git("rebase origin/main");
    w.rt("sync").ok();
    w.rt("verify HEAD --base origin/main")
        .ok()
        .says("was not tested");
    w.sh("git push --no-verify origin HEAD")
        .ok()
        .says("that is left to CI");

    w.rt("review --to main").ok();
    assert_eq!(
        w.json("verify HEAD --base origin/main", 0)["untested"],
        false
    );
    assert_eq!(calls(&w), [1, 0, 0]);
}

#[test]
fn all_names_the_pairs_that_conflict_or_break_a_test_and_blocks_neither() {
    let w = world();
    story(&w, "calls").commit(&[("new.uses", "old\n"), ("NEWS.md", "calls\n")]);
    child(&w, "more", "calls").commit(&[("more.py", "m = 1\n")]);
    story(&w, "notes").commit(&[("NEWS.md", "notes\n")]);
    let renames = story(&w, "renames");
    renames.commit(&[("lib", "renamed\nother\n")]);
    assert_eq!(
        w.json("review --all", 0)["together"]["clashes"],
        json!([
            {"stories": ["calls", "notes"], "conflicts": ["NEWS.md"], "broken_tests": []},
            {"stories": ["calls", "renames"], "conflicts": [], "broken_tests": ["the test command"]},
        ])
    );
    renames.pushes("HEAD:main");
    w.rt("review --all")
        .ok()
        .says("calls with the trunk breaks");
    assert_eq!(calls(&w), [4, 0, 0]);
}

#[test]
fn a_stack_is_reviewed_once_and_fixed_once_and_the_board_brings_it_up_to_date() {
    let w = world();
    // Their names are against their order.
    story(&w, "S-3").commit(&[("a.py", "FLAW[a]\n")]);
    child(&w, "S-2", "S-3").commit(&[("b.py", "b_own = 1\n")]);
    let top = child(&w, "S-1", "S-2");
    top.commit(&[("c.py", "c_own = 1\n")]);
    w.rt("story list").ok().says("S-1 (on S-2)");

    let looped = w.json("loop --all", 1);
    assert_eq!((calls(&w)[0], calls(&w)[2]), (4, 1));
    let paid = calls(&w);
    w.rt("loop --all").exits(1).says("S-2 (behind S-3)");
    for id in ["S-2", "S-1"] {
        w.sh(row(&looped, id)["next"].as_str().unwrap()).ok();
    }
    w.rt("loop --all").ok();
    assert_eq!(calls(&w), paid);
    top.pushes("HEAD:main");
}

#[test]
fn a_child_follows_a_parent_that_was_amended_and_then_squashed_into_the_trunk() {
    let w = world();
    let parent = story(&w, "S-1");
    parent.commit(&[("a.py", "a = 1\n")]);
    let top = child(&w, "S-2", "S-1");
    top.commit(&[("b.py", "b = 1\n")]);
    w.rt("review --all").ok();
    let follow_the_board = || {
        w.sh(row(&w.json("story list", 0), "S-2")["next"]
            .as_str()
            .unwrap())
            .ok()
    };

    parent.write("a.py", "a = 2\n");
    parent.git("commit -qa --amend --no-edit");
    follow_the_board();
    w.rt("review --all").ok();
    w.advance_main(&[("a.py", "a = 2\n")]);
    follow_the_board();
    assert_eq!(top.git("rev-parse HEAD~1"), w.git("rev-parse origin/main"));
    top.pushes("HEAD:main");
    assert_eq!(calls(&w), [3, 0, 0]);
}

#[test]
fn no_fix_lands_in_a_bisection() {
    let w = World::new();
    let tree = story(&w, "S-1");
    for (name, text) in [("a.py", "FLAW[a]\n"), ("b.py", "b\n"), ("c.py", "c\n")] {
        tree.commit(&[(name, text)]);
    }
    tree.git("bisect start HEAD origin/main");
    let head = tree.git("rev-parse HEAD");
    w.rt("loop --all").exits(2).says("a bisection is under way");
    assert_eq!(calls(&w), [0, 0, 0]);
    tree.rt("loop").exits(3).says("git branch fix-");
    assert_eq!(tree.git("rev-parse HEAD"), head);
}

#[test]
fn all_runs_no_more_than_four_suites_at_once() {
    let w = World::new();
    let marks = w.root.join("marks");
    std::fs::create_dir(&marks).unwrap();
    let log = marks.join("log").display().to_string();
    w.clone_config(&format!(
        "[review]\ntests = true\n[test]\ncommand = 'echo + >> {log}; sleep 1; echo - >> {log}'\n\
         [sandbox]\nwrite = ['{}']\n",
        marks.display()
    ));
    for number in 0..7 {
        story(&w, &format!("S-{number}")).commit(&[(&format!("f{number}.py"), "x = 1\n")]);
    }
    w.rt("review --all").ok();
    let log = w.read(&log);
    let mut running = 0;
    for mark in log.lines() {
        running += if mark == "+" { 1 } else { -1 };
        assert!(running <= 4, "{log}");
    }
    assert_eq!(log.matches('+').count(), 8);
}

/// The tests need a service, which is down while the returned file exists.
fn with_a_service(w: &World) -> String {
    let flags = w.root.join("flags");
    std::fs::create_dir(&flags).unwrap();
    let flags = flags.display();
    w.clone_config(&format!(
        "[test]\nstart = '! test -e {flags}/down'\n[sandbox]\nread = ['{flags}']\n"
    ));
    format!("{flags}/down")
}

#[test]
fn an_outage_is_no_test_run_and_the_owner_can_vouch_in_its_place() {
    let w = world();
    let down = with_a_service(&w);
    w.reviewed(&[("new.uses", "old\n")]);
    w.advance_main(&[("lib", "renamed\nother\n")]);
    w.git("rebase origin/main");
    w.write(&down, "");
    assert_eq!(w.json("review", 3)["reason"], "tests");
    w.refused("HEAD");
    w.owner("sign-off").ok().says("vouches for this tree");
    w.git("commit --amend -m Reworded");
    assert_eq!(w.json("status", 0)["assurance"], "adversarial");
}

#[test]
fn tests_that_could_not_run_for_a_pass_are_tried_again() {
    let w = world();
    let down = with_a_service(&w);
    w.write(&down, "");
    w.reviewed(&[("new.uses", "gone\n")]);
    std::fs::remove_file(down).unwrap();
    w.rt("review").exits(1).says("The change breaks the tests");
    assert_eq!(calls(&w), [1, 0, 0]);
}

#[test]
fn a_child_with_a_merge_or_on_the_remote_is_brought_up_to_date_by_a_merge() {
    let w = world();
    let parent = story(&w, "S-1");
    parent.reviewed(&[("a.py", "a = 1\n")]);
    let merged = child(&w, "merged", "S-1");
    merged.commit(&[("b.py", "b = 1\n")]);
    w.advance_main(&[("t.py", "t = 1\n")]);
    merged.git("merge --no-commit origin/main");
    merged.commit(&[("adapted.py", "c = 1\n")]);
    let pushed = child(&w, "pushed", "S-1");
    pushed.reviewed(&[("d.py", "d = 1\n")]);
    pushed.pushes("HEAD");

    parent.reviewed(&[("a.py", "a = 2\n")]);
    let board = w.json("story list", 0);
    for id in ["merged", "pushed"] {
        w.sh(row(&board, id)["next"].as_str().unwrap()).ok();
    }
    assert_eq!(
        merged.read("adapted.py") + &merged.read("a.py"),
        "c = 1\na = 2\n"
    );
    pushed.clears("HEAD");

    w.advance_main(&[("a.py", "a = 2\n")]);
    w.sh(row(&w.json("story list", 0), "pushed")["next"]
        .as_str()
        .unwrap())
        .ok();
    assert_eq!(
        row(&w.json("story list", 0), "pushed")["built_on"]["behind"],
        false
    );
}

#[test]
fn all_does_not_take_a_story_in_a_rebase_for_signed_off() {
    let w = World::new();
    let tree = story(&w, "S-1");
    tree.commit(&[("a.py", "ours\n")]);
    w.advance_main(&[("a.py", "theirs\n")]);
    tree.sh("git rebase origin/main").exits(1);
    w.rt("review --all").exits(2).says("in a rebase");
}

#[test]
fn a_finding_that_an_outage_raised_ends_with_the_outage() {
    let w = world();
    let down = with_a_service(&w);
    w.rt("test").ok();
    w.commit(&[("a.py", "a = 1\n")]);
    w.write(&down, "");
    w.rt("review").exits(1).says("The change breaks the tests");
    std::fs::remove_file(down).unwrap();
    w.rt("review").ok().says("Tests: exits with 0");
}

#[test]
fn a_child_cannot_land_with_a_test_broken_that_its_parent_has_mended() {
    let w = world();
    w.advance_main(&[("red.uses", "missing\n")]);
    let parent = story(&w, "S-1");
    parent.reviewed(&[("lib", "old\nother\nmissing\n")]);
    let top = child(&w, "S-2", "S-1");
    top.reviewed(&[("lib", "old\nother\n"), ("b.py", "b = 1\n")]);
    parent.pushes("HEAD:main");
    let next = top.refused("HEAD:main").next_lines().remove(0);
    top.sh(&next).exits(1).says("The change breaks the tests");
}
