//! Measuring a reviewer on a history.

use serde_json::json;

use crate::support::{World, lines};

fn history() -> World {
    let w = World::new();
    let commit = |subject: &str, files: &[(&str, &str)]| {
        files.iter().for_each(|(path, text)| w.write(path, text));
        w.sh(&format!("git add -A && git commit -qm '{subject}'"))
            .ok();
    };
    commit(
        "Start",
        &[
            ("a.py", "FLAW[one:major]\n"),
            ("b.py", "b = 1\n"),
            ("c.py", "c = 1\n"),
        ],
    );
    commit(
        "Fix a crash",
        &[
            ("a.py", "a = 1\n"),
            ("tests/test_a.py", "giveaway\n"),
            ("NEWS.md", "giveaway\n"),
        ],
    );
    commit("Fix a typo", &[("b.py", "b = 2\n")]);
    commit("Fix b", &[("b.py", "# Why.\nb = 2\n")]);
    commit("Raise c", &[("c.py", "c = 2\n")]);
    w
}

#[test]
fn a_reversed_fix_is_scored_before_and_after_verification_and_leaves_nothing() {
    let w = history();
    let state = || {
        (
            w.git("for-each-ref"),
            w.git("count-objects -v"),
            w.json("log --all", 0),
        )
    };
    let before = state();
    w.rt("eval --dry-run")
        .ok()
        .says("Fix a crash")
        .says("Raise c")
        .says("only 2 of the 20");
    assert!(w.calls("").is_empty());
    let result = w.json("eval", 0);
    assert_eq!(result["recall"]["after_verification"]["count"], 1);
    assert_eq!(result["false_blocks"]["before_verification"]["count"], 0);
    assert_eq!(result["cost"]["calls"], 3);
    for call in w.calls("") {
        let brief = call["brief"].as_str().unwrap();
        assert!(
            ["giveaway", "planted", "Fix a crash", "Raise c"]
                .iter()
                .all(|word| !brief.contains(word)),
            "{brief}"
        );
        assert!(!brief.contains("FLAW[one") || !call["files"].to_string().contains("giveaway"));
    }
    w.plan(json!({"verifier": "refuted"}));
    println!(
        "{}",
        w.rt("eval")
            .ok()
            .says("found, then refuted")
            .says("1 of 1, 100% (21-100%)")
            .all()
    );
    assert_eq!(state(), before);
}

#[test]
fn the_limits_hold_for_all_cases_together() {
    let w = history();
    w.clone_config("[limits]\nmax_calls = 1\n");
    w.rt("eval")
        .exits(3)
        .says("unfinished, so not counted: stopped at limits.max_calls");
    assert_eq!(w.calls("").len(), 1);
    World::new().rt("eval").exits(2).says("no small bug fix");
}

#[test]
fn commits_that_brought_a_bug_are_found_by_blame_and_by_name_and_scored_beside_a_plain_prompt() {
    let w = World::new();
    let commit = |subject: &str, path: &str, text: &str| {
        w.write(path, text);
        w.git(&format!(
            "add -A && git commit -qm '{subject}' && git rev-parse HEAD"
        ))
    };
    commit("Add c", "c.py", &lines("c", 150));
    commit("Add d", "d.py", &lines("d", 150));
    let blamed = commit("Add a", "a.py", &(lines("a", 60) + "FLAW[one]\n"));
    let named = commit("Add b", "b.py", &lines("b", 9));
    let fix = commit("Fix a crash", "a.py", &(lines("a", 60) + "sound\n"));
    commit(
        &format!("Guard b\n\nFixes: {named:.12}"),
        "b.py",
        &(lines("b", 9) + "guard\n"),
    );

    let result = w.json("eval --kind introduced --baseline", 0);
    let case = |commit: &str| {
        result["cases"]
            .as_array()
            .unwrap()
            .iter()
            .find(|case| case["commit"] == commit)
            .unwrap()
    };
    assert_eq!(
        (&case(&blamed)["fixed_by"], &case(&named)["label"]),
        (&json!(fix), &json!("planted"))
    );
    for recall in [
        &result["recall"]["after_verification"],
        &result["baseline"]["recall"],
    ] {
        assert_eq!((&recall["count"], &recall["of"]), (&json!(1), &json!(2)));
    }
    assert_eq!(result["baseline"]["false_blocks"]["of"], 2);
    let plain = w.calls("adversary").into_iter().filter(|call| {
        call["brief"]
            .as_str()
            .unwrap()
            .starts_with("Review this change")
    });
    assert_eq!(plain.count(), 4);

    let stories = w.json("eval --kind story --dry-run", 0);
    let story = stories["cases"]
        .as_array()
        .unwrap()
        .iter()
        .find(|case| case["commit"] == *blamed)
        .unwrap();
    assert_eq!(
        (&story["lines"], &story["paths"]),
        (&json!(211), &json!(["a.py", "d.py"]))
    );
}

#[test]
fn a_loop_is_judged_by_the_later_fixes_tests_which_no_agent_sees() {
    let runner = "import glob\n\
        case = lambda p: f'<testcase name=\"{p}\">{\"\" if eval(open(p).read()) else \"<failure/>\"}</testcase>'\n\
        open('junit.xml', 'w').write('<testsuite>' + ''.join(map(case, glob.glob('tests/*.py'))) + '</testsuite>')\n";
    let w = World::with(&[], &[("run.py", runner), ("tests/old.py", "True\n")]);
    w.rt("eval --fix").exits(2).says("test --save");
    w.clone_config("[test]\ncommand = 'python3 -IS run.py'\njunit = 'junit.xml'");
    // The scripted fixer writes `mended`. The third fix's test passes without that fix.
    for (name, wanted) in [("a", "mended"), ("b", "sound"), ("c", "c_1")] {
        let path = format!("{name}.py");
        w.write(&path, lines(name, 60) + &format!("FLAW[{name}]\n"));
        w.git(&format!(
            "add -A && git commit -qm 'Add {name}, on purpose'"
        ));
        w.write(&path, lines(name, 60) + wanted + "\n");
        w.write(
            format!("tests/giveaway_{name}.py"),
            format!("'{wanted}' in open('{path}').read()\n"),
        );
        w.git("add -A && git commit -qm 'Fix a crash'");
    }
    let refs = w.git("for-each-ref");
    let result = w.json("eval --fix", 0);
    let counted = |name: &str| (result[name]["count"].as_u64(), result[name]["of"].as_u64());
    assert_eq!(
        ["removed", "worse", "signed_off"].map(counted),
        [1, 0, 2].map(|count| (Some(count), Some(2)))
    );
    assert_eq!(
        (&result["median_calls"], w.git("for-each-ref")),
        (&json!(5.0), refs)
    );
    for call in w.calls("fixer") {
        let brief = call["brief"].as_str().unwrap();
        let own = if brief.contains("flaw-a") {
            "giveaway_a"
        } else {
            "giveaway_b"
        };
        assert!(brief.contains("on purpose") && !call.to_string().contains(own));
    }
}
