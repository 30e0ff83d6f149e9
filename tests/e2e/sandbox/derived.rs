//! What a setup copies or builds from the project's own files.

use serde_json::json;

use crate::support::World;

fn with(test: &str, files: &[(&str, &str)]) -> World {
    let w = World::with(&[], files);
    w.clone_config(&format!("[fix]\npatience = 1\n[test]\n{test}\n"));
    w.rt("test --save").ok();
    w
}

#[test]
fn an_installed_copy_of_a_sibling_follows_every_edit_of_it() {
    let w = with(
        "setup = 'mkdir -p .venv/site-packages && cp -rl lib/common .venv/site-packages'\n\
         command = 'PYTHONPATH=.venv/site-packages python3 -c \"import common.rate as r; assert r.V == 1\"'",
        &[
            ("lib/common/__init__.py", ""),
            ("lib/common/steps/__init__.py", ""),
            ("lib/common/rate.py", "V = 1\n"),
        ],
    );
    for (edit, exit) in [
        ("echo 'V = 2' > rate.py", 1),
        (
            "mkdir new && echo 'V = 1' > new/one.py && echo 'from .new.one import V' > rate.py",
            0,
        ),
        ("rm -r new", 1),
        ("rm rate.py", 1),
        ("echo 'V = 1' > rate.py", 0),
        (
            "echo 'V = 1' > steps/one.py && echo 'from .steps.one import V' > rate.py",
            0,
        ),
        ("echo 'raise SystemError' > __init__.py", 1),
    ] {
        w.sh(&format!(
            "cd lib/common && {edit} && git add -A && git commit -qm Edit"
        ))
        .ok();
        assert_eq!(w.json("test", exit)["exit_code"], exit, "{edit}");
    }
}

const BUILD: &str = "mkdir -p dist && for f in src/*.ts; do (echo \"# built\"; cat $f) > dist/$(basename $f .ts).js; done";
const SOURCES: [(&str, &str); 2] = [
    ("src/my.ts", ". dist/my.util.js\n"),
    ("src/my.util.ts", "true\n"),
];

#[test]
fn a_build_goes_with_its_source_so_that_a_rename_shows() {
    let w = with(
        &format!("setup = '{BUILD}'\ncommand = '{BUILD} && sh dist/my.js'"),
        &SOURCES,
    );
    w.git("mv src/my.util.ts src/tools.ts");
    w.commit(&[]);
    w.rt("test").exits(1);
    w.commit(&[("src/my.ts", ". dist/tools.js\n")]);
    w.rt("test").ok();
    w.git("mv src/tools.ts src/other.ts");
    w.commit(&[]);
    w.rt("test").exits(1);
}

#[test]
fn tests_that_load_an_old_build_prove_nothing_and_those_that_load_the_source_do() {
    let w = with(
        &format!("setup = '{BUILD}'\ncommand = 'sh dist/my.js'"),
        &SOURCES,
    );
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"edit": "echo false > src/my.util.ts"}));
    w.rt("fix")
        .exits(1)
        .says("it loaded dist/my.util.js as test.setup built it");

    w.git("reset --hard origin/main");
    w.commit(&[("src/my.util.ts", "true # edited\n")]);
    w.rt("review")
        .exits(3)
        .says("have the test command build that first");

    w.clone_config(&format!(
        "[test]\nsetup = '{BUILD}'\ncommand = 'sh src/my.util.ts'\n"
    ));
    w.rt("test").ok();
}

const DEPENDENT: &str = "setup = 'ls && grep -v bad deps.lock > has'\ncommand = 'grep -q old has'";

#[test]
fn what_an_upgrade_breaks_did_not_fail_before_it() {
    let w = with(
        &format!("{DEPENDENT}\n[sandbox]\nsetup_on = 'change'"),
        &[("deps.lock", "old\n")],
    );
    w.commit(&[("deps.lock", "bad\n"), ("a.py", "a = 1\n")]);
    w.rt("review")
        .exits(3)
        .says("the tests ran before the change")
        .says("test.setup exited with 1");
    assert!(w.calls("").is_empty());

    w.commit(&[("deps.lock", "new\n")]);
    w.rt("review").exits(1).says("The change breaks the tests");
    // The installation for the old code was the last to be made.
    w.commit(&[("b.py", "b = 1\n")]);
    w.rt("test").exits(1);
}

#[test]
fn a_sign_off_says_that_an_upgrade_was_not_installed() {
    let w = with(DEPENDENT, &[("deps.lock", "old\n")]);
    w.commit(&[("deps.lock", "new\n"), ("a.py", "a = 1\n")]);
    w.rt("review")
        .ok()
        .says("the edit of deps.lock was not installed");
}
