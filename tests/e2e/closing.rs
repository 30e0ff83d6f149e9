//! A proof closes its finding only with the control. Else a verifier does, who is shown the whole fix.

use serde_json::{Value, json};

use crate::support::World;

/// It fails, and says nothing, while the file that it is given has a flaw.
const CHECK: &str =
    "import sys\nsys.exit(any('FLAW' in open(path).read() for path in sys.argv[1:]))\n";

fn world(proof: &str) -> World {
    let w = World::with(&[], &[("check.py", CHECK), ("a.py", ""), ("b.py", "")]);
    w.plan(json!({"proof": proof}));
    w
}

/// Each finding's title and status, and who last ruled on it.
fn rulings(result: &Value) -> Vec<String> {
    let line = |one: &Value| {
        format!("{} {} {}", one["title"], one["status"], one["ruling"]["by"]).replace('"', "")
    };
    let mut lines = Vec::from_iter(result["findings"].as_array().unwrap().iter().map(line));
    lines.sort();
    lines
}

#[test]
fn a_proof_keeps_its_finding_open_and_closes_it_with_no_call() {
    let w = world("python3 check.py {path} || ! echo a flaw is left");
    let id = w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.rt(&format!("show {id}")).ok().says(&format!(
        "Before the change, at {:.7}",
        w.git("rev-parse main")
    ));
    w.plan(json!({"adversary": "blind"}));
    w.commit(&[("a.py", "FLAW[one]\nmore = 1\n")]);
    assert_eq!(w.json("review", 1)["findings"][0]["evidence_kind"], "ran");
    w.commit(&[("a.py", "mended\nmore = 1\n")]);
    assert_eq!(rulings(&w.json("review", 0)), ["flaw-one fixed repro"]);
    w.rt(&format!("show {id}"))
        .ok()
        .says("With the flagged code put back, the repro exits with 1");
    assert_eq!(w.calls("verifier").len(), 1);
    w.pushes("HEAD");
    let shown = w.json(&format!("show {id}"), 0);
    assert_eq!(
        [&shown["status"], &shown["evidence_kind"]],
        ["fixed", "ran"]
    );
}

#[test]
fn a_silent_proof_that_another_defect_fails_leaves_a_mended_finding_to_a_verifier() {
    let w = world("python3 check.py a.py b.py");
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"adversary": "blind"}));
    w.commit(&[("a.py", "mended\n"), ("b.py", "FLAW[two]\n")]);
    assert_eq!(rulings(&w.json("review", 0)), ["flaw-one fixed verifier"]);
}

#[test]
fn the_fix_of_one_finding_closes_no_other_with_the_same_proof() {
    let w = world("python3 check.py a.py");
    w.blocked(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.commit(&[("a.py", "mended\n"), ("b.py", "FLAW[two]\nmore = 1\n")]);
    w.plan(json!({"adversary": "blind"}));
    assert_eq!(
        rulings(&w.json("review", 1)),
        ["flaw-one fixed verifier", "flaw-two open verifier"]
    );
    w.refused("HEAD");
}

#[test]
fn one_edit_closes_no_two_findings_by_their_proofs() {
    let w = world("python3 check.py a.py # {name}");
    w.blocked(&[("a.py", "x = FLAW[one] + FLAW[two]\n")]);
    w.commit(&[("a.py", "x = 1\n")]);
    assert_eq!(
        rulings(&w.json("review", 0)),
        ["flaw-one fixed verifier", "flaw-two fixed verifier"]
    );
}

#[test]
fn the_proof_of_a_finding_in_uncommitted_work_is_run_again_on_that_work() {
    let w = world("python3 check.py {path}");
    w.write("a.py", "FLAW[one]\n");
    let replay = w.json("review --uncommitted", 1)["findings"][0]["replay"]
        .as_str()
        .unwrap()
        .to_owned();
    w.sh(&replay).exits(1);
    w.write("a.py", "mended\n");
    w.sh(&replay).ok();
}

#[test]
fn a_proof_that_passes_because_the_test_changed_closes_nothing() {
    for edit in [
        "echo > check.py",
        "echo > check.py; echo 'FLAW[one] # looked at' > a.py",
        "mv a.py c.py; echo > a.py",
    ] {
        let w = world("python3 check.py a.py");
        w.blocked(&[("a.py", "x = FLAW[one]\n")]);
        w.clone_config("[fix]\npatience = 1\n");
        w.plan(json!({"adversary": "blind", "fixer": "idle", "edit": edit}));
        w.rt("fix").exits(1);
        w.sh(&format!("{edit}; git add -A; git commit -qm Mend"))
            .ok();
        assert_eq!(
            rulings(&w.json("review", 1)),
            ["flaw-one open verifier"],
            "{edit}"
        );
    }
}

#[test]
fn a_defect_that_comes_back_beside_its_fix_is_found_by_its_proof() {
    let w = world("python3 check.py a.py b.py");
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.reviewed(&[("a.py", "mended\n")]);
    w.plan(json!({"adversary": "blind"}));
    w.commit(&[("b.py", "other = FLAW[one]\n")]);
    assert_eq!(rulings(&w.json("review", 1)), ["flaw-one open verifier"]);
    w.advance_main(&[("c.py", "c = 1\n")]);
    w.git("rebase -q origin/main");
    w.refused("HEAD").says("flaw-one");
    w.reviewed(&[("b.py", "other = 1\n")]);
}

#[test]
fn a_search_of_the_source_and_a_failure_by_chance_are_no_proofs() {
    for proof in [
        "! grep -q FLAW {path}",
        "python3 check.py {path} || test -e ~/seen || ! touch ~/seen",
    ] {
        let w = world(proof);
        w.commit(&[("a.py", "FLAW[one]\n")]);
        assert_eq!(
            w.json("review", 1)["findings"][0]["evidence_kind"],
            "read",
            "{proof}"
        );
    }
}

#[test]
fn a_confirmation_that_came_of_the_setup_is_void_under_the_next() {
    let w = world("python3 -B a.py");
    w.commit(&[("a.py", "import extra # FLAW[one:major]\n")]);
    assert_eq!(w.json("review", 1)["findings"][0]["evidence_kind"], "ran");
    w.clone_config("[test]\nsetup = 'touch extra.py'\ncommand = 'true'\n");
    w.plan(json!({"verifier": "refuted"}));
    w.rt("review").ok();
    assert!(
        w.last_brief("verifier")
            .contains("On the change, the repro exits with 0")
    );
}

#[test]
fn a_recheck_gets_the_whole_fix_and_the_first_verifiers_evidence() {
    let w = World::new();
    w.plan(json!({"report": {"verifier": {"evidence": "The caller passes zero."}}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({}));
    w.commit(&[("b.py", "guard = 1\n")]);
    w.reviewed(&[("a.py", "mended\n")]);
    let brief = w.last_brief("verifier");
    assert!(
        ["The caller passes zero.", "+ guard = 1", "+ mended"]
            .iter()
            .all(|text| brief.contains(text)),
        "{brief}"
    );
}

#[test]
fn before_a_defect_that_a_fix_brought_is_the_commit_before_that_fix() {
    let w = world("python3 check.py {path}");
    w.blocked(&[("a.py", "FLAW[one]\n"), ("b.py", "story = 1\n")]);
    let flawed = w.git("rev-parse HEAD");
    w.plan(json!({"edit": "echo 'FLAW[two]' >> b.py"}));
    w.rt("fix").ok();
    let runs = json!({"verifier": [["--before", "cat b.py"], ["--base", "cat b.py"]]});
    w.plan(json!({"proof": "python3 check.py {path}", "runs": runs}));
    w.rt("review").exits(1);
    let call = w.calls("verifier").pop().unwrap();
    assert_eq!(call["ran"], json!([[0, "story = 1\n"], [0, ""]]));
    let brief = call["brief"].as_str().unwrap();
    assert!(
        brief.contains(&flawed[..12]) && brief.contains(&w.git("rev-parse main")[..12]),
        "{brief}"
    );
}

#[test]
fn an_audit_of_published_commits_runs_a_proof_where_they_start() {
    let w = world("python3 check.py {path}");
    w.git("tag v1 && git push -q origin v1");
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.git("push -q --no-verify origin HEAD:main");
    let finding = &w.json("audit", 1)["findings"][0];
    assert_eq!(finding["evidence_kind"], "ran");
    w.rt(&format!("show {}", finding["id"].as_str().unwrap()))
        .ok()
        .says(&format!("at {:.7}", w.git("rev-parse v1")));
}
