//! Only what was reviewed is called signed off.

use crate::support::World;

fn says_nothing_was_reviewed(w: &World, reason: &str) {
    let shows = [
        "show",
        "show --format markdown --base HEAD",
        "show --format html --base HEAD",
    ];
    for command in [
        &[
            "review",
            "status",
            "loop",
            "verify HEAD --base HEAD",
            "story list",
        ],
        &shows[..],
    ]
    .concat()
    {
        let run = w.rt(command).ok().says("nothing was reviewed");
        assert!(
            !run.stdout.contains("signed off"),
            "{command}: {}",
            run.stdout
        );
    }
    w.owner("sign-off").ok().says("nothing was reviewed");
    let json = w.json("review", 0);
    assert_eq!(
        (&json["outcome"], &json["nothing_reviewed"]),
        (&"signed-off".into(), &reason.into())
    );
}

#[test]
fn published_uncommitted_and_skipped_work_is_not_signed_off() {
    let w = World::new();
    says_nothing_was_reviewed(&w, "published");
    assert_eq!(
        w.json("story list", 0)["stories"][0]["verdict"],
        "published"
    );
    w.write("README.md", "More.\n");
    says_nothing_was_reviewed(&w, "uncommitted");
    w.git("checkout README.md");
    w.commit(&[("Cargo.lock", "1\n")]);
    says_nothing_was_reviewed(&w, "nothing-to-read");
}

#[test]
fn a_commit_that_was_reviewed_and_pushed_is_told_as_reviewed() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.reviewed(&[("b.py", "b = 1\n")]);
    for step in [
        "true",
        "git push origin work",
        "git rebase origin/main && git push origin work:main",
    ] {
        w.advance_main(&[("x.py", step)]);
        w.sh(step).ok();
        w.rt("status").ok().says("signed off");
        assert!(w.json("status", 0)["nothing_reviewed"].is_null());
    }
    w.write("a.py", "a = 2\n");
    assert_eq!(w.json("review", 0)["nothing_reviewed"], "uncommitted");
}

#[test]
fn a_published_branch_is_reviewed_for_the_trunk() {
    let w = World::new();
    w.commit(&[("a.py", "a = FLAW[one]\n")]);
    w.commit(&[("b.py", "b = 1\n")]);
    w.pushes("--no-verify work");
    w.rt("review")
        .ok()
        .says("nothing was reviewed")
        .says("git redteam review --to main");
    w.rt("diff-from HEAD~1").ok().says("partly reviewed");
    let next = w.json("status origin/work", 1)["next"]
        .as_str()
        .unwrap()
        .to_owned();
    w.sh(&next).exits(1).says("flaw-one");
    w.git("switch -q main");
    w.rt("review --head origin/work").exits(1).says("flaw-one");
}

#[test]
fn a_commit_that_was_pushed_past_an_open_finding_is_not_signed_off() {
    let w = World::new();
    w.blocked(&[("a.py", "a = FLAW[one]\n")]);
    w.plan(serde_json::json!({"adversary": "blind"}));
    w.blocked(&[("b.py", "b = 1\n")]);
    w.pushes("--no-verify work");
    let said = w.rt("status").stdout;
    assert!(!said.contains("signed off"), "{said}");
}
