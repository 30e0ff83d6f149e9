//! Reading a large JUnit report.

use crate::measure::{Timed, medians, report, report_memory};
use crate::support::World;

/// Every case fails, with a trace, which is the most that a report of its length can ask to be kept.
pub fn large_report() {
    let w = World::new();
    let trace = "    at handle (src/server.js:120:17)\n".repeat(10);
    let [small, large] = [10_000, 100_000].map(|cases| {
        let case = |n| {
            format!("<testcase classname=\"tests.module_{}\" name=\"test_{n}\"><failure message=\"assert {n} == 0\">{trace}</failure></testcase>\n", n / 50)
        };
        w.write(format!("{cases}.xml"), format!("<testsuite>{}</testsuite>", (0..cases).map(case).collect::<String>()));
        Timed::new(&w, &format!("git-redteam ingest {cases}.xml"))
    });
    let [few, many] = medians(5, [&small, &large]);
    report("100,000 cases", many, "10,000 cases", few, 12.0);
    println!(
        "  10,000 cases: {:.1} MB at its peak",
        small.peak_megabytes()
    );
    report_memory("100,000 cases", large.peak_megabytes(), 200.0);
}
