//! A verdict on code tells of open findings on its specs, and of changes to them.

use serde_json::json;

use crate::support::World;

const SPEC: &str = ".factory/specs/pages.md";

#[test]
fn an_open_finding_on_a_spec_is_named_once_and_blocks_nothing() {
    let w = World::new();
    w.write(SPEC, "Pages count from 0, and from 1. FLAW[pages]\n");
    w.write("plan.md", "No backups. FLAW[plan]\n");
    w.rt("review --file plan.md").exits(1);
    let id = w.json(&format!("review --file {SPEC}"), 1)["findings"][0]["id"].clone();
    let short = &id.as_str().unwrap()[..8];
    w.commit(&[("a.py", "first = 1\n")]);
    assert_eq!(w.json("status", 1)["spec_findings"], json!([]));

    w.rt("review implementation").ok().says(short);
    let brief = w.last_brief("adversary");
    assert!(!brief.contains(short) && !brief.contains("flaw-pages"));
    w.rt("review specs").exits(1);
    let named = w.json("status", 0)["spec_findings"].clone();
    assert_eq!((&named[0]["id"], &named[1]), (&id, &json!(null)));

    w.write(SPEC, "Pages count from 1.\n");
    w.rt("status").ok().says(short);
    w.rt("review specs").ok();
    assert_eq!(w.json("status", 0)["spec_findings"], json!([]));
    w.write(SPEC, "Pages count from 0, and from 1. FLAW[pages]\n");
    w.rt("status").ok().says(short);
    w.pushes("HEAD");
}

#[test]
fn a_change_to_the_specs_is_said_until_the_code_is_reviewed_against_them() {
    let w = World::new();
    w.write(SPEC, "Pages count from 0.\n");
    w.reviewed(&[("a.py", "first = 0\n")]);
    w.git("commit --amend -m Reworded");
    assert_eq!(w.json("status", 0)["specs_changed"], json!([]));

    w.write(SPEC, "Pages count from 1.\n");
    assert_eq!(
        w.json("status", 0)["specs_changed"][0]["paths"],
        json!([SPEC])
    );
    w.pushes("--dry-run HEAD");
    let said = w.rt("review").ok().says("have changed since pass 1");
    assert_eq!(w.calls("").len(), 1);
    let again = said
        .stdout
        .lines()
        .find(|line| line.contains("git redteam"));
    w.sh(again.unwrap()).ok();
    assert_eq!(w.json("status", 0)["specs_changed"], json!([]));

    w.sh("rm -r .factory/specs").ok();
    let said = w.rt("status").ok().says(SPEC);
    let mut lines = said.stdout.lines();
    w.sh(lines.find(|line| line.contains("git redteam")).unwrap())
        .ok();
    assert_eq!(w.json("status", 0)["specs_changed"], json!([]));
}

#[test]
fn a_finding_follows_its_spec_through_a_rename() {
    const MOVED: &str = ".factory/specs/paging.md";
    for review in ["review specs".to_owned(), format!("review --file {SPEC}")] {
        let w = World::new();
        w.write(SPEC, "Pages count from 0, and from 1. FLAW[pages]\n");
        w.rt(&review).exits(1);
        w.sh(&format!("mv {SPEC} {MOVED}")).ok();
        w.reviewed(&[("a.py", "first = 1\n")]);
        assert_eq!(w.json("status", 0)["spec_findings"][0]["path"], MOVED);

        w.rt("review specs").exits(1);
        assert_eq!(w.json("status", 0)["spec_findings"][0]["path"], MOVED);
        w.write(MOVED, "Pages count from 1.\n");
        w.rt("review specs").ok();
        assert_eq!(w.json("status", 0)["spec_findings"], json!([]));
    }
}
