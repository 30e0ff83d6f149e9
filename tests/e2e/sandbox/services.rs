//! `test.start` and `test.env`.

use serde_json::json;

use super::under_each_mechanism;
use crate::support::World;
use crate::testing::{POLICY, tested};

under_each_mechanism!(each_run_has_a_service_of_its_own_and_is_not_root);

/// It counts its clients, and leaves the process group as a database does.
const SERVE: &str = r#"
import os, socket
server = socket.socket(socket.AF_UNIX)
server.bind(os.environ["DB"])
server.listen()
server.settimeout(60)
print("listening", flush=True)
if pid := os.fork():
    print(f"pid {pid}")
else:
    os.setsid()
    for count in range(1, 9):
        server.accept()[0].sendall(b"%d" % count)
"#;
const ASK: &str = "import os, socket\nclient = socket.socket(socket.AF_UNIX)\nclient.connect(os.environ['DB'])\nprint('client', int(client.recv(9)))\n";
const SERVICE: &str = "start = 'python3 serve.py'\nenv = { DB = '$TMPDIR/db' }\n";

fn with_a_service(mechanism: &str) -> World {
    let more = "import subprocess\ntests['first'] = lambda: subprocess.check_output(['python3', 'ask.py']) == b'client 1\\n'\n\
                tests['user'] = lambda: os.getuid() != 0 or os.environ.get('USER') != 'nobody'";
    tested(
        &format!("{SERVICE}[sandbox]\nmechanism = '{mechanism}'\n"),
        &[("serve.py", SERVE), ("ask.py", ASK), ("more.py", more)],
    )
}

fn each_run_has_a_service_of_its_own_and_is_not_root(mechanism: &str) {
    if mechanism == "landlock" && !super::has_namespaces() {
        return;
    }
    let w = with_a_service(mechanism);
    assert_eq!(w.json("test", 0)["passed"], 4);
    let proof = "python3 ask.py | grep -q 'client 1' && ! grep -q FLAW a.py";
    w.plan(json!({"proof": proof, "runs": {"verifier": [["python3 ask.py"], ["python3 ask.py; id -u"]]}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    let ran = &w.calls("verifier")[0]["ran"];
    assert_eq!(ran[0], json!([0, "client 1\n"]));
    let second = ran[1][1].as_str().unwrap();
    assert!(
        second.starts_with("client 1\n") && !second.ends_with("\n0\n"),
        "{second}"
    );
    assert_eq!(w.json("status", 1)["findings"][0]["evidence_kind"], "ran");
    assert!(
        w.last_brief("verifier")
            .contains("are started afresh before every command")
    );
    w.rt("loop").ok();
}

#[test]
#[cfg(target_os = "linux")]
fn a_service_ends_with_its_run_even_where_nothing_confines_it() {
    let w = with_a_service("none");
    let log = w.read(w.json("test", 0)["log"].as_str().unwrap());
    let (_, rest) = log.split_once("listening\npid ").unwrap();
    assert!(!crate::support::is_running(rest.lines().next().unwrap()));
}

#[test]
fn a_start_that_fails_or_never_returns_leaves_no_result() {
    let w = tested(
        "start = '''\necho port taken\nfalse\necho ready\n'''\n",
        &[],
    );
    w.rt("test").exits(2).says("test.start failed: port taken");
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.rt("fix").exits(3).says("no fixer was called");

    w.clone_config(&format!(
        "{POLICY}start = 'echo serving; sleep 100'\ntimeout_secs = 1\n"
    ));
    w.rt("test")
        .exits(2)
        .says("test.start did not return within 1 s: serving")
        .says("in the background");
}

#[test]
fn a_variable_reaches_the_tests_and_not_the_program_that_confines_them() {
    let w = tested("", &[]);
    w.write(".env", "MINE=private\n");
    let command = r#"command = 'test "$LD_PRELOAD $WORD" = "/none.so pa\$s" -a ! -e .env'"#;
    w.clone_config(&format!(
        "[test]\n{command}\nenv = {{ LD_PRELOAD = '/none.so', WORD = 'pa$s' }}\n"
    ));
    let log = w.read(w.json("test", 0)["log"].as_str().unwrap());
    // The loader complains once for each program that it starts, and only the test command's shell may.
    assert!(log.matches("cannot be preloaded").count() <= 1, "{log}");
}

#[test]
fn a_cause_that_many_tests_share_is_shown_once_with_its_cure() {
    let report = format!(
        "<testsuite><testcase name='ok'/>{}</testsuite>",
        String::from_iter((0..30).map(|n| format!(
            "<testcase name='t{n}'><error message='setup failed'>{}\nE   OSError: port {n}: Connection refused</error></testcase>",
            "frame\n".repeat(2000)
        )))
    );
    let w = tested("", &[("report", &report)]);
    w.clone_config("[test]\ncommand = 'cp report junit.xml; false'\njunit = 'junit.xml'\n");
    let run = w
        .rt("test")
        .exits(1)
        .says("30 tests (t0, t1 and 28 more) failed with OSError: port 0: Connection refused");
    let said = run
        .says("Start it there with test.start")
        .says("test --ask")
        .all();
    assert_eq!(said.matches("Connection refused").count(), 1);
}
