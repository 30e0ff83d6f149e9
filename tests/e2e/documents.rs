//! Reviews of specs and other documents.

use serde_json::json;

use crate::support::World;

#[test]
fn a_documents_finding_keeps_its_id_until_it_is_proven_gone_and_touches_no_push() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.write("plan.md", "No backups. FLAW[plan:major]\n");
    let id = w.json("review --file plan.md", 1)["findings"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(w.last_brief("adversary").contains("false premises"));
    assert_eq!(w.calls("verifier")[0]["files"]["a.py"], "a = 1\n");
    w.rt(&format!("show {id}")).ok().says("No backups.");
    w.refused("HEAD");
    w.rt("review").ok();
    w.pushes("HEAD");

    w.write("plan.md", "Backups, perhaps.\n");
    w.plan(json!({"verifier": "partial"}));
    assert_eq!(w.json("review --file plan.md", 1)["findings"][0]["id"], id);
    w.write("plan.md", "Backups, nightly.\n");
    w.plan(json!({}));
    assert_eq!(
        w.json("review --file plan.md", 0)["findings"][0]["status"],
        "fixed"
    );
    w.commit(&[("plan.md", "Backups, nightly.\n")]);
    w.refused("HEAD");

    w.write("plan.md", "FLAW[other:major]\n");
    let id = w.json("review --file plan.md", 1)["findings"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    w.owner(&format!("accept {id}")).ok();
    w.rt("review --file plan.md").ok().says("signs no code off");
    w.rt("review --file missing.md").exits(2).says("missing.md");
}

#[test]
fn a_diff_of_specs_in_their_own_worktree_brings_the_indexes_above() {
    let w = World::new();
    w.git("worktree add -q -b factory .factory");
    for name in [
        "INDEX.md",
        "api/API-INDEX.md",
        "api/one.md",
        "api/two.md",
        "ui/INDEX.md",
    ] {
        w.write(format!(".factory/specs/{name}"), "A requirement.\n");
    }
    w.sh("cd .factory && git add specs && git commit -qm specs && ln -s ../../.git/config specs/link.md").ok();
    w.write(
        ".factory/specs/adversarial-review-pass-1.md",
        "An earlier pass.\n",
    );
    w.write(".factory/specs/api/one.md", "Another requirement.\n");
    let reviewed = |scope: &str| {
        w.json(&format!("review specs --scope {scope}"), 0)["coverage"]["reviewed"].clone()
    };
    let expected =
        ["INDEX.md", "api/API-INDEX.md", "api/one.md"].map(|name| format!(".factory/specs/{name}"));
    assert_eq!(reviewed("diff-from:HEAD"), json!(expected));
    assert_eq!(reviewed("full").as_array().unwrap().len(), 5);
    assert_eq!(
        reviewed("paths:.factory/specs/ui/INDEX.md"),
        json!([".factory/specs/ui/INDEX.md"])
    );
}

#[test]
fn code_is_shown_with_the_canonical_specs_unless_it_edits_them() {
    let w = World::with(
        &[],
        &[
            (".factory/specs/a.md", "stale\n"),
            (".factory/specs/b.md", "old\n"),
        ],
    );
    w.git("worktree add -q -b story ../story");
    w.write(".factory/specs/a.md", "true\n");
    let story = w.at(w.git("-C ../story rev-parse --show-toplevel"));
    story.commit(&[(".factory/specs/b.md", "edited\n")]);
    let pass = story.json("review implementation --scope diff-from:HEAD~1", 0);
    let files = &w.calls("adversary")[0]["files"];
    assert_eq!(
        [&files[".factory/specs/a.md"], &files[".factory/specs/b.md"]],
        ["true\n", "edited\n"]
    );
    assert!(w.last_brief("adversary").contains("Read the specs first"));
    assert!(
        w.read(pass["pass_file"].as_str().unwrap())
            .contains("specs-digest: \"")
    );
}
