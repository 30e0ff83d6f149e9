//! Test ids as people paste them: a bare list, bullets, or a runner's output.

use std::collections::HashMap;

use super::source::Source;
use super::{Failure, classes, each_line};
use crate::base::{clip, squeeze};
use crate::checks::mask;

pub fn failures(source: &mut Source<'_>) -> Result<Vec<Failure>, String> {
    // From the most telling kind of line to the least. Only the first kind that occurs counts: the rest is
    // the same tests again, or the log around them.
    let mut kinds: [Vec<(String, String)>; 3] = Default::default();
    let mut is_output = false;
    each_line(source, |line| {
        let line = squeeze(&anstream::adapter::strip_str(line).to_string());
        if line == "[" && kinds.iter().all(Vec::is_empty) {
            return Err("this is a JSON array, and not one object a line".into());
        }
        let bare = without_bullet(&line);
        if let Some((id, message)) = reported(bare) {
            kinds[0].push((id.into(), clip(&mask(message), 1000).into_owned()));
        } else if let Some(id) = ["✕ ", "× ", "✗ "].iter().find_map(|mark| bare.strip_prefix(mark)) {
            kinds[1].push((without_time(id).into(), String::new()));
        } else if reports_a_pass(bare) {
            is_output = true;
        } else if is_id(bare) || (bare.len() < line.len() && !bare.is_empty() && !line.starts_with(['#', '`'])) {
            kinds[2].push((bare.into(), String::new()));
        }
        Ok(())
    })?;
    if is_output {
        kinds[2].clear();
    }
    let found = kinds.into_iter().find(|found| !found.is_empty());
    let mut failures = Vec::new();
    let mut places = HashMap::new();
    for (id, message) in found.or(is_output.then(Vec::new)).ok_or("no line up to here names a test")? {
        let place = *places.entry(id.clone()).or_insert(failures.len());
        if place == failures.len() {
            failures.push(Failure { class: class(&id), id, message, case: None });
        } else if !message.is_empty() {
            failures[place].message = message;
        }
    }
    classes::join_by_cause(&mut failures);
    Ok(failures)
}

fn without_bullet(line: &str) -> &str {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = unnumbered.strip_prefix(". ").or(unnumbered.strip_prefix(") "));
    let line = numbered.or(["- ", "* ", "+ ", "• "].iter().find_map(|mark| line.strip_prefix(mark))).unwrap_or(line);
    let line = ["[ ] ", "[x] "].iter().find_map(|mark| line.strip_prefix(mark)).unwrap_or(line).trim_end_matches(',');
    ['`', '"', '\''].iter().find_map(|&quote| line.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(line)
}

/// The test, and the message, in a runner's line about a failure.
fn reported(line: &str) -> Option<(&str, &str)> {
    if let Some(rest) = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR ")) {
        // pytest: a parameter may hold the dash that otherwise starts the message.
        let dash = rest.find(" - ").unwrap_or(rest.len());
        let end = if rest[..dash].contains('[') { rest.find("] - ").map_or(rest.len(), |at| at + 1) } else { dash };
        return is_id(&rest[..end]).then(|| (&rest[..end], rest[end..].trim_start_matches(" - ")));
    }
    let cargo =
        || line.strip_prefix("test ")?.strip_suffix(" ... FAILED").map(|id| id.trim_end_matches(" - should panic"));
    let cargo_output = || line.strip_prefix("---- ")?.strip_suffix(" stdout ----");
    let nextest = || line.strip_prefix("FAIL [")?.rsplit(' ').next();
    let go = || line.strip_prefix("--- FAIL: ").map(without_time);
    let jest = || line.strip_prefix("● ").filter(|id| !matches!(*id, "Console" | "Test suite failed to run"));
    let vitest = || line.strip_prefix("FAIL ").filter(|id| id.contains(" > "));
    let verbose = line.split_once(" FAILED").or(line.split_once(" ERROR"));
    let pytest = || verbose.map(|(id, _)| id).filter(|id| id.contains("::") && is_id(id));
    let id =
        cargo().or_else(cargo_output).or_else(nextest).or_else(go).or_else(jest).or_else(vitest).or_else(pytest)?;
    Some((id, ""))
}

fn reports_a_pass(line: &str) -> bool {
    ["PASS ", "PASSED ", "--- PASS", "ok ", "✓ ", "test result: ok"].iter().any(|mark| line.starts_with(mark))
        || line.ends_with(" ... ok")
        || line.contains(" PASSED")
}

fn without_time(id: &str) -> &str {
    let timed =
        |time: &str| time.starts_with(|c: char| c.is_ascii_digit()) && time.trim_end_matches(')').ends_with('s');
    let in_brackets = id.rsplit_once(" (").filter(|(_, time)| timed(time));
    in_brackets.or(id.rsplit_once(' ').filter(|(_, time)| timed(time) && time.ends_with("ms"))).map_or(id, |(id, _)| id)
}

/// One word, parameters aside, or a path of titles.
fn is_id(line: &str) -> bool {
    let name = line.split(['[', '(']).next().unwrap_or_default();
    let is_word = !name.contains([' ', '"', '{', '=']) && name.contains(char::is_alphabetic) && !name.ends_with(':');
    !line.starts_with(['#', '`']) && (is_word || line.contains(" › ") || line.contains(" > "))
}

/// Whatever holds the test: its module, its `describe`, or in Go the test above a subtest.
fn class(id: &str) -> String {
    let name = id.split('[').next().unwrap_or(id);
    let titled = ["::", " › ", " > "].iter().find_map(|mark| name.rsplit_once(mark));
    let dotted = || {
        name.rsplit_once(['#', '.']).or(name.split_once('/')).filter(|_| !name.contains(' ') && !name.ends_with(".py"))
    };
    classes::named(&[titled.or_else(dotted).map_or(name, |(owner, _)| owner), id])
}
