//! `git redteam test`, and what `init`, `doctor` and `loop` say of it.

use crate::support::World;

/// A runner with the tests `adds`, which fails while `a.py` has a flaw, and `loads`. `more.py` may add to `tests`.
pub const RUNNER: &str = r#"
import os, sys
code = open("a.py").read()
tests = {"adds": lambda: "FLAW" not in code, "loads": lambda: "HARM" not in code}
if os.path.exists("more.py"):
    exec(open("more.py").read())
fault = "<failure message='it is wrong'/>"
cases = [f"<testcase classname='t' name='{name}'>{'' if test() else fault}</testcase>" for name, test in tests.items()]
open("junit.xml", "w").write(f"<testsuite>{''.join(cases)}</testsuite>")
sys.exit(any("failure" in case for case in cases))
"#;
pub const POLICY: &str = "[test]\ncommand = 'python3 run.py'\njunit = 'junit.xml'\n";

/// The runner and `files` are published. `more` goes under `[test]` in the clone's config.
pub fn tested(more: &str, files: &[(&str, &str)]) -> World {
    let w = World::with(&[], &[&[("run.py", RUNNER), ("a.py", "")], files].concat());
    w.clone_config(&format!("{POLICY}{more}"));
    w
}

#[test]
fn it_counts_and_names_what_fails_with_the_working_copys_policy_and_no_model() {
    let w = World::with(
        &[],
        &[
            ("run.py", RUNNER),
            ("a.py", ""),
            (".redteam.toml", "[test]\ncommand = 'exit 7'\n"),
        ],
    );
    w.rt("test").exits(1).says("exits with 7");
    w.write(".redteam.toml", POLICY);
    assert_eq!(w.json("test", 0)["passed"], 2);
    w.rt("test --save")
        .ok()
        .says("names other commands, which `loop` runs until yours reach the trunk");

    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.write("a.py", "");
    w.rt("test")
        .exits(1)
        .says("t::adds it is wrong")
        .says("1 passed, 1 failed")
        .says("(a.py) will not be tested");
    assert!(w.calls("").is_empty());
}

#[test]
fn a_failed_setup_keeps_its_whole_log_and_says_what_to_try() {
    let w = tested(
        "setup = 'echo first-line; seq 10000 13000; no-such-installer'\n",
        &[],
    );
    let failed = w.json("test", 2);
    assert!(
        w.read(failed["log"].as_str().unwrap())
            .contains("\nfirst-line\n")
    );
    assert!(
        failed["hint"]
            .as_str()
            .unwrap()
            .starts_with("install the program"),
        "{failed}"
    );

    w.clone_config(&format!("{POLICY}setup = 'seq 10000 13000; exit 1'\n"));
    let message = w.json("test", 2)["message"].as_str().unwrap().to_owned();
    assert!(
        message
            .split_once("… ")
            .unwrap()
            .1
            .lines()
            .all(|line| line.len() == 5),
        "{message}"
    );

    w.clone_config("[test]\ncommand = 'echo so far; sleep 100'\ntimeout_secs = 1\n");
    assert!(
        w.read(w.json("test", 2)["log"].as_str().unwrap())
            .contains("so far\n")
    );
}

#[test]
fn with_nothing_to_go_by_it_says_what_to_write() {
    let w = World::new();
    let failed = w.json("test", 2);
    assert!(failed["hint"].as_str().unwrap().contains("under [test]"));
    assert!(
        w.read(failed["log"].as_str().unwrap())
            .contains("no tests are set")
    );
}

/// A Go module, with a `go` that prints what the real one would.
fn module(result: &str) -> World {
    let w = World::without_hook(&[], &[("go.mod", "module m\n")]);
    let printed = format!("=== RUN   TestA\\n--- {result}: TestA (0.00s)\\nok  \\tm\\t0.1s\\n");
    w.write("../bin/go", format!("#!/bin/sh\nprintf '{printed}'\n"));
    w.sh("chmod +x ../bin/go").ok();
    w
}

#[test]
fn what_has_worked_is_saved_for_the_clone_or_the_team() {
    let w = module("PASS");
    w.rt("init").ok().says("run `git redteam test --save`");
    w.rt("doctor").says("`git redteam test --save`");
    assert_eq!(w.rt("test").ok().next_lines(), ["git redteam test --save"]);
    assert!(w.json("doctor", 0)["tests"].is_null());

    w.write(".redteam.toml", "# Ours.\nprofile = 'standard'\n");
    assert!(w.rt("test --save --shared").ok().next_lines().is_empty());
    let shared = w.read(".redteam.toml");
    assert!(
        shared.starts_with("# Ours.\n") && shared.contains("setup = \"go mod download\""),
        "{shared}"
    );
    assert_eq!(w.json("doctor", 0)["tests"], "go test -v -count=1 ./...");

    let failing = module("FAIL");
    assert!(failing.json("test --save", 1)["saved"].is_null());
}

#[test]
fn init_offers_it_at_a_terminal() {
    let w = module("PASS");
    w.at_terminal("git redteam init", "y\n")
        .ok()
        .says("1 passed")
        .says("Saved the commands");
    assert!(w.read(".git/redteam/config.toml").contains("go test"));
    assert!(
        !w.at_terminal("git redteam init", "")
            .ok()
            .all()
            .contains("[y/N]")
    );
}

#[test]
fn a_loop_with_no_tests_names_it() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.rt("loop")
        .ok()
        .says("`git redteam test --save` sets them up");
}
