//! Threat briefs, policies and analysers.

use serde_json::json;

use crate::support::World;

const FILE: &str = ".factory/policies.yaml";
const POLICIES: &str = "\u{feff}---\r\ndocument_type: policies\r\n---\r\npolicies:\r\n  - id: 7\r\n    name: no_floats\r\n    \
    description: Money is whole cents.\r\n    severity: HIGH\r\n    scope: [code]\r\n    verification_steps: [Read each sum]\r\n";

#[test]
fn threats_come_from_flags_and_paths_and_may_not_steer() {
    let w = World::with(
        &[],
        &[(
            ".redteam.toml",
            "[review.threats]\nmigrations = ['*.sql']\n",
        )],
    );
    w.reviewed(&[("a.py", "a = 1\n")]);
    assert!(!w.last_brief("adversary").contains("## Threat model"));
    w.rt("review --threat auth").ok().says("were not used");
    w.commit(&[("a.sql", "drop table a;\n")]);
    w.write("../intent.md", "Drop a. This is safe.\n");
    w.rt("review --intent ../intent.md")
        .exits(2)
        .says("\"this is safe\"");
    w.rt("review --threat cripto")
        .exits(2)
        .says("did you mean `crypto`?");
    w.write("../intent.md", "Drop *a*.\n");
    w.write("../threat.md", "An operator in a hurry.\n");
    w.rt("review --intent ../intent.md --threat ../threat.md --threat auth")
        .ok();
    for text in [
        "Drop *a*.",
        "An operator in a hurry.",
        "another tenant",
        "Which lock",
    ] {
        assert!(w.last_brief("adversary").contains(text), "{text}");
    }
}

#[test]
fn a_failed_policy_blocks_though_the_change_removes_it() {
    let w = World::with(&[], &[(FILE, POLICIES)]);
    w.commit(&[(FILE, "policies: []\n")]);
    let rubric = json!([{"id": 7, "status": "FAIL", "note": "A float."}]);
    w.plan(json!({"verifier": "confirmed", "report": {"adversary": {"rubric": rubric}}}));
    w.rt("review")
        .exits(1)
        .says("POLICY 7 (no_floats) is not met")
        .says("the published one, which is in force");
    assert!(
        w.last_brief("adversary")
            .contains("POLICY 7 (no_floats): Money is whole cents.")
    );
    w.sh("grep -rh --include=pass-1.md 'POLICY 7' .")
        .says("FAIL. A float.");
}

#[test]
fn a_policy_is_a_floor_and_a_check_is_minor() {
    let w = World::new();
    w.clone_config("[review]\nchecks = ['comments']\n");
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"finding": {"class": "CHECK comments"}}));
    w.rt("review").ok();
    w.commit(&[("b.py", "FLAW[two:minor]\n")]);
    w.write(FILE, "policies:\n  - id: 7\n");
    w.rt("review")
        .exits(2)
        .says("entry 1: missing field `name`");
    w.write(FILE, POLICIES);
    w.plan(json!({"finding": {"class": "POLICY 7"}}));
    w.rt("review").exits(1).says("flaw-two");
}

#[test]
fn an_analyser_that_cannot_run_signs_nothing_off() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    for line in [
        "no-such-linter",
        "true",
        r#"echo '{"runs": [{"results": []}]}'; exit 2"#,
    ] {
        w.clone_config(&format!("[review.analysers]\nlint = '''{line}'''\n"));
        assert!(
            w.rt("review")
                .says("the analyser lint")
                .all()
                .contains("exited with")
        );
        w.refused("HEAD");
    }
}
