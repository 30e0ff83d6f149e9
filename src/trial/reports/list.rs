//! Test ids as people paste them: a bare list, bullets, or a runner's output.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::outline::Outline;
use super::source::Source;
use super::{Failure, Malformed, classes, each_line};
use crate::base::{clip_middle, squeeze};
use crate::checks::mask;

/// How many words a worker's name, a job's name and a timestamp may put before a runner's own line.
const LONGEST_PREFIX: usize = 12;

#[derive(Default)]
struct Lines {
    /// What a runner says has failed, with its message.
    reported: Vec<(String, String)>,
    /// Titles after a cross. Where there are reports, those name the same tests in full.
    crossed: Vec<String>,
    /// Ids that could be nothing else, on a line of their own.
    ids: Vec<String>,
    /// Lines that name a test only if this is a list, and no runner's output.
    listed: Vec<String>,
    /// The words of the lines on tests that passed or were skipped.
    sound: HashSet<String>,
    says_failed: bool,
    has_a_stack_trace: bool,
    /// The file or package on the last line that starts with `FAIL`.
    failed_file: String,
    /// Go's package for each of the first of `reported`. It is named only after its tests.
    packages: Vec<String>,
}

pub fn failures(source: &mut Source<'_>) -> Result<Vec<Failure>, Malformed> {
    let mut lines = Lines::default();
    let mut outline = Outline::default();
    each_line(source, |line| {
        let line = anstream::adapter::strip_str(line).to_string();
        outline.read(without_stamps(&line));
        lines.read(&squeeze(&line))
    })?;
    if outline.is_cut_off() {
        return Err(Malformed::ShortOfItsPlan);
    }
    lines.tell_packages_apart();
    let Lines {
        mut reported,
        crossed,
        mut ids,
        listed,
        sound,
        says_failed,
        has_a_stack_trace,
        ..
    } = lines;

    // With workers, pytest names each test once when it starts, and again with its result.
    ids.retain(|id| !sound.contains(id.split(' ').next().unwrap_or(id)));
    let is_a_list = reported.is_empty()
        && crossed.is_empty()
        && sound.is_empty()
        && !says_failed
        && !has_a_stack_trace;
    let more = match (is_a_list, reported.is_empty()) {
        _ if !outline.failures.is_empty() => Vec::new(),
        (true, _) if listed.len() >= ids.len() => listed,
        (_, true) => [crossed, ids].concat(),
        (_, false) => ids,
    };
    reported.extend(more.into_iter().map(|id| (id, String::new())));
    let names_none = reported.is_empty() && outline.failures.is_empty();
    if names_none && says_failed {
        return Err(Malformed::UnnamedFailure);
    }
    if names_none && sound.is_empty() {
        return Err(Malformed::NoTest);
    }

    let mut failures = Vec::new();
    let mut places = HashMap::new();
    for (id, message) in reported {
        let place = *places.entry(id.clone()).or_insert(failures.len());
        if place == failures.len() {
            failures.push(Failure {
                class: class(&id),
                id,
                message,
                case: None,
            });
        } else if !message.is_empty() {
            failures[place].message = message;
        }
    }
    failures.extend(outline.failures);
    classes::join_by_cause(&mut failures);
    Ok(failures)
}

impl Lines {
    fn read(&mut self, line: &str) -> Result<(), Malformed> {
        if line == "[" && self.reported.is_empty() && self.listed.is_empty() {
            return Err(Malformed::JsonArray);
        }
        let bare = without_bullet(line);
        self.has_a_stack_trace |= line.starts_with("at ")
            && line.contains(':')
            && line
                .trim_end_matches(')')
                .ends_with(|c: char| c.is_ascii_digit());
        self.says_failed |= bare.len() == line.len() && counts_failures(without_stamps(line));
        let rests = || {
            bare.match_indices(' ')
                .take(LONGEST_PREFIX)
                .map(|(at, _)| &bare[at + 1..])
        };
        // In the middle of a line, `ERROR timeout` is more likely the program's own log.
        let is_sure = |rest: &str, id| {
            is_qualified(id) || !rest.starts_with("ERROR ") && !rest.starts_with("FAILED ")
        };
        let after_a_prefix = |rest| reported(rest).filter(|(id, _)| is_sure(rest, id));
        let crossed = |rest: &'_ str| {
            ["✕ ", "× ", "✗ "]
                .iter()
                .find_map(|mark| rest.strip_prefix(mark))
                .map(|id| without_time(id).to_owned())
        };

        if let Some(rest) = without_stamps(bare)
            .strip_prefix("FAIL ")
            .filter(|_| reported(without_stamps(bare)).is_none())
        {
            self.read_failed_file(rest);
        } else if bare.ends_with("● Test suite failed to run") {
            let file = if self.failed_file.is_empty() {
                "a test file"
            } else {
                &self.failed_file
            };
            self.reported
                .push((format!("{file}::[suite failed]"), String::new()));
        } else if let Some((id, message)) =
            reported(bare).or_else(|| rests().find_map(after_a_prefix))
        {
            self.reported
                .push((id.into(), clip_middle(&mask(message), 1000).into_owned()));
        } else if let Some(id) = crossed(bare).or_else(|| rests().find_map(crossed)) {
            self.crossed.push(id);
        } else if reports_a_pass(without_stamps(bare)) {
            // With live logs, the result stands on a line after its test's.
            let alone = matches!(
                bare.split(" [").next(),
                Some("PASSED" | "SKIPPED" | "XFAIL")
            );
            self.sound.extend(self.ids.pop_if(|_| alone));
            self.sound.extend(bare.split(' ').map(str::to_owned));
        } else if bare
            .split([' ', ':', '.', '!'])
            .any(|word| word == "FAILED")
            || bare.contains("= FAILURES =")
        {
            self.says_failed = true;
        } else {
            if is_id(bare)
                || (bare.len() < line.len() && !bare.is_empty() && !line.starts_with(['#', '`']))
            {
                self.listed.push(bare.into());
            }
            let id = without_stamps(bare);
            if is_id(id) && is_qualified(id) && !id.ends_with(".py") {
                self.ids.push(id.into());
            }
        }
        Ok(())
    }

    /// What follows `FAIL` on jest's line for a file, or Go's for a package.
    fn read_failed_file(&mut self, rest: &str) {
        let (first, ending) = rest.split_once(' ').unwrap_or((rest, ""));
        // Jest may put a project's name first.
        let file = rest
            .split(' ')
            .find(|word| word.contains(".test.") || word.contains(".spec."))
            .unwrap_or(first);
        if ending.ends_with(" failed]") {
            self.reported
                .push((format!("{file}::{ending}"), String::new()));
        }
        self.packages.resize(self.reported.len(), file.to_owned());
        file.clone_into(&mut self.failed_file);
    }

    /// Tests of one name in several of Go's packages get their package's name too.
    fn tell_packages_apart(&mut self) {
        let tests = self
            .reported
            .iter()
            .map(|(id, _)| id.clone())
            .zip(&self.packages);
        let namesakes: HashSet<String> = tests.unique().map(|(id, _)| id).duplicates().collect();
        for ((id, _), package) in self.reported.iter_mut().zip(&self.packages) {
            if id.starts_with("Test") && !id.contains(' ') && namesakes.contains(id) {
                *id = format!("{package}::{id}");
            }
        }
    }
}

/// Drops `[gw0]`, `[ 50%]` and times from the start of a line.
fn without_stamps(mut line: &str) -> &str {
    let is_a_time = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.contains([':', '-'])
            && word
                .chars()
                .all(|c| c.is_ascii_digit() || "-:.,+TZ".contains(c))
    };
    loop {
        line = match (
            line.strip_prefix('[')
                .and_then(|rest| rest.split_once("] ")),
            line.split_once(' '),
        ) {
            (Some((_, rest)), _) => rest,
            (_, Some((word, rest))) if is_a_time(word) => rest,
            _ => return line,
        };
    }
}

/// Whether it has the separator of pytest, cargo or jest. A `>` is too common in a log to count.
fn is_qualified(id: &str) -> bool {
    id.contains("::") || id.contains(" › ") || id.ends_with(".py")
}

fn without_bullet(line: &str) -> &str {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = unnumbered
        .strip_prefix(". ")
        .or(unnumbered.strip_prefix(") "));
    let line = numbered
        .or(["- ", "* ", "+ ", "• "]
            .iter()
            .find_map(|mark| line.strip_prefix(mark)))
        .unwrap_or(line);
    let line = ["[ ] ", "[x] "]
        .iter()
        .find_map(|mark| line.strip_prefix(mark))
        .unwrap_or(line)
        .trim_end_matches(',');
    ['`', '"', '\'']
        .iter()
        .find_map(|&quote| line.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(line)
}

/// The test, and the message, in a runner's line about a failure.
fn reported(line: &str) -> Option<(&str, &str)> {
    if let Some(rest) = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR ")) {
        // pytest: a parameter may hold the dash that otherwise starts the message.
        let dash = rest.find(" - ").unwrap_or(rest.len());
        let end = if rest[..dash].contains('[') {
            rest.find("] - ").map_or(rest.len(), |at| at + 1)
        } else {
            dash
        };
        return is_id(&rest[..end]).then(|| (&rest[..end], rest[end..].trim_start_matches(" - ")));
    }
    let cargo = || {
        line.strip_prefix("test ")?
            .strip_suffix(" ... FAILED")
            .map(|id| id.trim_end_matches(" - should panic"))
    };
    let cargo_output = || line.strip_prefix("---- ")?.strip_suffix(" stdout ----");
    let nextest = || line.strip_prefix("FAIL [")?.rsplit(' ').next();
    let go = || line.strip_prefix("--- FAIL: ").map(without_time);
    let jest = || {
        line.strip_prefix("● ")
            .filter(|id| !matches!(*id, "Console" | "Test suite failed to run"))
    };
    let vitest = || line.strip_prefix("FAIL ").filter(|id| id.contains(" > "));
    // pytest with `-v`, and Gradle.
    let verbose = without_stamps(line)
        .split_once(" FAILED")
        .or(without_stamps(line).split_once(" ERROR"));
    let pytest = || {
        verbose
            .map(|(id, _)| id)
            .filter(|id| (id.contains("::") || id.contains(" > ")) && is_id(id))
    };
    let id = cargo()
        .or_else(cargo_output)
        .or_else(nextest)
        .or_else(go)
        .or_else(jest)
        .or_else(vitest)
        .or_else(pytest)?;
    Some((id, ""))
}

/// Whether it is a runner's summary with failures in it, such as `2 failing`, `# fail 2` or `Failures: 2`.
fn counts_failures(line: &str) -> bool {
    let lower = line.to_lowercase();
    let words = Vec::from_iter(
        lower
            .split([' ', ',', ';', '(', ')', '='])
            .filter(|word| !matches!(*word, "" | "test" | "tests")),
    );
    let is_some = |word: &str| {
        word.trim_end_matches('.')
            .parse::<u32>()
            .is_ok_and(|number| number > 0)
    };
    let has_a_count = words.windows(2).any(|pair| match pair[0] {
        "fail" | "failed:" | "failures:" => is_some(pair[1]),
        number => {
            is_some(number)
                && matches!(
                    pair[1].trim_end_matches('.'),
                    "failing" | "failed" | "failure" | "failures"
                )
        }
    });
    // A heading of a list, or the title of a test that passed, may have such words too.
    let is_a_title = line.ends_with(':')
        || (line.starts_with('#') && !line.starts_with("# fail "))
        || reports_a_pass(line);
    (has_a_count && !is_a_title) || line.starts_with("Bail out!")
}

fn reports_a_pass(line: &str) -> bool {
    ["PASS ", "--- PASS", "ok ", "✓ ", "✔ ", "test result: ok"]
        .iter()
        .any(|mark| line.starts_with(mark))
        || line.ends_with(" ... ok")
        || line
            .split(' ')
            .any(|word| matches!(word, "PASSED" | "SKIPPED" | "XFAIL" | "XPASS"))
}

fn without_time(id: &str) -> &str {
    let timed = |time: &str| {
        time.starts_with(|c: char| c.is_ascii_digit()) && time.trim_end_matches(')').ends_with('s')
    };
    let in_brackets = id.rsplit_once(" (").filter(|(_, time)| timed(time));
    in_brackets
        .or(id
            .rsplit_once(' ')
            .filter(|(_, time)| timed(time) && time.ends_with("ms")))
        .map_or(id, |(id, _)| id)
}

/// One word, parameters aside, or a path of titles.
fn is_id(line: &str) -> bool {
    let name = line.split(['[', '(']).next().unwrap_or_default();
    let is_word = !name.contains([' ', '"', '{', '='])
        && name.contains(char::is_alphabetic)
        && !name.ends_with(':');
    !line.starts_with(['#', '`'])
        && !line.starts_with("@pytest.")
        && (is_word || line.contains(" › ") || line.contains(" > "))
}

/// Whatever holds the test: its module, its `describe`, or in Go the test above a subtest.
fn class(id: &str) -> String {
    let name = id.split('[').next().unwrap_or(id);
    let titled = ["::", " › ", " > "]
        .iter()
        .find_map(|mark| name.rsplit_once(mark));
    let dotted = || {
        name.rsplit_once(['#', '.'])
            .or(name.split_once('/'))
            .filter(|_| !name.contains(' ') && !name.ends_with(".py"))
    };
    classes::named(&[titled.or_else(dotted).map_or(name, |(owner, _)| owner), id])
}
