//! Pass files, cycles, notes and the journal.

use crate::support::{World, fake_secret, lines};

#[test]
fn passes_are_numbered_within_a_cycle_and_never_overwritten() {
    let w = World::new();
    let head = w.reviewed(&[("a.py", "a = 1\n")]);
    let dir = ".git/redteam/cycles/work/adversarial-reviews";
    let first = w.read(format!("{dir}/pass-1.md"));
    assert!(
        first.starts_with("---\n") && first.contains(&head) && first.contains("I read the change.")
    );
    assert!(w.repo.join(dir).join("ADV-P1-INDEX.md").is_file());
    w.rt("diff-from main --pass 1")
        .exits(2)
        .says("Collision:")
        .says("already exists");
    assert_eq!(
        (w.read(format!("{dir}/pass-1.md")), w.calls("").len()),
        (first, 1)
    );
    assert_eq!(w.json("diff-from main", 0)["pass"], 2);
    w.rt("cycle new second").ok();
    let pass = w.json("diff-from main", 0);
    assert!(pass["cycle"] == "second" && pass["pass"] == 1, "{pass}");
    w.rt("cycle list").ok().says("work").says("second");
}

#[test]
fn a_factory_folder_names_the_cycle_and_takes_the_pass_files() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.write(".factory/specs/adversarial-review-pass-1.md", "Old.\n");
    w.write(
        ".factory/STATE.md",
        "---\r\ncurrent_cycle: \"v1\"\r\n---\r\n",
    );
    w.rt("diff-from main").ok().says("adversarial-review-pass-");
    w.write(".factory/current-cycle", "\u{feff}\r\n v2 \r\n");
    w.rt("diff-from main").ok();
    for cycle in ["v1", "v2"] {
        assert!(
            w.repo
                .join(format!(
                    ".factory/cycles/{cycle}/adversarial-reviews/pass-1.md"
                ))
                .is_file()
        );
    }
    w.write(".factory/current-cycle", "../out\n");
    w.rt("diff-from main").exits(2).says("current-cycle");
}

#[test]
fn erased_notes_and_a_deleted_index_lose_nothing() {
    let w = World::new();
    let good = w.reviewed(&[("a.py", "a = 1\n")]);
    w.blocked(&[("b.py", "b = FLAW[one]\n")]);
    let (notes, index) = (
        "git update-ref -d refs/notes/redteam",
        "rm -r .git/redteam/index",
    );
    for damage in [notes, index, &format!("{notes} && {index}")] {
        w.sh(damage).ok();
        w.rt(&format!("status {good}")).ok();
        w.refused("HEAD").says("1 critical finding is open");
    }
}

#[test]
fn a_secret_is_masked_everywhere_and_belongs_to_its_commit() {
    let (w, secret) = (World::new(), fake_secret());
    w.plan(serde_json::json!({"finding": {"scenario": format!("It leaks {secret}.")}}));
    w.commit(&[("a.py", &format!("token = '{secret}'  # FLAW[one:minor]\n"))]);
    for args in ["review -v", "show", "show --json", "status", "log --all"] {
        assert!(!w.rt(args).all().contains(&secret), "{args}");
    }
    assert!(!w.refused("HEAD").all().contains(&secret));
    let notes = w.git("log -p refs/notes/redteam");
    assert!(
        notes.contains("a.py")
            && !notes.contains(&secret)
            && !notes.contains(w.root.to_str().unwrap())
    );
    assert!(!w.last_brief("adversary").contains(&secret));
    w.sh(&format!("grep -r {secret} .git/redteam")).exits(1);
    w.blocked(&[("a.py", "token = None\n")]);
    w.refused("HEAD");
    w.git("reset --soft main && git commit -m Rewritten");
    w.pushes("HEAD");
}

#[test]
fn a_built_in_finding_closes_when_its_check_is_quiet() {
    let w = World::new();
    w.blocked(&[
        ("a.test.js", "it.only('adds', () => {});\n"),
        ("b.py", "ok = 1 # \u{202e} }\n"),
    ]);
    w.refused("HEAD").says("2 ");
    w.reviewed(&[
        ("a.test.js", "it('adds', () => {});\n"),
        ("b.py", "ok = 1\n"),
    ]);
    assert!(w.calls("verifier").is_empty());
}

#[test]
fn a_built_in_finding_stays_open_while_its_check_fires() {
    let focused = "it.only('adds', () => {});\n";
    for step in [
        "echo b > b.py && git add b.py",
        "git mv a.test.js b.test.js",
        "git push -q --no-verify origin HEAD:main && echo b > b.py && git add b.py",
        "git push -q --no-verify origin HEAD:main && git mv a.test.js b.test.js",
    ] {
        let w = World::with(&[], &[("a.test.js", &lines("a", 9))]);
        w.blocked(&[("a.test.js", &(lines("a", 9) + focused))]);
        w.sh(&format!("{step} && git commit -qm Change")).ok();
        w.rt("review").exits(1).says("the check still fires");
    }
}

#[test]
fn a_published_secret_is_new_in_another_file() {
    let line = format!("token = '{}'\n", fake_secret());
    let w = World::with(&[], &[("a.py", &line)]);
    w.commit(&[
        ("a.py", "token = None\n"),
        ("b.py", &(lines("b", 9) + &line)),
    ]);
    assert_eq!(w.json("review", 1)["findings"][0]["path"], "b.py");
}

#[test]
fn the_state_file_is_read_as_people_write_it() {
    let w = World::new();
    for (state, cycle) in [
        ("- current_cycle: v3\n", "v3"),
        ("**current_cycle:** `v3`\n", "v3"),
        ("archive:\n  current_cycle: v0\ncurrent_cycle: v3\n", "v3"),
        ("current_cycle: None\n", "work"),
        ("current_cycle: NULL\n", "work"),
    ] {
        w.write(".factory/STATE.md", state);
        assert_eq!(w.json("cycle list", 0)["current"], cycle, "{state}");
    }
}
