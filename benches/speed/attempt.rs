//! Our own time for an attempt at a fix, beside a test suite that takes five seconds.

use crate::measure::{Timed, medians, report};
use crate::real;

const SUITE: &str = "grep -q broken state || result=; \
    echo \"<testsuite><testcase classname='state' name='works'>${result-<failure/>}</testcase></testsuite>\" > junit.xml; \
    ! grep -q broken state";
const FIXER: &str = r#"cat >/dev/null; echo mended > state;
    echo "{\"ticket\": \"$REDTEAM_TICKET\", \"status\": \"closed\", \"summary\": \"Mend it\"}""#;

/// Suite and fixer answer at once, so all the time is ours. It is the whole command's, the baseline included.
pub fn one_class() {
    let Some(w) = real::clone_of_git() else { return };
    let (fixer, suite) = (serde_json::json!(["sh", "-c", FIXER]), serde_json::json!(SUITE));
    w.user_config(&format!(
        "[agents.instant]\ncommand = {fixer}\n[roles]\nadversary = 'instant'\n[test]\ncommand = {suite}\njunit = 'junit.xml'\n"
    ));
    w.commit(&[("state", "broken\n")]);
    w.sh(&format!("{SUITE}; mv junit.xml ../report.xml")).ok();
    // A new tree each time, so that no result is reused.
    let before = Some("echo broken $$ > state && git commit -qm Break state".into());
    let ours = Timed { before, ..Timed::new(&w, "git-redteam fix --from ../report.xml") };
    let [attempt, suite] = medians(3, [&ours, &Timed::new(&w, "sleep 5")]);
    report("a baseline and one attempt", attempt, "a 5-second suite", suite, 0.1);
}
