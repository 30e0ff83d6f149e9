//! Fixes that are drafted side by side, and tested together.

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
    let w = World::with(&[], &[("last.py", "none\n")]);
    w.clone_config("[fix]\npatience = 1");
    w.plan(json!({"edit": "[ {name} = three ] || echo {name} >> last.py"}));
    w.blocked(&[
        ("a.py", "FLAW[one]\n"),
        ("b.py", "FLAW[two]\n"),
        ("c.py", "FLAW[three]\n"),
    ]);
    w.rt("fix").ok().says("it conflicts in last.py");
    assert_eq!(
        (w.read("last.py"), w.calls("fixer").len()),
        ("none\none\ntwo\n".into(), 4)
    );
}

#[test]
fn findings_with_one_cause_cost_one_fixer_which_is_told_of_both() {
    let w = World::new();
    w.plan(json!({"fixer": "idle", "edit": "echo mended > a.py"}));
    w.commit(&[("a.py", "FLAW[one]\nFLAW[two]\n")]);
    w.rt("loop").ok().says("flaw-one").says("flaw-two");
    let brief = w.last_brief("fixer");
    assert!(brief.contains("flaw-one") && brief.contains("flaw-two"));
    assert_eq!(w.calls("fixer").len(), 1);
    w.pushes("HEAD");
}

/// Its suite runs each `test_*` of tests/test_all.py, and logs that it has run.
fn counted() -> World {
    let runner = "own = {}\nexec(open('tests/test_all.py').read(), own)\n\
        case = lambda n: f'<testcase classname=\"t\" name=\"{n}\">{\"\" if own[n]() else \"<failure/>\"}</testcase>'\n\
        open('junit.xml', 'w').write('<testsuite>' + ''.join(case(n) for n in list(own) if n[:5] == 'test_') + '</testsuite>')\n";
    let tests =
        "def test_old(): return 'sound' in open('lib.py').read()\ndef test_stale(): return False\n";
    let w = World::with(
        &[],
        &[
            ("run.py", runner),
            ("lib.py", "sound\n"),
            ("tests/test_all.py", tests),
        ],
    );
    w.clone_config("[test]\ncommand = 'python3 -IS run.py'\njunit = 'junit.xml'");
    w
}

const NEW_TEST: &str = "echo \"def test_{name}(): return 'FLAW' not in open('{name}.py').read()\" >> tests/test_all.py";

fn suite_runs(w: &World) -> usize {
    w.sh("grep -l test_old .git/redteam/runs/*")
        .stdout
        .lines()
        .count()
}

#[test]
fn six_fixes_with_a_test_each_take_three_runs_of_the_suite_and_each_trailer_names_the_tree() {
    let w = counted();
    w.plan(json!({"edit": NEW_TEST}));
    for name in NAMES {
        w.commit(&[(&format!("{name}.py"), &format!("FLAW[{name}]\n"))]);
    }
    w.rt("loop").ok();
    assert_eq!(suite_runs(&w), 3);
    let messages = w.git("log -6");
    let tested = format!(
        "tree {:.12}, which has 6 fixes, was tested with python3 -IS run.py",
        w.git("rev-parse HEAD^{tree}")
    );
    for line in [&*tested, "1 of 1 new test failed without the fix"] {
        assert_eq!(messages.matches(line).count(), 6, "{messages}");
    }
    assert!(w.last_brief("fixer").contains("t::test_stale"));
}

#[test]
fn only_the_culprit_is_discarded_when_the_suite_objects() {
    for (fault, why) in [
        ("echo broken > lib.py", "it harms 1 test: t::test_old fails"),
        (
            "sed -i '$s/return.*/return True/' tests/test_all.py",
            "a new test must fail without the fix",
        ),
        (
            "sed -i '$s/test_b/test_old/' tests/test_all.py",
            "it adds a second test_old",
        ),
    ] {
        let w = counted();
        w.clone_config(
            "[fix]\npatience = 1\n[test]\ncommand = 'python3 -IS run.py'\njunit = 'junit.xml'",
        );
        w.plan(json!({"edit": format!("{NEW_TEST}; [ {{name}} != b ] || {fault}")}));
        w.blocked(&[
            ("a.py", "FLAW[a]\n"),
            ("b.py", "FLAW[b]\n"),
            ("c.py", "FLAW[c]\n"),
        ]);
        w.rt("fix").exits(1).says(why);
        assert_eq!(
            w.sh("cat a.py b.py c.py lib.py").stdout,
            "mended\nFLAW[b]\nmended\nsound\n"
        );
        assert_eq!(w.calls("fixer").len(), 3);
    }
}

#[test]
fn a_fixer_starts_while_another_finding_is_still_being_verified() {
    let w = World::new();
    // The second verifier answers only once a fixer has been called.
    let turn = w.at("..").sh("pwd").stdout;
    let before = format!(
        "cd {}; case $REDTEAM_ROLE in fixer) touch fixing;; \
         verifier) mkdir first 2>/dev/null || timeout 60 sh -c 'until [ -e fixing ]; do sleep 0.05; done';; esac",
        turn.trim()
    );
    w.plan(json!({"before": before}));
    w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.rt("loop").ok();
    assert_eq!(w.calls("fixer").len(), 2);
}

#[test]
fn a_finding_that_an_earlier_fix_has_mended_gets_no_commit() {
    let w = World::new();
    w.plan(json!({"proof": PROOF, "fixer": "idle", "edit": "echo '# {name}' | tee a.py > b.py"}));
    w.blocked(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.rt("loop").ok().says("flaw-two");
    assert_eq!((w.calls("fixer").len(), w.calls("verifier").len()), (2, 2));
    assert_eq!(w.git("log --oneline --grep ^fix-1").lines().count(), 1);
}

#[test]
fn what_was_drafted_lands_though_another_fixer_fails() {
    let w = World::new();
    w.plan(json!({"proof": PROOF, "mend": "pass"}));
    w.blocked(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.plan(json!({"mend": "pass", "crash_on": "$ python3 -B b.py"}));
    w.rt("fix").exits(4).says("was proven, and is committed as");
    assert_eq!(w.read("a.py") + &w.read("b.py"), "pass\nFLAW[two]\n");
}

#[test]
fn a_fix_keeps_an_edit_that_it_shared_with_the_culprit() {
    let w = counted();
    w.commit(&[("shared.py", "old\n")]);
    w.plan(json!({"edit": "echo new > shared.py; [ {name} != a ] || echo broken > lib.py"}));
    w.blocked(&[("a.py", "FLAW[a]\n"), ("b.py", "FLAW[b]\n")]);
    w.rt("fix").exits(1);
    assert_eq!(
        w.sh("cat a.py b.py shared.py").stdout,
        "FLAW[a]\nmended\nnew\n"
    );
}

#[test]
fn a_fix_that_redoes_another_may_take_out_that_ones_test_and_no_other() {
    for (test, exit) in [("test_a", 0), ("test_old", 3)] {
        let w = counted();
        let edit = format!(
            "if [ {{name}} = a ]; then echo 'FLAW[left:major]' > left.py; {NEW_TEST}; else sed -i /{test}/d tests/test_all.py; fi"
        );
        w.plan(json!({"edit": edit}));
        w.commit(&[("a.py", "FLAW[a]\n")]);
        w.rt("loop").exits(exit);
    }
}

#[test]
fn a_fix_that_brings_back_what_another_has_closed_is_discarded() {
    let w = World::with(&[], &[("conf.py", "pass\n")]);
    let edit = "[ {name} = a ] || echo 'raise SystemExit(1)' > conf.py";
    w.plan(json!({"proof": "python3 -BS {path}", "mend": "pass", "edit": edit}));
    w.blocked(&[("a.py", "import conf\nFLAW[a]\n"), ("b.py", "FLAW[b]\n")]);
    w.rt("fix").exits(1).says("fails again: flaw-a");
    assert_eq!(
        w.read("conf.py") + &w.read("a.py"),
        "pass\nimport conf\npass\n"
    );
}
