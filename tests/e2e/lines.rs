//! What a loop brings from its own line to the branch.

use serde_json::json;

use crate::support::World;

/// Every fix of a.py brings a new defect.
const SPOILS_A: &str = "sed -i s/mended/FLAW[n$$]/ a.py";

fn open_titles(w: &World) -> Vec<String> {
    let status = w.json("status", 1);
    let findings = status["findings"].as_array().unwrap().iter();
    let open = findings.filter(|finding| finding["status"] == "open");
    open.map(|finding| finding["title"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_fix_that_brings_a_defect_is_withheld_as_a_patch_and_status_does_not_suggest_the_loop_again() {
    let w = World::new();
    let head = w.commit(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"mend": "FLAW[two]"}));
    let result = w.json("loop", 3);
    assert_eq!(
        (w.git("rev-parse HEAD"), open_titles(&w)),
        (head, vec!["flaw-one".to_owned()])
    );
    assert_eq!(result["attempts"][0]["status"], "withheld");
    assert_eq!(w.git("for-each-ref refs/redteam/lines"), "");
    let status = w.json("status", 1);
    assert_eq!(status["next_actor"], "owner");
    let apply = result["discarded"][0]["apply"].as_str().unwrap();
    w.sh(status["next"].as_str().unwrap())
        .ok()
        .says("was withheld")
        .says("flaw-two")
        .says(apply);
    w.sh(apply).ok();
    assert_eq!(w.read("a.py"), "FLAW[two]\n");
    w.git("commit -am Mine");
    w.refused("HEAD");
}

#[test]
fn a_sound_fix_lands_beside_a_withheld_one_and_is_tested_and_reviewed_without_it() {
    let w = World::new();
    w.clone_config("[test]\ncommand = 'true'");
    let head = w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.plan(json!({"edit": SPOILS_A}));
    w.rt("loop").exits(3).says("withheld");
    assert_eq!(w.read("a.py") + &w.read("b.py"), "FLAW[one]\nmended\n");
    let tested = format!(
        "tree {:.12} was tested with true; no test broke",
        w.git("rev-parse HEAD^{tree}")
    );
    assert!(w.git(&format!("log {head}..")).contains(&tested));
    assert_eq!(open_titles(&w), ["flaw-one"]);
    assert_eq!(w.json("status", 1)["unreviewed"], json!([]));
    w.refused("HEAD");
}

#[test]
fn a_fix_that_fails_the_tests_without_a_withheld_one_is_withheld_too() {
    let w = World::new();
    w.clone_config("[test]\ncommand = '! grep -q mended b.py || ! grep -qF \"FLAW[one]\" a.py'");
    let head = w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.plan(json!({"edit": SPOILS_A}));
    w.rt("loop")
        .exits(3)
        .says("without the fixes that are withheld");
    assert_eq!(w.git("rev-parse HEAD"), head);
}

#[test]
fn a_fix_of_a_fix_is_folded_in_and_its_fixer_has_seen_the_first() {
    let w = World::new();
    let head = w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.plan(json!({"edit": "[ {name} != one ] || echo 'FLAW[left:major]' > a.py"}));
    let result = w.json("loop", 0);
    assert_eq!(
        w.git(&format!("log --reverse --format=%s --name-only {head}..")),
        "fix-1: Mend one\n\na.py\nfix-1: Mend two\n\nb.py"
    );
    assert_eq!(result["attempts"][0]["fix"], w.git("rev-parse HEAD~"));
    let brief = w.last_brief("fixer");
    assert!(
        brief.contains("flaw-one")
            && brief.contains("+FLAW[left:major]")
            && !brief.contains("Mend two")
    );
    assert_eq!(w.calls("adversary").len(), 3);
    w.pushes("HEAD");
}

#[test]
fn a_loop_that_is_cut_short_leaves_the_branch_alone_and_the_next_pays_for_nothing_twice() {
    let whole = 6;
    for most in 1..whole {
        let w = World::new();
        let head = w.commit(&[("a.py", "FLAW[one]\n")]);
        w.clone_config(&format!("[limits]\nmax_calls = {most}"));
        if w.rt("loop").all().contains("signed off:") {
            assert_eq!(most, whole - 1);
            continue;
        }
        assert_eq!(w.git("rev-parse HEAD"), head);
        w.clone_config("");
        w.rt("loop").ok();
        let calls = ["adversary", "verifier", "fixer"].map(|role| w.calls(role).len());
        assert_eq!(calls, [2, 2, 1], "after {most}");
    }
}

#[test]
fn a_draft_outlives_the_failure_of_its_verifier() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"verifier": "crash"}));
    w.rt("loop").exits(4);
    w.plan(json!({}));
    w.rt("loop").ok();
    assert_eq!(w.calls("fixer").len(), 1);
}

#[test]
fn fixes_that_wait_are_taken_together() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.write("b.py", "mine\n");
    let result = w.json("loop", 3);
    assert_eq!(
        (&result["reason"], w.read("a.py")),
        (&json!("waiting"), "FLAW[one]\n".into())
    );
    w.git("checkout b.py");
    w.sh(result["next"].as_str().unwrap()).ok();
    w.pushes("HEAD");
}

#[test]
fn fixes_that_waited_land_later_for_nothing() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.write("a.py", "mine\n");
    w.rt("loop").exits(3);
    w.git("checkout a.py");
    assert_eq!(w.json("loop", 0)["cost"]["calls"], 0);
}

#[test]
fn a_line_remembers_who_has_given_up_and_drops_the_fix_of_what_was_dismissed() {
    let w = World::new();
    w.blocked(&[
        ("a.py", "FLAW[one]\n"),
        ("b.py", "FLAW[two]\n"),
        ("c.py", "FLAW[three]\n"),
    ]);
    let edit = "case {name} in one) echo mended > a.py;; two) echo mended > b.py;; esac";
    w.plan(json!({"fixer": "idle", "edit": edit, "adversary": "crash"}));
    w.rt("loop").exits(4).says("your branch is as it was");
    w.plan(json!({}));
    let id = w.json("status", 1)["findings"][0]["id"].clone();
    w.owner(&format!("dismiss {id}")).ok();
    w.rt("loop").exits(3).says("was dismissed");
    assert_eq!(
        (w.sh("cat ?.py").stdout, w.calls("fixer").len()),
        ("FLAW[one]\nmended\nFLAW[three]\n".into(), 3)
    );
    w.rt("loop").ok();
}

#[test]
fn a_follow_up_that_leans_on_a_withheld_fix_is_withheld_too() {
    let w = World::new();
    let head = w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    let edit = "case {name} in one) echo 'FLAW[stays:major]' > a.py; echo pass > helper.py;; \
        two) echo 'FLAW[goes:major]' > b.py;; goes) echo 'import helper' > b.py;; esac";
    // Only proofs close anything here.
    let plan = json!({"fixer": "idle", "edit": edit, "proof": "python3 -BS {path}", "verifier": "confirmed"});
    w.plan(plan);
    w.rt("loop").exits(3);
    assert_eq!(w.git("rev-parse HEAD"), head);
}

#[test]
fn fixes_that_were_signed_off_and_taken_by_hand_start_the_count_of_rounds_afresh() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.write("a.py", "mine\n");
    let take = w.json("loop", 3)["next"].as_str().unwrap().to_owned();
    w.sh(&format!(
        "git checkout a.py && {take} && git commit --amend -m Reworded"
    ))
    .ok();
    w.commit(&[("a.py", "mended\nFLAW[two]\n")]);
    w.rt("loop").ok();
}

#[test]
fn what_was_found_on_the_line_is_checked_again_once_a_fix_is_withheld() {
    // The finding is in a file that neither the story nor a fix changes, so nothing else leads back to it.
    for (fails_if, lands) in [
        ("grep -q . b.py", true),
        ("grep -q mended a.py b.py", false),
    ] {
        let check = format!("if [ $1 = late ]; then ! {fails_if}; else ! grep -qs FLAW $2; fi");
        let w = World::with(
            &[],
            &[("old.py", "FLAW[late:major]\n"), ("check.sh", &check)],
        );
        w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
        let edit = "case {name} in one) echo mended > a.py; echo 'FLAW[late:major] FLAW[ours:major]' > new.py;; two) echo mended > b.py;; esac";
        w.plan(json!({"fixer": "idle", "edit": edit, "proof": "sh check.sh {name} {path}"}));
        w.rt("loop").exits(3);
        assert_eq!(w.read("b.py") == "mended\n", lands);
        assert!(!lands || open_titles(&w).contains(&"flaw-late".into()));
    }
}

#[test]
fn a_follow_up_that_builds_on_a_later_fix_is_folded_into_that_and_named_there() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    let edit = "case {name} in one) echo 'FLAW[left:major]' > a.py;; left) echo 'mended = 2' > b.py;; esac";
    w.plan(json!({"edit": edit}));
    w.rt("loop").ok();
    assert!(
        w.git("log -1").contains("folded in: Mend left")
            && !w.git("log -1 HEAD~").contains("folded")
    );
}
