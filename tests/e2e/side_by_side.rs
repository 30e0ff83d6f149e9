//! Fixes that are drafted together, and land one after another.

use serde_json::json;

use crate::shown::PROOF;
use crate::support::World;

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[test]
fn six_findings_take_fourteen_calls_and_six_commits_though_each_fix_adds_to_one_test_file() {
    let w = World::with(&[], &[("tests/all.txt", "first\n")]);
    w.plan(json!({"proof": PROOF, "mend": "pass", "edit": "echo {name} >> tests/all.txt"}));
    for name in NAMES {
        w.commit(&[(&format!("{name}.py"), &format!("FLAW[{name}]\n"))]);
    }
    let looped = w.json("loop", 0);
    assert_eq!(looped["cost"]["calls"], 14);
    assert!(
        looped["attempts"]
            .as_array()
            .unwrap()
            .iter()
            .all(|attempt| attempt["calls"].as_array().unwrap().len() == 1)
    );
    assert_eq!(w.read("tests/all.txt"), "first\na\nb\nc\nd\ne\nf\n");
    assert_eq!(w.git("log --oneline --grep ^fix-1").lines().count(), 6);
    assert!(
        w.calls("fixer")
            .iter()
            .all(|call| call["files"]["tests/all.txt"] == "first\n")
    );
}

#[test]
fn only_a_draft_that_conflicts_is_made_again_and_that_takes_no_patience() {
    let w = World::new();
    w.clone_config("[fix]\npatience = 1");
    w.blocked(&[("a.py", "x = 'FLAW[one]', 'FLAW[two]'\ny = 'FLAW[three]'\n")]);
    w.rt("loop").ok().says("it conflicts in a.py");
    assert_eq!(w.read("a.py"), "x = 'mended', 'mended'\ny = 'mended'\n");
    assert_eq!(w.calls("fixer").len(), 4);
}

#[test]
fn a_finding_that_an_earlier_fix_has_mended_gets_no_commit() {
    let w = World::new();
    w.plan(json!({"proof": PROOF, "fixer": "idle", "edit": "echo '# {name}' | tee a.py > b.py"}));
    w.blocked(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.rt("loop")
        .ok()
        .says("an earlier fix has closed its finding");
    assert_eq!((w.calls("fixer").len(), w.calls("verifier").len()), (2, 2));
    assert_eq!(w.git("log --oneline --grep ^fix-1").lines().count(), 1);
}

#[test]
fn what_was_drafted_lands_though_another_fixer_fails() {
    let w = World::new();
    w.plan(json!({"proof": PROOF, "mend": "pass"}));
    w.blocked(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.plan(json!({"mend": "pass", "crash_on": "flaw-two"}));
    w.rt("fix").exits(4).says("was proven, and is committed as");
    assert_eq!(w.read("a.py") + &w.read("b.py"), "pass\nFLAW[two]\n");
}
