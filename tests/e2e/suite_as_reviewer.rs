//! `review.tests`: the project's tests review a change, beside the model.

use serde_json::json;

use crate::support::World;
use crate::testing::{POLICY, tested};

/// Each line of `tests/list` is a name and a command.
const RUNNER: &str = "{ echo '<testsuite>'; while read -r name line; do \
    if [ \"$line\" = skip ]; then r='<skipped/>'; elif sh -c \"$line\"; then r=; else r='<failure message=\"no\"/>'; fi; echo \"<testcase classname='t' name='$name'>$r</testcase>\"; \
    done < tests/list; echo '</testsuite>'; } > junit.xml; ! grep -q failure junit.xml";
const TESTS: &str = "keeps grep -q kept a.py\nalready false\nfine true\n";

fn world(tests: &str) -> World {
    let w = World::with(
        &[],
        &[
            ("run.sh", RUNNER),
            ("tests/list", tests),
            ("a.py", "kept\n"),
        ],
    );
    w.clone_config("[review]\ntests = true\n[test]\ncommand = 'sh run.sh'\njunit = 'junit.xml'\n");
    w
}

#[test]
fn a_test_that_the_change_breaks_blocks_until_it_passes_and_the_sign_off_says_what_ran() {
    let w = world(TESTS);
    w.commit(&[("a.py", "lost\n")]);
    let review = w.json("review", 1);
    let [finding] = &review["findings"].as_array().unwrap()[..] else {
        panic!("{review}")
    };
    assert_eq!(finding["title"], "The change breaks 1 test: t::keeps");
    assert_eq!(
        (&finding["severity"], &finding["evidence_kind"]),
        (&json!("major"), &json!("ran"))
    );
    w.commit(&[("tests/list", "keeps skip\nfine true\n")]);
    assert_eq!(w.json("review", 1)["findings"].as_array().unwrap().len(), 1);
    w.refused("work");
    w.commit(&[("a.py", "kept again\n"), ("tests/list", TESTS)]);
    let account = "2 tests passed, 1 failed before it too.";
    w.rt("review").ok().says(&format!("Tests: {account}"));
    w.rt("show")
        .ok()
        .says(&format!("Tests: `sh run.sh`: {account}"));
    assert!(w.calls("verifier").is_empty());
}

#[test]
fn a_fixer_must_make_the_test_pass_and_may_not_delete_it() {
    let w = world(TESTS);
    w.blocked(&[("a.py", "lost\n")]);
    w.plan(json!({"edit": "sed -i /keeps/d tests/list"}));
    w.rt("loop").exits(3).says("t::keeps is gone");
    w.plan(json!({"edit": "sed -i s/kept/lost/ tests/list"}));
    w.rt("fix")
        .exits(3)
        .says("only by changing published tests: t::keeps")
        .says("git apply");
    w.plan(json!({"edit": "echo kept >> a.py"}));
    let id = w.json("status", 1)["findings"][0]["id"].clone();
    w.rt(&format!("fix {id} --answer 'Keep the old behaviour'"))
        .ok();
    w.rt("review").ok();
}

#[test]
fn a_suite_that_cannot_run_closes_nothing_and_says_so() {
    let w = world(TESTS);
    w.blocked(&[("a.py", "lost\n")]);
    w.commit(&[("run.sh", "exit 1")]);
    w.rt("review")
        .exits(1)
        .says("The change breaks the tests")
        .says("The change breaks 1 test");

    let w = world(TESTS);
    w.clone_config("[review]\ntests = true\n[test]\ncommand = 'no-such-runner'");
    w.commit(&[("a.py", "lost\n")]);
    w.rt("review")
        .ok()
        .says("they review nothing")
        .says("could not run");

    let w = world("already false\n");
    w.commit(&[("a.py", "lost\n")]);
    w.rt("review")
        .ok()
        .says("they review nothing")
        .says("no test passes");
}

#[test]
fn a_flaky_test_is_no_finding() {
    let w = world("fine true\nflaky test ! -e b.py || test -e ~/seen || ! touch ~/seen\n");
    w.commit(&[("b.py", "b = 1\n")]);
    w.rt("review").ok().says("1 flaky");
}

#[test]
fn a_new_test_that_passes_without_the_change_is_minor_unless_only_tests_changed() {
    let w = world(TESTS);
    w.commit(&[("tests/list", &format!("{TESTS}hollow true\n"))]);
    assert_eq!(w.json("review", 0)["findings"], json!([]));
    w.commit(&[
        ("b.py", "b = 1\n"),
        (
            "tests/list",
            &format!("{TESTS}hollow true\nbites test -e b.py\n"),
        ),
    ]);
    let finding = &w.json("review", 0)["findings"][0];
    assert_eq!(
        (&finding["title"], &finding["severity"]),
        (
            &json!("1 new test would pass without the change: t::hollow"),
            &json!("minor")
        )
    );
}

#[test]
fn saving_the_tests_turns_it_on() {
    let w = world("fine true\n");
    w.clone_config("[test]\ncommand = 'sh run.sh'\njunit = 'junit.xml'\n");
    w.rt("test --save")
        .ok()
        .says("Each review now runs the tests");
    assert_eq!(w.json("test", 0)["is_reviewer"], true);
}

#[test]
fn a_broken_test_blocks_though_its_name_is_random_or_a_crash_keeps_it_from_running() {
    for (more, named) in [
        (
            "import uuid\ntests[f'takes[{uuid.uuid4()}]'] = lambda: 'ODD' not in code",
            "t::takes[…",
        ),
        (
            "tests['already'] = lambda: False\nif 'ODD' in code: del tests['loads']",
            "t::loads",
        ),
    ] {
        let w = tested("[review]\ntests = true\n", &[("more.py", more)]);
        w.commit(&[("a.py", "ODD\n")]);
        w.rt("review")
            .exits(1)
            .says(&format!("The change breaks 1 test: {named}"));
    }
}

#[test]
fn a_runner_that_names_no_test_any_more_signs_nothing_off() {
    let w = tested(
        "[review]\ntests = true\n",
        &[("more.py", "if 'MUTE' in code: tests.clear()")],
    );
    w.commit(&[("a.py", "MUTE\n")]);
    w.rt("review").exits(1).says("names no test");
    w.refused("HEAD");
}

#[test]
fn a_failure_for_want_of_a_new_dependency_is_no_finding_and_its_cure_is_named() {
    let files = [
        ("requirements.txt", ""),
        (
            "more.py",
            "tests['imports'] = lambda: code == open('installed').read()",
        ),
    ];
    let config = "setup = 'cp requirements.txt installed'\n[review]\ntests = true\n";
    let w = tested(config, &files);
    w.commit(&[("requirements.txt", "extra\n"), ("a.py", "extra\n")]);
    let stopped = w.rt("review --json").exits(3).says("setup_on").json();
    assert_eq!(stopped["reason"], "tests");
    w.refused("HEAD");
    w.clone_config(&format!("{POLICY}{config}[sandbox]\nsetup_on = 'change'\n"));
    w.rt("review").ok().says("3 tests passed");
}

#[test]
fn a_test_that_the_code_makes_skip_blocks_wherever_it_is_moved() {
    let runner = RUNNER.replace("[ \"$line\" = skip ]", "test -e lacking");
    let w = World::with(
        &[],
        &[("run.sh", &runner), ("tests/list", "imports true\n")],
    );
    w.clone_config("[review]\ntests = true\n[test]\ncommand = 'sh run.sh'\njunit = 'junit.xml'\n");
    w.commit(&[("lacking", "\n")]);
    w.rt("review")
        .exits(1)
        .says("t::imports: it is skipped now");
    let moved = runner
        .replace("classname='t'", "classname='u'")
        .replace("test -e lacking", "test $name = imports");
    w.commit(&[
        ("run.sh", &moved),
        ("tests/list", "imports true\nfine true\n"),
    ]);
    w.rt("review")
        .exits(1)
        .says("The change breaks 1 test: t::imports");
}
