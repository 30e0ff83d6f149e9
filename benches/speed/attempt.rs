//! Our own time for an attempt at a fix, beside a test suite that takes five seconds.

use crate::measure::{Timed, medians, report};
use crate::real;

/// One test for each of two files.
const SUITE: &str = "for n in a b; do result=; ! grep -q broken state-$n || result='<failure/>'; \
    echo \"<testcase classname='class_$n' name='works'>$result</testcase>\"; done > cases; \
    echo \"<testsuite>$(cat cases)</testsuite>\" > junit.xml; rm cases; ! grep -q failure junit.xml";
const FIXER: &str = r#"if grep -q class_b; then echo mended > state-b; else echo mended > state-a; fi
    echo "{\"ticket\": \"$REDTEAM_TICKET\", \"status\": \"closed\", \"summary\": \"Mend it\"}""#;

/// Suite and fixer answer at once, so all the time is ours. An attempt is what a second class adds to a run.
pub fn one_class() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    let (fixer, suite) = (
        serde_json::json!(["sh", "-c", FIXER]),
        serde_json::json!(SUITE),
    );
    w.user_config(&format!(
        "[agents.instant]\ncommand = {fixer}\n[roles]\nadversary = 'instant'\n[test]\ncommand = {suite}\njunit = 'junit.xml'\n"
    ));
    w.commit(&[("state-a", "mended\n"), ("state-b", "mended\n")]);
    // A new tree each time, so that no result is reused.
    let run = |broken: &str| {
        let before = format!(
            "for n in {broken}; do echo broken $$ > state-$n; done; git commit -qam Break; {SUITE}; mv junit.xml ../report.xml"
        );
        Timed {
            before: Some(before),
            ..Timed::new(&w, "git-redteam fix --from ../report.xml")
        }
    };
    let [one, two, suite] = medians(3, [&run("a"), &run("a b"), &Timed::new(&w, "sleep 5")]);
    println!("  a whole run with one class, the baseline included: {one:.1} ms");
    report(
        "one attempt in git/git",
        two - one,
        "a 5-second suite",
        suite,
        0.1,
    );
}
