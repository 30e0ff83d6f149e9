//! The end of `test`.

use super::style::{BAD, GOOD, indented, labelled, next_line};
use super::summary::file_line;
use crate::base::visible;
use crate::base::{clip_words, count, one_line};
use crate::commands::Outcome;
use crate::commands::replay::Replayed;
use crate::commands::testing::Tested;

const MOST_FAILURES: usize = 20;

pub fn text(tested: &Tested) -> String {
    let Tested {
        passed,
        failed,
        skipped,
        seconds,
        ..
    } = tested;
    let mut text = String::new();
    for failure in tested.failures.iter().take(MOST_FAILURES) {
        text += &format!("{}\n", one_line(&failure.id));
        if let Some(line) = failure.message.lines().find(|line| !line.trim().is_empty()) {
            text += &indented(&clip_words(line, 200), "  ");
        }
    }
    if *failed > MOST_FAILURES {
        text += &format!("and {} more\n", failed - MOST_FAILURES);
    }
    if *failed > 0 {
        text += "\n";
    }

    let (style, word) = if tested.outcome == Outcome::Clean {
        (GOOD, "passed")
    } else {
        (BAD, "failed")
    };
    let is_itemised = passed + failed + skipped > 0;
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
    if *failed == 0 && tested.exit_code != 0 {
        text += &indented(&format!("The command {}", tested.exit), "  ");
    }
    if !is_itemised {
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
    text += &file_line("Log", &tested.log);
    if let Some(path) = &tested.saved {
        text += &format!(
            "\nSaved the commands in {}\n",
            one_line(&path.to_string_lossy())
        );
    }
    if tested.saved.is_some() && !tested.is_reviewer {
        text += &indented(
            "To have each review run the tests too, beside the model, add `tests = true` there under [review].",
            "",
        );
    }
    if tested.next.command().is_some() {
        text += &format!("\n{}", next_line(&tested.next));
    }
    text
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
