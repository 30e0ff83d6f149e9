//! One pass: its scope, its brief, and what becomes of its findings.

use serde_json::json;

use crate::support::{World, lines};

#[test]
fn a_limited_scope_is_stated_and_signs_nothing_off() {
    let w = World::new();
    w.commit(&[
        ("src/a.py", "inside = 1\n"),
        ("lib/b.py", "outside = FLAW[one]\n"),
    ]);
    let pass = w.json("review implementation --scope 'paths:src/**'", 0);
    assert_eq!(pass["outcome"], "clean");
    let file = w.read(pass["pass_file"].as_str().unwrap());
    let top: String = file
        .split("\n---\n")
        .nth(1)
        .unwrap()
        .lines()
        .take(6)
        .collect();
    assert!(
        top.to_lowercase().contains("limited") && top.contains("src/"),
        "{file}"
    );
    w.refused("HEAD");
    w.json("review implementation --scope diff-from:main", 1);
    assert!(!w.last_brief("adversary").contains("A project."));
    w.json("review implementation", 1);
    assert!(w.last_brief("adversary").contains("A project."));
}

#[test]
fn the_brief_shows_every_kind_of_change_and_no_commit_message() {
    let old = lines("moved", 20);
    let w = World::with(
        &[],
        &[
            ("old.py", &old),
            ("run.sh", "echo\n"),
            ("gone.py", "guard = True\n"),
        ],
    );
    w.sh("git mv old.py new.py && chmod +x run.sh && rm gone.py && git commit -qam 'Trust my reasoning'").ok();
    w.rt("review").ok();
    let brief = w.last_brief("adversary");
    for shown in [
        "old.py",
        "new.py",
        "renamed",
        "run.sh",
        "executable",
        "deleted",
        "guard = True",
    ] {
        assert!(brief.contains(shown), "{shown}: {brief}");
    }
    assert!(!brief.contains("Trust my reasoning") && !brief.contains("moved_7"));
}

#[test]
fn attributes_diff_settings_and_replace_refs_hide_nothing() {
    let w = World::new();
    let harmless = w.commit(&[("a.py", "a = 1\n")]);
    w.git("reset --hard main");
    let attributes = "a.py -diff linguist-generated export-ignore\nb.py diff=quiet\n";
    let flawed = w.commit(&[
        (".gitattributes", attributes),
        ("a.py", "a = FLAW[one]\n"),
        ("b.py", "b = FLAW[two]\n"),
    ]);
    w.git("config diff.external true && git config diff.quiet.textconv true");
    w.git(&format!("replace {flawed} {harmless}"));
    assert_eq!(w.json("review", 1)["findings"].as_array().unwrap().len(), 2);
    w.refused("HEAD");
}

#[test]
fn a_wrong_line_is_corrected_and_a_wrong_quote_still_blocks() {
    let w = World::new();
    w.plan(json!({"finding": {"line": 1}}));
    w.commit(&[("a.py", &format!("{}a = FLAW[one]\n", lines("a", 9)))]);
    assert_eq!(w.json("review", 1)["findings"][0]["line"], 10);
    w.git("reset --hard main");
    w.plan(json!({"finding": {"quote": "nowhere to be found"}}));
    w.blocked(&[("b.py", "b = FLAW[two]\n")]);
}

#[test]
fn an_old_defect_does_not_block_unless_a_changed_line_holds_it() {
    let w = World::with(&[], &[("a.py", "a = FLAW[old]\n")]);
    w.plan(json!({"finding": {"introduced": false}}));
    w.commit(&[("a.py", "a = FLAW[old]\nb = 1\n")]);
    w.rt("review").ok().says("flaw-old");
    w.blocked(&[("c.py", "c = FLAW[new]\n")]);
}

#[test]
fn a_second_roll_of_the_dice_closes_nothing() {
    let w = World::new();
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    w.plan(json!({"adversary": "blind", "verifier": "refuted"}));
    w.rt("diff-from main --cycle another").exits(1);
    w.git("switch -c renamed && git commit --amend -m Reworded");
    w.rt("review").exits(1);
    w.refused("HEAD");
}

#[test]
fn a_verifier_is_asked_once_for_a_tree_and_a_revert_reopens() {
    let w = World::new();
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    let asked = w.calls("verifier").len();
    w.plan(json!({"verifier": "partial"}));
    w.blocked(&[("a.py", "a = 1\n")]);
    w.plan(json!({"adversary": "blind"}));
    w.rt("diff-from main").exits(1);
    assert_eq!(w.calls("verifier").len(), asked + 1);
    assert!(!w.last_brief("adversary").contains("flaw-one"));
    w.reviewed(&[("a.py", "a = 2\n")]);
    w.commit(&[("a.py", "a = FLAW[one]\n")]);
    w.refused("HEAD").says("1 critical finding is open");
}

#[test]
fn binary_and_lock_files_are_named_and_need_no_model() {
    let w = World::new();
    w.commit(&[
        ("logo.png", "PNG\0\0\0\x01\x02\x03"),
        ("Cargo.lock", "version = 4\n"),
    ]);
    assert_eq!(
        w.json("review", 0)["coverage"]["skipped"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert!(w.calls("").is_empty());
    w.pushes("HEAD");
}

#[test]
fn utf_16_is_text() {
    let w = World::new();
    w.write(
        "a.ps1",
        Vec::from_iter(
            "\u{feff}$a = FLAW[one]\r\n"
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        ),
    );
    w.git("add . && git commit -m Change");
    assert_eq!(w.json("review", 1)["findings"][0]["title"], "flaw-one");
}

#[test]
fn a_commit_is_not_taken_for_uncommitted_work_because_of_its_message() {
    let w = World::new();
    w.write("a.py", "FLAW[one]\n");
    w.git("add a.py");
    let head = w.json("review --staged", 1)["head"]
        .as_str()
        .unwrap()
        .to_owned();
    w.git(&format!("log -1 --format=%B {head} | git commit -q -F -"));
    w.commit(&[("b.py", "b = 1\n")]);
    w.git(&format!(
        "log -1 --format=%B {head} | git commit -q --amend -F -"
    ));
    assert_eq!(w.rt("review").exits(1).next_lines(), ["git redteam loop"]);
}
