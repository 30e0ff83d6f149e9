//! A story with six findings, from its first review to its sign-off, with an agent that sleeps.

use std::time::Instant;

use serde_json::json;

use crate::measure::report;
use crate::support::World;

const CALL_SECS: u64 = 15;
/// Runs each `test_*` of tests/all.py, and writes a report.
const RUNNER: &str = r#"
tests = {}
exec(open("tests/all.py").read(), tests)
cases = [(name, test()) for name, test in list(tests.items()) if name.startswith("test_")]
report = "".join(f'<testcase name="{name}">{"" if passed else "<failure/>"}</testcase>' for name, passed in cases)
open("junit.xml", "w").write(f"<testsuite>{report}</testsuite>")
"#;
const NEW_TEST: &str =
    r#"echo "def test_{name}(): return 'FLAW' not in open('{name}.py').read()" >> tests/all.py"#;

pub fn six_findings() {
    let w = World::with(
        &[],
        &[
            ("run.py", RUNNER),
            ("tests/all.py", "def test_old(): return True\n"),
        ],
    );
    w.clone_config("[test]\ncommand = 'python3 -IS run.py'\njunit = 'junit.xml'");
    let sleep = format!("sleep {CALL_SECS}");
    w.plan(
        json!({"before": sleep, "proof": "python3 -IS {path}", "mend": "pass", "edit": NEW_TEST}),
    );
    for name in ["a", "b", "c", "d", "e", "f"] {
        w.commit(&[(&format!("{name}.py"), &format!("FLAW[{name}]\n"))]);
    }
    let started = Instant::now();
    let calls = &w.json("loop", 0)["cost"]["calls"];
    let elapsed = started.elapsed().as_secs_f64() * 1000.0;
    let runs = w
        .sh("grep -l test_old .git/redteam/runs/*")
        .stdout
        .lines()
        .count();
    let what = format!("{calls} calls, and {runs} runs of the suite");
    report(&what, elapsed, "one call", CALL_SECS as f64 * 1000.0, 5.5);
}
