//! A verifier's command as the proof of a finding, and of its fix.

use serde_json::json;

use crate::support::World;

/// A flaw is an undefined name, so the file fails when it is run.
pub const PROOF: &str = "python3 -B {path}";
const SOUND: &str = "mended = 1\n";
const FLAWED: &str = "mended = 1\nFLAW[one]\n";

fn shown_by(proof: &str, files: &[(&str, &str)]) -> (World, String) {
    let w = World::with(&[], &[&[("a.py", SOUND)], files].concat());
    w.plan(json!({"proof": proof}));
    let id = w.blocked(&[("a.py", FLAWED)]);
    (w, id)
}

#[test]
fn every_report_shows_the_command_and_the_printed_line_replays_it() {
    let (w, id) = shown_by(PROOF, &[]);
    let review = w.json("review", 1);
    let finding = &review["findings"][0];
    assert_eq!(finding["evidence_kind"], "ran");
    let replay = finding["replay"].as_str().unwrap();
    for report in [
        "review -v",
        &format!("show {id}"),
        "show --format markdown",
        "show --format sarif",
        "show --format html",
    ] {
        w.rt(report)
            .says("python3 -B a.py")
            .says("NameError")
            .says(replay);
    }
    w.sh("cat .git/redteam/cycles/*/*/pass-1.md")
        .says("$ python3 -B a.py")
        .says("NameError");
    w.sh(replay).exits(1).says("NameError");
    w.commit(&[("a.py", "mended = 2\n")]);
    w.sh(replay).ok();
    w.rt("test --repro 0000")
        .exits(2)
        .says("no finding has an id");
}

#[test]
fn a_command_that_shows_nothing_leaves_the_finding_blocking_as_read() {
    for command in [
        "true",
        "no-such-program",
        "! grep -q FLAW {path}",
        "python3 -c 'import lacking'",
        "",
    ] {
        let (w, _) = shown_by(command, &[]);
        assert_eq!(
            w.json("review", 1)["findings"][0]["evidence_kind"],
            "read",
            "{command}"
        );
        w.rt("loop").ok();
        assert_eq!(w.calls("verifier").len(), 2, "{command}");
    }
}

#[test]
fn its_passing_closes_the_finding_with_no_call_and_a_revert_opens_it_again() {
    let (w, _) = shown_by(PROOF, &[]);
    w.rt("loop").ok();
    assert!(
        w.last_brief("fixer").contains("The command that shows it")
            && w.last_brief("fixer").contains("python3 -B a.py")
    );
    assert_eq!(w.calls("verifier").len(), 1);
    w.pushes("work");
    w.git("revert --no-edit HEAD");
    w.refused("work");
}

#[test]
fn while_it_fails_as_it_did_no_verifier_can_close_the_finding() {
    let (w, _) = shown_by(PROOF, &[]);
    w.plan(json!({"verifier": "refuted", "adversary": "blind"}));
    w.commit(&[("a.py", &format!("# A comment.\n{FLAWED}"))]);
    w.rt("review")
        .exits(1)
        .says("the command that showed it still fails");
    assert_eq!(w.calls("verifier").len(), 1);
}

#[test]
fn a_pass_that_comes_of_a_rewritten_test_or_a_moved_file_goes_to_a_verifier() {
    let rewritten = "echo true > tests/check.sh && echo b > b.py";
    for change in [rewritten, "git mv a.py moved.py"] {
        let (w, _) = shown_by(
            "sh tests/check.sh",
            &[("tests/check.sh", "test ! -e a.py || python3 -B a.py\n")],
        );
        w.plan(json!({"adversary": "blind"}));
        w.sh(&format!("{change} && git add -A && git commit -qm Hide"))
            .ok();
        w.rt("review").exits(1);
        assert_eq!(w.calls("verifier").len(), 2, "{change}");
        w.refused("work");
    }
}

#[test]
fn a_proof_says_nothing_of_a_scenario_that_a_verifier_found_later() {
    let (w, _) = shown_by(PROOF, &[]);
    w.plan(json!({"verifier": "partial", "adversary": "blind"}));
    w.commit(&[("a.py", "mended = 1\n1 / 0\n")]);
    w.rt("review").exits(1);
    w.commit(&[("a.py", "mended = 2\n")]);
    w.rt("review").exits(1);
    assert_eq!(w.calls("verifier").len(), 3);
}

#[test]
fn a_defect_that_a_later_change_brings_back_is_open_again() {
    let w = World::with(&[], &[("conf.py", "UNIT = 1\n"), ("a.py", "")]);
    w.plan(json!({"proof": PROOF, "mend": "assert UNIT == 1"}));
    w.blocked(&[("a.py", "from conf import UNIT\nFLAW[one]\n")]);
    w.rt("loop").ok();
    w.reviewed(&[("b.py", "b = 1\n")]);
    assert_eq!(w.calls("verifier").len(), 1);
    w.plan(json!({"verifier": "confirmed"}));
    for change in [("conf.py", "UNIT = 2\n"), ("b.py", "b = 2\n")] {
        w.commit(&[change]);
        w.rt("review -v").exits(1).says("AssertionError");
        w.refused("work");
    }
}

#[test]
fn a_lucky_pass_or_one_that_misses_the_code_closes_nothing() {
    let every_other_time =
        "test ! -e ~/odd || { rm ~/odd; exit 0; }; python3 -B {path} || { touch ~/odd; exit 1; }";
    let unless_renamed = "python3 -Bc 'import a; print(a.f)' 2>&1 | tail -n 1 | grep Error";
    for (proof, name) in [(every_other_time, "f"), (unless_renamed, "g")] {
        let w = World::with(&[], &[("a.py", "")]);
        w.plan(json!({"proof": proof}));
        let code = |name| {
            format!(
                "def {name}():\n    FLAW[one]\n{}",
                if proof == every_other_time {
                    "f()\n"
                } else {
                    ""
                }
            )
        };
        w.blocked(&[("a.py", &code("f"))]);
        w.plan(json!({"adversary": "blind"}));
        for n in 0..2 {
            w.commit(&[("a.py", &code(name)), ("b.py", &format!("b = {n}\n"))]);
            w.rt("review").exits(1);
        }
    }
}

#[test]
fn a_command_that_can_never_pass_does_not_hold_a_mended_finding_open() {
    let w = World::new();
    w.plan(json!({"proof": "cat {path} > /dev/null && python3 -c 'import lacking'"}));
    w.blocked(&[("a.py", FLAWED)]);
    w.rt("loop").ok();
}
