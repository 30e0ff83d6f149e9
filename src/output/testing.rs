//! The end of `test`.

use itertools::Itertools;

use super::style::{BAD, GOOD, HINT, indented, labelled, next_line};
use super::summary::file_line;
use crate::base::visible;
use crate::base::{clip_words, count, one_line, some_of};
use crate::commands::Outcome;
use crate::commands::replay::Replayed;
use crate::commands::testing::{OFFER, SuiteRun, Tested};
use crate::rules::cause;

const MOST_FAILURES: usize = 20;
/// Up to this many failures with one reason are each shown with their own values.
const MOST_ALIKE: usize = 4;

pub fn text(tested: &Tested) -> String {
    let Tested {
        passed,
        failed,
        skipped,
        seconds,
        ..
    } = tested;
    let mut text = failures(tested);
    let (style, word) = if tested.outcome == Outcome::Clean {
        (GOOD, "passed")
    } else {
        (BAD, "failed")
    };
    let is_itemised = tested
        .suites
        .iter()
        .any(|suite| suite.passed + suite.failed + suite.skipped > 0);
    let counts = format!(
        "of {}, {passed} passed, {failed} failed and {skipped} skipped",
        count(passed + failed + skipped, "test")
    );
    let result = if is_itemised {
        counts
    } else {
        "by the exit code alone".to_owned()
    };
    text += &labelled(
        style,
        word,
        &format!("{result}, in {seconds:.1} s at {:.7}", tested.head),
    );
    if tested.suites.len() > 1 {
        text.extend(tested.suites.iter().map(suite_line));
    }
    if *failed == 0 && tested.exit_code != 0 {
        text += &indented(&format!("The command {}", tested.exit), "  ");
    }
    if let Some(cure) = tested.cause.as_ref().and_then(|cause| cause.cure.as_ref()) {
        text += &labelled(HINT, "hint", cure);
    } else if !is_itemised {
        text += &indented(
            "A test that a fix skips or deletes would go unseen. Have the command write a JUnit report, and name it as test.junit.",
            "  ",
        );
    } else if *failed > 0 {
        text += &indented(
            "A test that fails can show no regression. If it passes on your machine, the log says what the sandbox lacks.",
            "  ",
        );
    }
    if tested.offers_to_ask {
        text += &indented(&format!("{OFFER}."), "  ");
    }
    text += &file_line("Log", &tested.log);
    if let Some(path) = &tested.saved {
        text += &format!(
            "\nSaved the commands in {}\n",
            one_line(&path.to_string_lossy())
        );
    }
    if tested.saved.is_some() {
        let reviews = if tested.is_reviewer {
            "Each review now runs the tests too, beside the model. To stop that, set `tests = false` there under [review]."
        } else {
            "Reviews will run the tests too once the published policy has `tests = true` under [review]."
        };
        text += &indented(reviews, "");
    }
    if tested.next.command().is_some() {
        text += &format!("\n{}", next_line(&tested.next));
    }
    text
}

/// Those that share the commonest reason are named together, under it.
fn failures(tested: &Tested) -> String {
    let commonest = tested
        .cause
        .as_ref()
        .filter(|cause| cause.tests > MOST_ALIKE);
    let shared = commonest.map(|cause| cause::likeness(&cause.reason));
    let (alike, others): (Vec<_>, Vec<_>) = tested
        .failures
        .iter()
        .partition(|failure| Some(cause::likeness(cause::reason(&failure.message))) == shared);
    let mut text = String::new();
    for failure in others.iter().take(MOST_FAILURES) {
        text += &format!("{}\n", one_line(&failure.id));
        text += &indented(&clip_words(cause::reason(&failure.message), 200), "  ");
    }
    if others.len() > MOST_FAILURES {
        text += &format!("and {} more\n", others.len() - MOST_FAILURES);
    }
    if let Some(cause) = commonest {
        let names = some_of(
            alike.iter().map(|failure| one_line(&failure.id)).unique(),
            2,
        );
        text += &indented(&format!("{} tests ({names}) failed with", cause.tests), "");
        text += &indented(&clip_words(&cause.reason, 500), "  ");
    }
    if !text.is_empty() {
        text += "\n";
    }
    text
}

fn suite_line(suite: &SuiteRun) -> String {
    let result = match (suite.passed + suite.failed + suite.skipped, suite.exit_code) {
        (0, code) => format!("exits with {code}"),
        _ => format!(
            "{} passed, {} failed and {} skipped",
            suite.passed, suite.failed, suite.skipped
        ),
    };
    let name = suite.name.as_deref().unwrap_or("[test]");
    indented(
        &format!("{name}: {result}, in {:.1} s", suite.seconds),
        "  ",
    )
}

pub fn replayed(replayed: &Replayed) -> String {
    let Replayed {
        head,
        finding,
        command,
        exit_code,
        output,
        ..
    } = replayed;
    let (style, word) = if *exit_code == 0 {
        (GOOD, "passed")
    } else {
        (BAD, "failed")
    };
    let ending = format!(
        "the command of finding {} exits with {exit_code} at {head:.7}",
        finding.short()
    );
    format!(
        "{}\n\n{}",
        visible(format!("$ {command}\n{output}").trim_end()),
        labelled(style, word, &ending)
    )
}
