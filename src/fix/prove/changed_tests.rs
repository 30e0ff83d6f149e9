//! Which tests a fix has changed, and which of those it adds never ran, from its edits to test code.

use std::collections::HashSet;

use itertools::Itertools;

use crate::base::{RepoPath, Syntax};
use crate::review::change::context::function_at;
use crate::rules::Hunk;
use crate::rules::compare::names::short_name;
use crate::rules::compare::{Case, Comparison};
use crate::trial::trees::{FileEdit, span};

#[derive(Default)]
pub struct ChangedTests {
    /// `NAME in PATH`, or the path alone for an edit that is in no test of a known name.
    pub changed: Vec<String>,
    /// The files with new code, of which no new test is in the report.
    pub never_ran: Vec<String>,
}

/// Which of the `new` tests each fix brings, from its edits: those that its new lines name, or else that are in its
/// files. One that no edit accounts for goes to the last fix that has an edit.
pub fn shared_out<'c>(new: &[&'c Case], fixes: &[Vec<FileEdit>]) -> Vec<Vec<&'c Case>> {
    let mut shares = vec![Vec::new(); fixes.len()];
    for &case in new {
        let name = short_name(&case.id);
        let last_with = |holds_it: &dyn Fn(&FileEdit) -> bool| {
            fixes.iter().rposition(|edits| edits.iter().any(holds_it))
        };
        let owner = last_with(&|file| {
            file.new.matches(name).count() > file.old.matches(name).count()
                && holds(&added_to(file), name)
        })
        .or_else(|| last_with(&|file| file.is_named_by(&case.id)))
        .or_else(|| last_with(&|_| true));
        shares[owner.unwrap_or(fixes.len() - 1)].push(case);
    }
    shares
}

fn added_to(file: &FileEdit) -> String {
    let lines = Vec::from_iter(file.new.lines());
    file.hunks()
        .iter()
        .flat_map(|hunk| &lines[span(&hunk.new)])
        .join("\n")
}

/// Whether all that is done to the file is that whole `new` tests are put between what it had.
pub fn only_adds_tests(file: &FileEdit, new: &[&Case]) -> bool {
    let old_lines = Vec::from_iter(file.old.lines());
    let new_lines = Vec::from_iter(file.new.lines());
    let is_whole_tests = |hunk: &Hunk| {
        let added = Vec::from_iter(
            new_lines[span(&hunk.new)]
                .iter()
                .filter(|line| has_text(line)),
        );
        let depth = added.first().map_or(usize::MAX, |line| indent(line));
        let opens_a_test = |line: &str| new.iter().any(|case| holds(line, short_name(&case.id)));
        // Such as a decorator, an attribute or a closing bracket.
        let frames_one =
            |line: &str| line.trim() == "end" || line.trim().starts_with(['@', '#', ')', ']', '}']);
        let mut outermost = added.iter().filter(|line| indent(line) <= depth);
        let follows = old_lines[hunk.old.end as usize..]
            .iter()
            .find(|line| has_text(line));
        // It would belong to the test below.
        let ends_in_a_decorator = added
            .last()
            .is_some_and(|line| line.trim().starts_with(['@', '#']));
        hunk.old.is_empty()
            && !ends_in_a_decorator
            && added.iter().any(|line| opens_a_test(line))
            && outermost.all(|line| opens_a_test(line) || frames_one(line))
            && follows.is_none_or(|line| indent(line) <= depth)
    };
    file.old != file.new && file.hunks().iter().all(is_whole_tests)
}

/// A test that `new` defines twice in one scope, where `old` did not. The second would hide the first.
pub fn defined_twice<'a>(path: &RepoPath, old: &'a str, new: &'a str) -> Option<&'a str> {
    // Elsewhere that is an overload, or does not compile.
    if !path.has_extension("py rb php lua") {
        return None;
    }
    let tests_in = |text: &'a str| {
        let mut scope: Vec<&str> = Vec::new();
        let mut tests = Vec::new();
        for line in text.lines().filter(|line| has_text(line)) {
            scope.retain(|outer| indent(outer) < indent(line));
            let name = function_at(path, line).filter(|name| name.starts_with("test"));
            tests.extend(name.map(|name| (scope.clone(), name)));
            scope.push(line);
        }
        tests
    };
    let before = tests_in(old).into_iter().counts();
    let after = tests_in(new).into_iter().counts();
    let is_new = |(test, times): &(_, usize)| *times > before.get(test).map_or(1, |&own| own);
    after
        .into_iter()
        .filter(is_new)
        .map(|((_, name), _)| name)
        .min()
}

/// `new` are the tests that these edits bring.
pub fn of(edits: &[FileEdit], comparison: &Comparison, new: &[&Case]) -> ChangedTests {
    let old = comparison.cases.iter().filter(|case| case.before.is_some());
    let old: HashSet<&str> = old.map(|case| short_name(&case.id)).collect();
    let new = Vec::from_iter(new.iter().map(|case| case.id.as_str()));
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
    let replaced = comparison.cases.iter().filter(|case| {
        comparison.is_replaced(case) && new.iter().any(|id| short_name(id) == short_name(&case.id))
    });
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
