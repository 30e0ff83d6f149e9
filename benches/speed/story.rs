//! A story with six findings, from its first review to its sign-off, with an agent that sleeps.

use std::time::Instant;

use serde_json::json;

use crate::measure::report;
use crate::support::World;

const CALL_SECS: u64 = 15;

pub fn six_findings() {
    for (at_once, target) in [(4, 7.0), (6, 5.0)] {
        let w = World::with(&[], &[("tests/all.txt", "")]);
        w.clone_config(&format!(
            "[limits]\nmax_parallel = {at_once}\n[test]\ncommand = 'true'"
        ));
        let sleep = format!("sleep {CALL_SECS}");
        w.plan(json!({"before": sleep, "proof": "python3 -IS {path}", "mend": "pass", "edit": "echo {name} >> tests/all.txt"}));
        for name in ["a", "b", "c", "d", "e", "f"] {
            w.commit(&[(&format!("{name}.py"), &format!("FLAW[{name}]\n"))]);
        }
        let started = Instant::now();
        let calls = &w.json("loop", 0)["cost"]["calls"];
        let what = format!("{calls} calls, {at_once} at a time");
        report(
            &what,
            started.elapsed().as_secs_f64() * 1000.0,
            "one call",
            CALL_SECS as f64 * 1000.0,
            target,
        );
    }
}
