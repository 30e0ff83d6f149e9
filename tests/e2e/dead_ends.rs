//! Places where a hint could lead nowhere, or cost work.

use serde_json::json;

use crate::support::{World, fake_secret};
use crate::wall::{POLICY, publish, use_key};

#[test]
fn a_commit_that_leaves_the_findings_alone_is_no_round() {
    let w = World::new();
    w.clone_config("profile = 'skeptic'");
    w.blocked(&[("a.py", "FLAW[one:major]\n")]);
    for n in 0..4 {
        w.blocked(&[("b.py", &format!("b = {n}\n"))]);
    }
    assert_eq!(
        w.json("loop", 0)["rounds"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()["round"],
        1
    );

    let w = World::new();
    let id = w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.blocked(&[("a.py", "FLAW[one]\n# A try.\n")]);
    let stopped = w.json("loop", 3);
    assert_eq!(
        (&stopped["reason"], &stopped["next"]),
        (
            &json!("stagnation"),
            &json!(format!("git redteam show {id:.8}"))
        )
    );
}

#[test]
fn a_caller_can_review_a_document() {
    let w = World::new();
    w.rt("init --reviewer caller").ok();
    w.write("plan.md", "Drop the table.\n");
    let [next] = &w.rt("review --file plan.md").exits(3).next_lines()[..] else {
        panic!()
    };
    let brief = w.sh(&format!("{next} --json")).ok().json();
    assert!(brief["brief"].as_str().unwrap().contains("Drop the table."));
    w.write(
        "../report",
        json!({"ticket": brief["ticket"], "summary": "Sound.", "findings": []}).to_string(),
    );
    assert_eq!(w.json("submit ../report", 0)["documents"], "file:plan.md");
}

#[test]
fn the_fix_of_a_tag_or_of_a_branch_that_was_left_lands_on_no_other_branch() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.git("tag v1 && git switch -q main && git branch -D work");
    let looped = w.sh(&w.refused("v1").next_lines()[0]).exits(3);
    w.sh(&looped.next_lines()[0]).ok();
    assert_eq!(w.git("rev-parse HEAD"), w.git("rev-parse origin/main"));
    assert_eq!(
        w.git("show \"$(git branch --list 'fix-*' --format='%(refname)')\":a.py"),
        "mended"
    );
    w.refused("v1").says("It has a proven fix");
}

#[test]
fn no_fixer_is_paid_for_a_branch_in_a_moved_worktree() {
    let w = World::new();
    w.git("worktree add -q -b side ../side");
    let tip = w.at("side").commit(&[("a.py", "FLAW[one]\n")]);
    w.sh("mv ../side ../moved").ok();
    w.rt("loop --head side")
        .exits(2)
        .says("git worktree repair");
    assert!(w.git("rev-parse side") == tip && w.calls("fixer").is_empty());
}

#[test]
fn a_secret_below_a_merge_is_rewritten_on_a_new_branch_with_all_the_work() {
    let w = World::new();
    w.commit(&[("conf.py", &format!("token = '{}'\n", fake_secret()))]);
    w.advance_main(&[("theirs.py", "t = 1\n")]);
    w.git("merge --no-commit --no-ff origin/main");
    let tip = w.commit(&[("adapt.py", "adapted = 1\n")]);
    w.rt("review").exits(1);
    w.sh(&w.refused("work").next_lines()[0]).ok();
    w.reviewed(&[("conf.py", "token = None\n")]);
    w.pushes("HEAD");
    assert_eq!(
        (
            w.git("diff --name-only origin/main"),
            w.git("rev-parse work")
        ),
        ("adapt.py\nconf.py".into(), tip)
    );
}

#[test]
fn a_mirror_is_served_by_its_hints() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("init -q --bare ../backup.git && git remote add --mirror=push backup ../backup.git");
    for hint in w.sh("git push backup").exits(1).next_lines() {
        w.sh(&hint).ok();
    }
    assert_eq!(
        w.at("backup.git").git("for-each-ref --format='%(refname)'"),
        "refs/heads/main\nrefs/heads/work"
    );
}

#[test]
fn an_old_history_is_adopted_in_one_decision_and_a_new_secret_is_not() {
    let w = World::new();
    w.commit(&[("old.py", &format!("token = '{}'\n", fake_secret()))]);
    w.commit(&[("old.py", "")]);
    w.owner("sign-off --adopt")
        .exits(2)
        .says("is for a first push");
    w.git(
        "init -q --bare ../new.git && git remote remove origin && git remote add origin ../new.git",
    );
    w.sh("git push origin work")
        .exits(1)
        .says("sign-off --adopt");
    w.owner("sign-off").exits(2).says("With --adopt");
    w.rt("sign-off --adopt --reason Old").exits(3);
    w.owner("sign-off --adopt")
        .ok()
        .says("publishes the 1 accepted secret");
    w.pushes("work");
    let id = w.blocked(&[("new.py", &format!("token = '{}'\n", fake_secret()))]);
    w.owner(&format!("accept {id}")).exits(2);
}

#[test]
fn tags_below_a_ref_stand_or_fall_with_it() {
    let w = World::new();
    w.sh(
        "for n in 1 2 3 4 5; do echo $n > a.py; git add a.py; git commit -qm $n; git tag v$n; done",
    )
    .ok();
    assert_eq!(w.refused("--tags").next_lines().len(), 1);
    w.rt("review").ok();
    w.refused("v2 v3");
    w.pushes("--tags");
}

#[test]
fn what_an_invalid_report_found_outlasts_a_clean_retry() {
    let w = World::new();
    let agent = r#"if grep -q 'earlier attempt'; then
        echo "<think>{ hm</think> Here: {\"ticket\": \"$REDTEAM_TICKET\", \"summary\": \"Sound.\", \"findings\": []} Bye."
        else echo '{"findings": [{"title": "Wrong", "path": "a.py", "quote": "a = 1"}, {"title": "Cut'; fi"#;
    w.user_config(&format!(
        "[agents.a]\ncommand = {}\n[roles]\nadversary = 'a'\n[rounds]\nverify = false",
        json!(["sh", "-c", agent])
    ));
    w.commit(&[("a.py", "a = 1\n")]);
    assert_eq!(w.json("review", 1)["findings"][0]["title"], "Wrong");
}

#[test]
fn ones_own_sign_offs_are_signed_once_the_policy_asks_and_nobody_elses() {
    let w = World::new();
    let key = use_key(&w, "dev", "ed25519");
    let id = w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.owner(&format!("dismiss {id}")).ok();
    w.rt("sync").ok();
    publish(
        &w,
        &[
            (".redteam.toml", POLICY),
            ("signers", &format!("dev@x {key}\n")),
        ],
    );
    w.git("push -q --no-verify origin work:refs/heads/kept && git branch -rD origin/kept");
    let calls = w.calls("").len();

    w.at("").git("clone -q -b kept remote.git other");
    let other = w.at("other");
    other.rt("sync").ok();
    other.rt("status --to main").exits(1).says("it is unsigned");

    w.clears("work");
    assert_eq!(w.calls("").len(), calls);
}

#[test]
fn a_tag_below_the_fix_of_its_finding_does_not_ride_along() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.git("tag v1");
    w.rt("loop").ok();
    w.refused("work v1").says("flaw-one");
}

#[test]
fn a_new_finding_after_a_fix_by_hand_gets_its_fixer() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.commit(&[("a.py", "a = 1\n"), ("b.py", "FLAW[two]\n")]);
    w.rt("loop").ok();
}

#[test]
fn a_locked_branch_leaves_no_fix_half_applied() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    // The lock is taken while the fixer works, and let go before its hint is followed.
    w.plan(json!({"edit": format!("touch {}/.git/refs/heads/work.lock", w.repo.display())}));
    let waiting = w
        .sh("(git redteam fix); rm .git/refs/heads/work.lock")
        .says("another git process holds");
    assert_eq!(w.git("status --porcelain"), "");
    w.sh(&waiting.next_lines()[0]).ok();
}
