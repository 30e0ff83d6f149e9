//! Which tests a fix has changed, and which of those it adds never ran, from its edits to test code.

use std::collections::HashSet;

use itertools::Itertools;

use crate::base::Syntax;
use crate::rules::Hunk;
use crate::rules::compare::Comparison;
use crate::rules::compare::names::short_name;
use crate::trial::trees::{FileEdit, span};

#[derive(Default)]
pub struct ChangedTests {
    /// `NAME in PATH`, or the path alone for an edit that is in no test of a known name.
    pub changed: Vec<String>,
    /// The files with new code, of which no new test is in the report.
    pub never_ran: Vec<String>,
}

pub fn of(edits: &[FileEdit], comparison: &Comparison) -> ChangedTests {
    let old = comparison.cases.iter().filter(|case| case.before.is_some());
    let old: HashSet<&str> = old.map(|case| short_name(&case.id)).collect();
    let new = Vec::from_iter(comparison.new_cases().map(|case| case.id.as_str()));
    let mut tests = ChangedTests::default();
    for file in edits {
        let path = file.path();
        let old_lines = Vec::from_iter(file.old.lines());
        let new_lines = Vec::from_iter(file.new.lines());
        let mut adds_code = false;
        // One that is not text has no hunks.
        if file.delta.old.is_some() && file.old == file.new {
            tests.changed.push(path.to_string());
        }
        for hunk in file.hunks() {
            let added = &new_lines[span(&hunk.new)];
            let is_inside = added
                .iter()
                .find(|line| has_text(line))
                .is_some_and(|line| indent(line) > 0);
            let adds_a_test = new
                .iter()
                .any(|id| added.iter().any(|line| holds(line, short_name(id))));
            let removes = old_lines[span(&hunk.old)].iter().any(|line| has_text(line));
            match tests_around(&hunk, &old_lines, added, &old) {
                names if !names.is_empty() && (removes || !adds_a_test) => {
                    tests
                        .changed
                        .extend(names.iter().map(|name| format!("{name} in {path}")));
                }
                _ if removes || (is_inside && !adds_a_test && !old_lines.is_empty()) => {
                    tests.changed.push(path.to_string())
                }
                _ => adds_code |= added.iter().any(|line| has_text(line)),
            }
        }
        let has_run = new
            .iter()
            .any(|id| holds(&file.new, short_name(id)) || file.is_named_by(id));
        // Beside a new test that ran, a file that is no source is its data.
        let may_hold_a_test = new.is_empty() || Syntax::of(path).is_some();
        if adds_code && !has_run && may_hold_a_test {
            tests.never_ran.push(path.to_string());
        }
    }
    let replaced = comparison
        .cases
        .iter()
        .filter(|case| comparison.is_replaced(case));
    tests.changed.extend(replaced.map(|case| case.id.clone()));
    tests.changed = tests.changed.into_iter().unique().collect();
    tests
}

/// The known tests that the hunk's old lines name or are indented under.
fn tests_around<'a>(
    hunk: &Hunk,
    old: &[&str],
    added: &[&str],
    known: &HashSet<&'a str>,
) -> Vec<&'a str> {
    let named = |line: &&str| {
        known
            .iter()
            .copied()
            .filter(|name| holds(line, name))
            .max_by_key(|name| (name.len(), *name))
    };
    let removed = &old[span(&hunk.old)];
    let mut depth = removed
        .iter()
        .chain(added)
        .find(|line| has_text(line))
        .map_or(0, |line| indent(line));
    let enclosing = old[..hunk.old.start as usize].iter().rev().filter(|line| {
        let encloses = has_text(line) && indent(line) < depth;
        if encloses {
            depth = indent(line);
        }
        encloses
    });
    enclosing
        .filter_map(named)
        .take(1)
        .chain(removed.iter().filter_map(named))
        .collect()
}

fn has_text(line: &str) -> bool {
    !line.trim().is_empty()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether `text` has `name`, other than as part of a longer word.
fn holds(text: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_whole = |(at, _): (usize, &str)| {
        !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word)
    };
    !name.is_empty() && text.match_indices(name).any(is_whole)
}
