//! The reviews behind a published commit, and the bugs that got past them.

use serde_json::{Value, json};

use crate::support::{World, lines};

/// The numbers of the passes that `show` names for a commit.
fn passes(w: &World, commit: &str) -> Vec<u32> {
    let shown = w.json(&format!("show {commit}"), 0);
    let links = shown["chain"].as_array().unwrap().iter();
    let reviews = links.flat_map(|link| link["reviews"].as_array().unwrap());
    let number = |review: &Value| review.as_str()?.split(' ').nth(2)?.parse().ok();
    let mut numbers = Vec::from_iter(reviews.filter_map(number));
    numbers.sort_unstable();
    numbers
}

/// Sends the story and its records, lands it with `merge` in a clone that has no hook, and deletes its branch.
fn land_on_the_forge(w: &World, merge: &str) {
    w.pushes("HEAD:refs/heads/pr");
    w.rt("sync").ok();
    w.at("")
        .sh(&format!(
            "rm -rf forge && git clone -q remote.git forge && cd forge && {merge} && git push -q origin main :pr"
        ))
        .ok();
    w.git("fetch -qp origin");
}

/// With the records, and no object of a deleted branch.
fn fresh_clone(w: &World) -> World {
    w.at("").sh("git clone -q --no-local remote.git fresh").ok();
    let fresh = w.at("fresh");
    fresh.rt("sync").ok();
    fresh
}

/// Commits a fix with this message.
fn mend(w: &World, path: &str, text: &str, message: &str) -> String {
    w.commit(&[(path, text)]);
    w.git(&format!(
        "commit -q --amend -m '{message}' && git rev-parse HEAD"
    ))
}

fn publish(w: &World) {
    w.rt("review").ok();
    w.pushes("HEAD:main");
}

/// The commit, pass and cause of each, the latest fix first.
fn escapes(w: &World) -> Value {
    let stats = w.json("stats", 0);
    let all = stats["escapes"].as_array().unwrap().iter();
    all.map(|own| json!([own["commit"], own["pass"], own["cause"]]))
        .collect()
}

#[test]
fn a_squash_on_a_trunk_that_moved_names_its_passes_in_any_clone() {
    let w = World::with(&[], &[("a.py", &lines("a", 30))]);
    w.reviewed(&[("a.py", &(lines("a", 30) + "b = 1\n"))]);
    w.reviewed(&[("a.py", &(lines("a", 30) + "b = 1\ndelay = max(60, n)\n"))]);
    w.advance_main(&[("a.py", &format!("first = 0\n{}", lines("a", 30)))]);
    land_on_the_forge(&w, "git merge -q --squash origin/pr && git commit -qm All");
    let bad = w.git("rev-parse origin/main");
    w.git("switch -qc later origin/main");
    let mended = w.read("a.py").replace("max", "min");
    mend(&w, "a.py", &mended, "Fix the cap");
    publish(&w);
    w.rt("sync").ok();
    for clone in [&w, &fresh_clone(&w)] {
        assert_eq!(passes(clone, &bad), [1, 2]);
        assert!(passes(clone, &format!("{bad}~")).is_empty());
        clone
            .rt(&format!("show {bad}"))
            .ok()
            .says("signed off")
            .says("pass 2 of cycle work");
        clone
            .rt(&format!("show {bad} --format markdown"))
            .ok()
            .says("pass 1 of cycle work");
        assert_eq!(escapes(clone), json!([[bad, 2, "missed"]]));
        clone.rt("stats").ok().says("only blame's guess");
    }
}

#[test]
fn each_commit_of_a_rebase_names_only_the_pass_that_spans_it() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.reviewed(&[("c.py", "c = 1\n")]);
    w.advance_main(&[("theirs.py", "t = 1\n")]);
    land_on_the_forge(&w, "git cherry-pick main..origin/pr");
    for clone in [&w, &fresh_clone(&w)] {
        let named = [3, 2, 1, 0].map(|back| passes(clone, &format!("origin/main~{back}")));
        assert_eq!(named, [vec![], vec![1], vec![1], vec![2]]);
    }
}

#[test]
fn a_merge_names_what_it_brings_and_a_commit_under_it_what_was_left_of_it() {
    let w = World::new();
    let undone = w.commit(&[("gone.py", "never = 'read'\n")]);
    w.git("revert --no-edit HEAD");
    let edited = w.commit(&[("a.py", "a = 1\n")]);
    let kept = w.commit(&[("b.py", "b = 1\n")]);
    w.reviewed(&[("a.py", "a = 2\n")]);
    w.advance_main(&[("theirs.py", "t = 1\n")]);
    land_on_the_forge(&w, "git merge -q --no-edit origin/pr");
    assert_eq!(passes(&w, "origin/main"), [1]);
    assert_eq!(passes(&w, &kept), [1]);
    assert!(passes(&w, "origin/main~").is_empty());
    assert!(passes(&w, &undone).is_empty());
    assert_eq!(
        w.json(&format!("show {kept}"), 0)["edited_before_review"],
        false
    );
    w.rt(&format!("show {edited}"))
        .ok()
        .says("saw only the result");
}

#[test]
fn a_squash_with_more_than_was_reviewed_names_no_pass() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\nb = 2\n")]);
    w.advance_main(&[("theirs.py", "t = 1\n")]);
    // The same lines in another order have the same fingerprint.
    land_on_the_forge(
        &w,
        "printf 'b = 2\\na = 1\\n' > a.py && git add . && git commit -qm All",
    );
    for clone in [&w, &fresh_clone(&w)] {
        assert!(passes(clone, "origin/main").is_empty());
    }
}

#[test]
fn each_escape_has_its_cause() {
    let w = World::new();
    let far = format!("x = 'FLAW[far:minor]'\n{}", lines("x", 20));
    let missed = w.reviewed(&[("missed.py", &format!("{far}bug = 1\n"))]);
    let minor = w.reviewed(&[("minor.py", "bug = 'FLAW[a:minor]'\n")]);
    w.plan(json!({"verifier": "refuted"}));
    let refuted = w.reviewed(&[("refuted.py", "bug = 'FLAW[b:major]'\n")]);
    w.plan(json!({}));
    let decided = |path: &str, decision: &str| {
        let id = w.blocked(&[(path, &format!("bug = 'FLAW[{decision}:major]'\n"))]);
        w.owner(&format!("{decision} {id}")).ok();
        w.git("rev-parse HEAD")
    };
    let dismissed = decided("dismissed.py", "dismiss");
    let accepted = decided("accepted.py", "accept");
    w.pushes("HEAD:main");
    w.blocked(&[("open.py", "bug = 'FLAW[c]'\n")]);
    let open = w.git("rev-parse HEAD");
    let unreviewed = w.commit(&[("unreviewed.py", "bug = 2\n")]);
    w.pushes("--no-verify HEAD:main");

    mend(&w, "missed.py", &format!("{far}sound = 1\n"), "Fix it");
    for name in [
        "minor",
        "refuted",
        "dismissed",
        "accepted",
        "open",
        "unreviewed",
    ] {
        mend(&w, &format!("{name}.py"), "sound = 1\n", "Fix it");
    }
    publish(&w);
    let wanted = json!([
        [unreviewed, null, "unreviewed"],
        [open, 6, "unreviewed"],
        [accepted, 5, "accepted"],
        [dismissed, 4, "dismissed"],
        [refuted, 3, "refuted"],
        [minor, 2, "minor"],
        [missed, 1, "missed"],
    ]);
    assert_eq!(escapes(&w), wanted);
    println!(
        "{}",
        w.rt("stats").ok().says("7 escapes on origin/main").all()
    );
}

#[test]
fn a_fix_before_the_push_is_no_escape_and_an_old_bug_is_only_counted() {
    let w = World::with(&[], &[("old.py", "old = 1\n")]);
    w.reviewed(&[("a.py", "a = 1\n")]);
    let bad = mend(&w, "a.py", "a = 2\n", "Fix my own slip");
    mend(&w, "old.py", "old = 2\n", "Fix an old bug");
    publish(&w);
    assert_eq!(escapes(&w), json!([]));
    assert_eq!(w.json("stats", 0)["older_bugs"], 1);
    w.rt("eval --kind escaped").exits(2).says("no bug is known");

    // The story goes on, but this time the trunk has the bug.
    w.reviewed(&[("b.py", "b = 1\n")]);
    mend(&w, "a.py", "a = 3\n", &format!("Mend it\n\nFixes: {bad}"));
    assert_eq!(escapes(&w), json!([]));
    publish(&w);
    assert_eq!(escapes(&w), json!([[bad, 2, "missed"]]));
    assert_eq!(w.json("stats", 0)["escapes"][0]["guessed"], false);
}

#[test]
fn stats_follow_new_records_and_a_rewritten_trunk_and_need_no_cache() {
    let w = World::new();
    w.reviewed(&[("first.py", "first = 1\n")]);
    let bad = w.commit(&[("a.py", "a = 1\n")]);
    mend(&w, "a.py", "a = 2\n", "Fix it");
    w.pushes("--no-verify HEAD:main");
    assert_eq!(escapes(&w), json!([[bad, null, "unreviewed"]]));
    w.rt(&format!("diff-from {bad}~ --head {bad} --cycle late"))
        .ok();
    let traced = w.json("stats", 0);
    assert_eq!(traced["escapes"][0]["cycle"], "late");
    for harm in [
        "echo junk | tee .git/redteam/cache/*",
        "rm -r .git/redteam/cache",
    ] {
        w.sh(harm).ok();
        assert_eq!(w.json("stats", 0), traced);
    }
    w.pushes("--no-verify -f HEAD~:main");
    assert_eq!(escapes(&w), json!([]));
}

#[test]
fn eval_replays_an_escape() {
    let w = World::new();
    w.plan(json!({"adversary": "blind"}));
    let bad = w.reviewed(&[("a.py", "a = 'FLAW[late]'\n")]);
    w.pushes("HEAD:main");
    mend(&w, "a.py", "a = 1\n", "Fix it");
    publish(&w);
    w.plan(json!({}));
    let evaluation = w.json("eval --kind escaped", 0);
    assert_eq!(evaluation["cases"][0]["commit"], bad);
    assert_eq!(evaluation["recall"]["after_verification"]["count"], 1);
    w.rt("eval --kind escaped").ok().says("found");
}

const SQUASH: &str = "git merge -q --squash origin/pr && git commit -qm All";

/// `show` and `status` both say this of the trunk's tip.
fn both_say(w: &World, text: &str) {
    w.git("switch -q --detach origin/main");
    w.rt("show").ok().says(text);
    w.rt("status").ok().says(text);
}

#[test]
fn a_published_commit_keeps_the_gaps_of_its_review() {
    let w = World::new();
    for files in [
        &[("a.py", "\0"), ("b.py", "b = 1\n")][..],
        &[("c.py", "\0")],
    ] {
        w.commit(files);
        let gap = w.json("review", 1)["gaps"][0]["id"].clone();
        w.pushes("--no-verify HEAD:main");
        both_say(&w, "its review left 1 gap open");
        w.owner(&format!("accept {gap}")).ok();
        assert_eq!(w.json("show", 0)["gaps"][0]["id"], gap);
        w.rt("show").ok().says("I have looked at it.");
        w.rt("show --format markdown")
            .ok()
            .says("0 skipped, 1 gap")
            .says("I have looked at it");
    }
}

#[test]
fn a_finding_that_was_published_open_is_shown_and_stays_the_cause() {
    for merge in [SQUASH, "git merge -q --no-edit origin/pr"] {
        let w = World::new();
        let id = w.blocked(&[("a.py", "a = 'FLAW[one]'\n")]);
        w.advance_main(&[("theirs.py", "t = 1\n")]);
        w.pushes("--no-verify HEAD:refs/heads/pr");
        land_on_the_forge(&w, merge);
        both_say(&w, "its review left 1 blocking finding open");
        let shown = w.json("show", 0);
        assert_eq!(shown["findings"][0]["id"], id);
        assert_eq!(shown["findings"][0]["status"], "open");

        mend(&w, "a.py", "a = 1\n", "Fix it");
        publish(&w);
        let escape = &w.json("stats", 0)["escapes"][0];
        assert_eq!(escape["cause"], "unreviewed");
        assert_eq!(escape["finding"], id);
    }
}

#[test]
fn a_finding_that_was_fixed_before_the_push_or_is_on_other_lines_is_no_cause() {
    let w = World::new();
    let rest = "bug = 1\nb = 1\nc = 1\nd = 'FLAW[far:minor]'\n";
    w.blocked(&[("a.py", &format!("a = 'FLAW[one]'\n{rest}"))]);
    let bad = w.git("rev-parse HEAD");
    w.reviewed(&[("a.py", &format!("a = 1\n{rest}"))]);
    w.pushes("HEAD:main");
    mend(&w, "a.py", &w.read("a.py").replace("bug", "ok"), "Fix it");
    publish(&w);
    assert_eq!(escapes(&w), json!([[bad, 1, "missed"]]));
}

#[test]
fn a_fix_of_what_kept_the_push_back_is_no_escape_in_any_story() {
    let w = World::new();
    let bad = w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("switch -qc other");
    w.blocked(&[("b.py", "b = 'FLAW[one]'\n")]);
    w.write("b.py", "");
    w.git("add b.py");
    mend(&w, "a.py", "a = 2\n", &format!("Mend it\n\nFixes: {bad}"));
    publish(&w);
    assert_eq!(escapes(&w), json!([]));
}

#[test]
fn a_squashed_hotfix_is_only_vouched_for_and_stays_on_the_board() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.owner("sign-off").ok();
    land_on_the_forge(&w, SQUASH);
    both_say(&w, "was vouched for");
    w.git("switch -qc later && git branch -qD work");
    w.rt("story list")
        .ok()
        .says("work, vouched for and never reviewed");
}

#[test]
fn the_middle_of_a_rebase_is_signed_off_and_a_revert_on_the_forge_is_not() {
    let w = World::with(&[], &[("a.py", "a = 1\n")]);
    w.commit(&[("a.py", "a = 1\nb = 1\n")]);
    w.reviewed(&[("a.py", "a = 1\nb = 1\nc = 1\n")]);
    w.advance_main(&[("theirs.py", "t = 1\n")]);
    land_on_the_forge(
        &w,
        "git cherry-pick main..origin/pr && git revert --no-edit HEAD",
    );
    w.rt("status origin/main~2").ok().says("signed off");
    w.rt("show origin/main~2").ok().says("signed off");
    assert_eq!(
        w.json("show origin/main~2", 0)["edited_before_review"],
        false
    );
    both_say(&w, "no review of it is on record");
}

#[test]
fn an_audit_is_no_round_and_no_second_sign_off() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.rt("audit").ok();
    let stats = w.json("stats", 0);
    assert_eq!(stats["reviewers"][0]["rounds_per_sign_off"], 1.0);
}
