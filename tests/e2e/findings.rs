//! Only a ruling closes a finding, and a fix holds only while it is there.

use serde_json::{Value, json};

use crate::support::{World, lines};

const FLAWED: &str = "purge(folder, 'all', FLAW[one])\n";

fn open(result: &Value) -> Vec<&str> {
    let findings = result["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["status"] == "open")
        .map(|finding| finding["path"].as_str().unwrap())
        .collect()
}

/// A published file, and a blocked commit that adds `FLAWED` to it. From then on the reviewer misses everything.
fn blocked() -> World {
    let w = World::with(&[], &[("a.py", &lines("a", 30))]);
    w.blocked(&[("a.py", &(lines("a", 30) + FLAWED))]);
    w.plan(json!({"adversary": "blind"}));
    w
}

/// The same, with a fix that adds a guard to `file` and leaves the flagged line alone. Returns the fix too.
fn guarded(file: &str) -> (World, String) {
    let w = blocked();
    let old = w.sh(&format!("cat {file}")).stdout;
    let fix = w.commit(&[(file, &format!("check_folder(folder)\n{old}"))]);
    w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
    w.rt("review").ok();
    w.plan(json!({"adversary": "blind"}));
    (w, fix)
}

#[test]
fn an_amend_that_moves_reformats_or_touches_up_the_line_sheds_no_finding() {
    let split = "purge(\n    folder,\n    \"all\",\n    FLAW[one],\n)\n";
    let old = lines("a", 30);
    for (path, text) in [
        ("b.py", old.clone() + FLAWED),
        ("a.py", old.clone() + split),
        ("b.py", old.clone() + split),
        ("a.py", old.clone() + "purge(directory, 'all', FLAW[one])\n"),
        ("b.py", old.clone() + "purge(directory, 'all', FLAW[one])\n"),
    ] {
        let w = blocked();
        w.git("rm -q a.py");
        w.write(path, &text);
        w.git("add -A && git commit -q --amend --no-edit");
        w.refused("HEAD").says("flaw-one");
        assert_eq!(open(&w.json("diff-from main", 1)), [path], "{text}");
        w.commit(&[(path, &old.replace("a_1 ", "FLAW[one] "))]);
        assert_eq!(
            open(&w.json("status", 1)).len(),
            1,
            "it stays with what is built on it"
        );
    }
}

#[test]
fn a_commonplace_line_elsewhere_is_no_match() {
    let w = World::with(&[], &[("a.py", "def one():\n")]);
    w.plan(json!({"finding": {"quote": "return True", "line": 2}}));
    w.blocked(&[("a.py", "def one():\n    return True\nFLAW[one]\n")]);
    w.git("switch -qc other main");
    let calls = w.calls("").len();
    w.reviewed(&[("b.py", "def two():\n    return True\n")]);
    assert_eq!(w.calls("").len(), calls + 1);
}

#[test]
fn the_revert_of_a_guard_opens_its_finding_again_after_an_edit_a_rename_or_a_push() {
    for file in ["a.py", "guard.py"] {
        for between in [
            "sed -i s/a_15/edited/ a.py && git commit -qam Edit && git redteam review",
            "git mv a.py b.py && git commit -qm Rename && git redteam review",
            "git push -q origin HEAD:main && git commit -q --allow-empty -m Later && git push -q origin HEAD:main",
        ] {
            let (w, fix) = guarded(file);
            w.sh(between).ok();
            w.git(&format!("revert --no-edit {fix}"));
            w.refused("HEAD").says("flaw-one");
            w.rt("review").exits(1);
        }
    }
}

#[test]
fn a_fix_that_changed_only_order_or_indentation_can_be_undone_too() {
    let flawed = format!("if ready:\n    lock(folder)\n{FLAWED}");
    for fixed in [
        format!("if ready:\n    lock(folder)\n    {FLAWED}"),
        format!("{FLAWED}if ready:\n    lock(folder)\n"),
    ] {
        let w = World::new();
        w.blocked(&[("a.py", &flawed)]);
        w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
        w.reviewed(&[("a.py", &fixed)]);
        w.commit(&[("a.py", &format!("{flawed}more = 1\n"))]);
        assert_eq!(open(&w.json("status", 1)), ["a.py"]);
    }
}

#[test]
fn a_published_fix_of_any_shape_is_missed_when_it_goes() {
    let guard = "refuse_outside(folder, root)\n";
    let flawed = format!("ok = user.is_admin\n{FLAWED}");
    let guarded = format!("ok = user.is_admin\n{guard}{FLAWED}");
    for (before, fixed, undone) in [
        (
            flawed.clone(),
            flawed.replace("is_admin", "is_admin()"),
            flawed.clone(),
        ),
        (
            format!("{guard}{flawed}"),
            format!("{guard}{guarded}"),
            format!("{guard}{flawed}"),
        ),
        (flawed.clone(), guarded.clone(), format!("{guard}{flawed}")),
        (
            flawed.clone(),
            guarded.clone(),
            guarded.replace("refuse", "# refuse"),
        ),
        (flawed.clone(), guarded.clone(), format!("{flawed}{guard}")),
    ] {
        let w = World::new();
        w.blocked(&[("a.py", &before)]);
        w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
        w.reviewed(&[("a.py", &fixed)]);
        w.reviewed(&[("later.py", "later = 1\n")]);
        w.git("push -q origin HEAD:main");
        w.commit(&[("a.py", &format!("{undone}more = 1\n"))]);
        assert_eq!(open(&w.json("status", 1)), ["a.py"], "{undone}");
    }
}

#[test]
fn a_fix_is_missed_in_the_file_that_its_code_was_split_off_to() {
    let w = blocked();
    w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
    w.reviewed(&[
        ("a.py", &lines("a", 30)),
        ("b.py", &format!("refuse_outside(folder)\n{FLAWED}")),
    ]);
    w.reviewed(&[("later.py", "later = 1\n")]);
    w.git("push -q origin HEAD:main");
    w.commit(&[("b.py", FLAWED)]);
    assert_eq!(open(&w.json("status", 1)).len(), 1);
}

#[test]
fn a_rename_of_both_a_new_file_and_a_word_leaves_a_doubt() {
    let w = World::new();
    w.blocked(&[(
        "a.py",
        "shutil.rmtree(the_target_folder, ignore_errors=FLAW[one])\n",
    )]);
    w.git("rm -q a.py");
    w.write("b.py", "shutil.rmtree(dest, ignore_errors=FLAW[one])\n");
    w.git("add -A && git commit -q --amend --no-edit");
    assert_eq!(open(&w.json("status", 1)), ["b.py"]);
}

#[test]
fn a_finding_that_was_published_while_open_applies_to_a_later_change_to_its_file() {
    let w = blocked();
    w.commit(&[("later.py", "later = 1\n")]);
    w.git("push -q --no-verify origin HEAD:main");
    w.reviewed(&[("other.py", "other = 1\n")]);
    w.commit(&[("a.py", &(lines("a", 29) + FLAWED))]);
    assert_eq!(open(&w.json("status", 1)), ["a.py"]);
}

#[test]
fn a_class_alone_waives_no_critical() {
    let w = World::new();
    let says = |title: &str| {
        let finding = json!({"title": title, "class": "correctness", "severity": "critical", "path": "a.py",
            "line": 1, "quote": "purge(folder)"});
        w.plan(json!({"verifier": "confirmed", "report": {"adversary": {"findings": [finding]}}}));
    };
    says("Errors are silently ignored");
    let id = w.blocked(&[("a.py", "purge(folder)\n")]);
    w.owner(&format!("dismiss {id}")).ok();
    says("Path traversal deletes any folder");
    w.commit(&[("a.py", "purge(folder)\nmore = 1\n")]);
    w.rt("review").exits(1).says("Path traversal");
}

#[test]
fn a_fix_holds_through_a_formatter_a_rename_and_a_rebase_with_no_further_call() {
    let (w, _) = guarded("a.py");
    let verifiers = w.calls("verifier").len();
    w.git("mv a.py b.py");
    w.reviewed(&[(
        "b.py",
        &w.read("b.py")
            .replace("check_folder(folder)", "check_folder(\n    folder,\n)"),
    )]);
    w.advance_main(&[("c.py", "c = 1\n")]);
    w.git("reset -q --soft main && git commit -qm Squashed && git rebase -q origin/main");
    assert_eq!(w.json("status", 0)["findings"][0]["status"], "fixed");
    assert_eq!(w.calls("verifier").len(), verifiers);
}

#[test]
fn a_clone_without_the_old_commits_gives_the_authors_answer() {
    for (is_fixed, exit) in [(false, 1), (true, 0)] {
        let w = blocked();
        w.commit(&[("b.py", "b = 1\n")]);
        if is_fixed {
            w.rt("fix").ok();
            w.commit(&[("b.py", "b = 2\n")]);
        }
        w.rt("diff-from main").exits(exit);
        w.at("").git(
            "clone -q remote.git other && cd other && git mv a.py core.py && git commit -qm Rename && git push -q",
        );
        w.git("pull -q --rebase origin main && git redteam sync && git push -q --no-verify origin HEAD");
        w.at("").git("clone -q --no-local remote.git ci");
        w.at("ci")
            .rt("verify origin/work --base origin/main --from origin")
            .exits(exit)
            .says("flaw-one");
    }
}

#[test]
fn a_verifier_sees_an_agents_own_files_and_links_under_other_names() {
    for (make, path, shown) in [
        (
            "mkdir .claude && echo 'FLAW[one]' >.claude/a.sh",
            ".claude/a.sh",
            ".claude.under-review/a.sh",
        ),
        (
            "echo 'FLAW[one]' >AGENTS.md && echo Fine >AGENTS.md.under-review",
            "AGENTS.md",
            "AGENTS.md.under-review",
        ),
        ("ln -s '/etc/FLAW[one]' link", "link", "link.under-review"),
    ] {
        let w = World::new();
        w.sh(&format!("{make} && git add -A && git commit -qm Change"))
            .ok();
        assert_eq!(open(&w.json("review", 1)), [path]);
        w.plan(json!({"adversary": "blind"}));
        w.commit(&[("b.py", "b = 1\n")]);
        w.rt("review").exits(1);
        let call = w.calls("verifier").pop().unwrap();
        assert!(
            call["files"][shown].as_str().unwrap().contains("FLAW[one]")
                && call["files"][path].is_null()
        );
        w.git(&format!("rm -q {path} && git commit -qm Mend"));
        w.rt("review").ok();
    }
}

#[test]
fn no_fixer_is_paid_for_an_agents_own_file_and_no_verifier_for_one_that_it_cannot_see() {
    let w = World::new();
    w.blocked(&[("AGENTS.md", "FLAW[one]\n")]);
    w.rt("fix").exits(1).says("instructs agents");
    w.git("switch -qc other main");
    w.blocked(&[("data", "FLAW[two]\n")]);
    let verifiers = w.calls("verifier").len();
    w.commit(&[("data", "\0\0\x01FLAW")]);
    w.rt("review").exits(1).says("cannot be shown to an agent");
    assert_eq!(
        (w.calls("fixer").len(), w.calls("verifier").len()),
        (0, verifiers)
    );
}

#[test]
fn a_defect_that_an_earlier_commit_of_the_story_brought_is_its_own() {
    let old = json!({"title": "old", "introduced": false, "path": "a.py", "quote": "a_1 = 1"});
    for (finding, exit) in [
        (
            json!({"title": "new file", "introduced": false, "path": "b.py"}),
            1,
        ),
        (
            json!({"title": "new line", "introduced": false, "path": "a.py", "quote": "added = 1"}),
            1,
        ),
        (old, 0),
    ] {
        let w = World::with(&[], &[("a.py", &lines("a", 3))]);
        w.reviewed(&[
            ("a.py", &(lines("a", 3) + "added = 1\n")),
            ("b.py", "b = 1\n"),
        ]);
        w.pushes("HEAD");
        w.commit(&[("c.py", "c = 1\n")]);
        w.plan(json!({"verifier": "confirmed", "report": {"adversary": {"findings": [finding]}}}));
        w.rt("review").exits(exit);
    }
}

#[test]
fn a_reviewers_repro_confirms_nothing_and_its_output_goes_to_the_verifier() {
    for (repro, said) in [
        (
            "echo no module; exit 1",
            "the repro exits with 1 and prints: no module",
        ),
        ("no-such-program", "exits with 127"),
        (
            "! grep FLAW a.py && pwd",
            "On the change, the repro exits with 1 and prints: FLAW[one:major]",
        ),
    ] {
        let w = World::new();
        w.commit(&[("a.py", "FLAW[one:major]\n")]);
        w.plan(json!({"verifier": "refuted", "finding": {"repro": repro}}));
        let result = w.json("review", 0);
        w.rt("show").ok().says(said).says(&format!(
            "Before the change, at {:.7}",
            w.git("rev-parse main")
        ));
        w.sh(&format!("cat {}", result["pass_file"])).says(said);
        assert_eq!(result["findings"][0]["repro_runs"][0]["command"], repro);
        assert!(w.last_brief("verifier").contains(repro));
        assert!(
            !w.git("notes --ref redteam show")
                .contains(w.root.to_str().unwrap())
        );
        w.rt("diff-from main").ok();
        assert_eq!(w.calls("verifier").len(), 1);
    }
}

#[test]
fn a_repro_that_passes_after_a_change_is_only_evidence() {
    let w = World::new();
    w.plan(json!({"finding": {"repro": "! grep -q FLAW a.py"}}));
    w.blocked(&[("a.py", &(lines("a", 9) + FLAWED))]);
    w.plan(json!({"adversary": "blind"}));
    w.git("mv a.py b.py && git commit -qm Rename");
    assert_eq!(open(&w.json("review", 1)), ["b.py"]);
    let brief = w.last_brief("verifier");
    assert!(
        brief.contains("exits with 0") && brief.contains("is now in b.py"),
        "{brief}"
    );
}

#[test]
fn a_finding_beside_a_dismissed_one_goes_to_the_verifier_with_the_reason() {
    let w = World::with(&[], &[(".redteam.toml", "profile = 'progress'\n")]);
    let says = |title: &str, line: u32| {
        let finding = json!({"title": title, "class": "api", "path": "a.py", "line": line, "quote": "return True"});
        w.plan(json!({"verifier": "confirmed", "report": {"adversary": {"findings": [finding]}}}));
    };
    says("lookup should return an object", 2);
    let id = w.blocked(&[("a.py", "def lookup(key):\n    return True\n")]);
    w.owner(&format!("dismiss {id}")).ok();
    says("every user is an admin", 4);
    w.commit(&[(
        "a.py",
        "def lookup(key):\n    return True\ndef is_admin(user):\n    return True\n",
    )]);
    w.rt("review").exits(1).says("every user");
    assert!(w.last_brief("verifier").contains("I have looked at it."));
}

#[test]
fn several_decisions_are_taken_or_undone_at_once_or_not_at_all() {
    let w = World::new();
    w.commit(&[
        ("a.py", "FLAW[one:major]\nFLAW[two:major]\n"),
        ("b.py", "\0"),
    ]);
    let found = w.json("review", 1);
    let [one, two, gap] = [
        &found["findings"][0],
        &found["findings"][1],
        &found["gaps"][0],
    ]
    .map(|one| one["id"].as_str().unwrap());
    w.owner(&format!("dismiss {one} {gap}")).exits(2);
    w.owner(&format!("dismiss {one} --undo"))
        .exits(2)
        .says("nothing to undo");
    w.owner(&format!("dismiss {one}")).ok();
    w.owner(&format!("accept {two} {gap}")).ok();
    for (verb, id) in [("dismiss", one), ("accept", two), ("accept", gap)] {
        w.rt("status").ok();
        w.rt(&format!("{verb} {id} --undo --reason No")).exits(3);
        w.owner(&format!("{verb} {id} --undo"))
            .ok()
            .says("is no longer");
        w.refused("HEAD");
        w.owner(&format!("{verb} {id}")).ok();
    }
    w.pushes("HEAD");
}

#[test]
fn a_published_fix_is_missed_though_an_older_side_branch_was_merged() {
    let (w, fix) = guarded("a.py");
    w.git("switch -qc side main");
    w.commit(&[("side.py", "side = 1\n")]);
    w.git("push -q --no-verify origin side && git switch -q work");
    w.reviewed(&[("later.py", "later = 1\n")]);
    w.commit(&[("unreviewed.py", "unreviewed = 1\n")]);
    w.git("push -q --no-verify origin HEAD:main");
    w.git(&format!(
        "merge -q --no-edit side && git revert --no-edit {fix}"
    ));
    assert_eq!(open(&w.json("status", 1)), ["a.py"]);
}

#[test]
fn one_review_dispels_a_doubt_about_a_finding_that_was_raised_in_two_files() {
    let w = blocked();
    w.plan(json!({}));
    w.git("mv a.py b.py && git commit -q --amend --no-edit");
    w.rt("review").exits(1);
    w.git("switch -qc other main");
    w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
    w.reviewed(&[("a.py", &(lines("a", 30) + "purge(one, 'x', all)\n"))]);
    assert!(w.last_brief("verifier").contains("purge("));
}

#[test]
fn a_line_that_a_fix_deleted_is_missed_in_another_file() {
    let flawed = "shutil.rmtree(the_target_folder, ignore_errors=FLAW[one])\n";
    let w = World::new();
    w.blocked(&[("a.py", &(lines("a", 3) + flawed))]);
    w.reviewed(&[("a.py", &lines("a", 3))]);
    w.commit(&[("b.py", flawed)]);
    assert_eq!(open(&w.json("status", 1)), ["b.py"]);
}

#[test]
fn a_guard_that_the_trunk_brought_is_missed_when_it_goes() {
    let w = blocked();
    w.advance_main(&[("guard.py", "check_folder(folder)\n")]);
    w.git("merge -q --no-edit origin/main");
    w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
    w.rt("review").ok();
    w.commit(&[("guard.py", "pass\n")]);
    assert_eq!(open(&w.json("status", 1)), ["a.py"]);
}

#[test]
fn a_guard_that_was_published_after_its_finding_is_missed_when_it_goes() {
    let w = blocked();
    w.pushes("--no-verify HEAD:main");
    let flawed = w.read("a.py");
    w.advance_main(&[("a.py", &format!("check_folder(folder)\n{flawed}"))]);
    w.git("merge -q origin/main");
    w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
    w.reviewed(&[("a.py", &format!("check_folder(folder)\n{flawed}more = 1\n"))]);
    w.commit(&[("a.py", &format!("{flawed}more = 1\n"))]);
    assert_eq!(open(&w.json("status", 1)), ["a.py"]);
}

#[test]
fn the_trunks_edits_are_part_of_a_fix_unless_the_author_edited_the_flawed_file() {
    for (edited, is_missed) in [("other.py", true), ("a.py", false)] {
        let w = blocked();
        w.advance_main(&[("guard.py", "check_folder(folder)\n")]);
        w.git("merge -q --no-edit origin/main");
        w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
        w.reviewed(&[(
            edited,
            &format!("refuse_outside(folder)\n{}", w.read("a.py")),
        )]);
        w.commit(&[("guard.py", "pass\n")]);
        assert_eq!(
            !open(&w.json("status", 1)).is_empty(),
            is_missed,
            "{edited}"
        );
    }
}
