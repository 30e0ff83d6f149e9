//! What nobody looked at is not signed off: a folder named like a lock file, a message, a review that did not happen.

use serde_json::json;

use crate::support::{World, fake_secret};

#[test]
fn a_folder_named_like_a_lock_file_is_reviewed() {
    let w = World::new();
    w.commit(&[
        ("org.acme.lock/Mutex.java", "class Mutex {}\n"),
        ("org.acme.lock/a.lock", "1\n"),
    ]);
    assert_eq!(
        w.json("review", 0)["coverage"]["reviewed"],
        json!(["org.acme.lock/Mutex.java"])
    );
}

#[test]
fn a_secret_in_a_message_belongs_to_its_commit() {
    let w = World::new();
    let leak = format!("-m 'Tried with {}'", fake_secret());
    w.write("a.py", "a = 1\n");
    w.git(&format!("add . && git commit -q {leak}"));
    let review = w
        .rt("review")
        .exits(1)
        .says("GitHub token in a commit message")
        .says("Reword the commit");
    assert!(!review.all().contains(&fake_secret()));
    w.git("commit --amend -qm Change");
    w.rt("status").ok();

    for reword in ["--amend -m Again", "--allow-empty"] {
        w.git(&format!("commit -q {reword} {leak}"));
        let refusal = w.refused("HEAD").says("in a commit message");
        assert!(refusal.next_lines()[0].starts_with("git rebase --interactive"));
        w.git("commit --amend --allow-empty -qm Change");
    }
    w.pushes("HEAD");
}

#[test]
fn a_reviewer_that_could_not_review_has_failed() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.plan(
        json!({"report": {"adversary": {"could_not_review": "Every read failed.", "summary": ""}}}),
    );
    w.rt("review")
        .exits(4)
        .says("could not review: Every read failed.");
    w.refused("HEAD");

    for (n, absent) in [json!(""), json!(null), json!(false)]
        .into_iter()
        .enumerate()
    {
        w.plan(json!({"report": {"adversary": {"could_not_review": absent}}}));
        w.reviewed(&[("a.py", &format!("b = {n}\n"))]);
    }
}

#[test]
fn its_findings_are_kept_and_its_report_is_not_used_again() {
    let w = World::new();
    w.commit(&[("a.py", "a = FLAW[one]\n")]);
    w.plan(json!({"report": {"adversary": {"could_not_review": "Half was unreadable."}}}));
    w.rt("review").exits(4).says("Half was unreadable.");
    assert_eq!(w.json("status", 1)["findings"][0]["title"], "flaw-one");
    w.rt("diff-from main").exits(4);
    assert_eq!(w.calls("adversary").len(), 2);
}
