//! Text that is kept in Git LFS is text.

use serde_json::json;

use crate::support::{World, fake_secret};

fn with_lfs() -> World {
    let attributes = "*.sql filter=lfs -text\n*.png filter=lfs -text\n*.bin filter=lfs -text\n";
    let w = World::with(&[], &[(".gitattributes", attributes)]);
    w.git("lfs install --skip-repo");
    w
}

/// The working copy becomes a pointer too, or `git status` would store the object again.
fn remove_objects(w: &World) {
    w.sh("git show HEAD:a.sql > a.sql && git add a.sql && mv .git/lfs/objects ../objects")
        .ok();
}

fn restore_objects(w: &World) {
    w.sh("rm -rf .git/lfs/objects && mv ../objects .git/lfs/objects")
        .ok();
}

#[test]
fn the_content_is_reviewed_from_any_worktree_and_storage() {
    let main = with_lfs();
    main.git("config lfs.storage elsewhere && git worktree add -b other ../linked");
    let w = main.at("linked");
    w.commit(&[("a.sql", "SELECT FLAW[one];\n"), ("b.bin", "\0\x01\x02")]);
    assert!(
        w.git("show HEAD:a.sql")
            .starts_with("version https://git-lfs")
    );
    w.git("rm -q .gitattributes && git commit -qm Change");
    let review = w.json("review", 1);
    assert_eq!(review["findings"][0]["title"], "flaw-one");
    assert_eq!(
        review["coverage"]["skipped"],
        json!([{"path": "b.bin", "reason": "binary"}])
    );
    assert_eq!(
        w.calls("adversary")[0]["files"]["a.sql"],
        "SELECT FLAW[one];\n"
    );
}

#[test]
fn a_secret_in_any_commit_is_found() {
    let w = with_lfs();
    let holder = w.commit(&[("a.sql", &format!("SET token = '{}';\n", fake_secret()))]);
    w.commit(&[("a.sql", "SELECT 1;\n")]);
    assert_eq!(w.json("review", 1)["findings"][0]["in_commit"], holder);
    w.refused("HEAD");
}

#[test]
fn content_that_is_not_here_is_a_gap_until_it_is() {
    let w = with_lfs();
    w.commit(&[
        ("a.sql", "SELECT 1;\n"),
        ("logo.png", "PNG\0"),
        ("a.py", "a = 1\n"),
    ]);
    remove_objects(&w);
    let review = w.json("review", 1);
    assert_eq!(
        review["coverage"],
        json!({"reviewed": ["a.py"], "skipped": [{"path": "logo.png", "reason": "binary"}]})
    );
    assert!(
        review["gaps"][0]["text"]
            .as_str()
            .unwrap()
            .starts_with("a.sql is kept in LFS")
    );

    restore_objects(&w);
    w.rt("review").ok();
    assert_eq!(
        w.calls("adversary").last().unwrap()["files"]["a.sql"],
        "SELECT 1;\n"
    );
}

#[test]
fn the_verdict_needs_no_lfs_object() {
    let w = with_lfs();
    w.reviewed(&[("a.sql", "SELECT 1;\n")]);
    w.advance_main(&[("b.py", "b = 1\n")]);
    w.git("rebase origin/main");
    remove_objects(&w);
    w.rt("status").ok();
    restore_objects(&w);

    w.blocked(&[("a.sql", "SELECT FLAW[one];\n")]);
    w.git("commit --amend -qm Reworded");
    remove_objects(&w);
    assert_eq!(w.json("status", 1)["findings"][0]["status"], "open");
}

#[test]
fn a_fix_never_replaces_a_pointer() {
    let w = with_lfs();
    w.user_config(&format!(
        "{}[roles]\nadversary = ['scripted']\nfixer = 'scripted'\n",
        w.scripted("scripted")
    ));
    w.blocked(&[("a.sql", "SELECT FLAW[one];\n")]);
    let head = w.git("rev-parse HEAD");
    w.rt("fix").exits(1).says("a.sql, which is kept in LFS");
    assert_eq!(w.git("rev-parse HEAD"), head);
}

#[test]
fn a_clone_without_the_object_still_refuses_a_reworded_secret() {
    let w = with_lfs();
    w.blocked(&[("a.sql", &format!("SET token = '{}';\n", fake_secret()))]);
    let reworded = w.git("commit --amend -qm Reworded && git rev-parse HEAD");
    remove_objects(&w);
    assert_eq!(w.json("status", 1)["findings"][0]["in_commit"], reworded);
}
