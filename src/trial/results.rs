//! What one run of the tests showed, and how two runs differ.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use itertools::Itertools;

use super::Failure;
use super::reports::junit;
use super::reports::junit::Outcome;
use super::unsteady::without_line_numbers;
use crate::base::clip;
use crate::checks::mask;

#[derive(Clone, Default)]
pub struct Results {
    pub code: i32,
    /// The exit code, and the last that the command said, on one line.
    pub ending: String,
    /// The same words, as they were printed.
    pub last_lines: String,
    /// The folder that it ran in, which is left out of each failure's message.
    pub dir: String,
    tests: BTreeMap<String, Tally>,
    failures: Vec<Failure>,
    /// Each test by the parts of its id, forwards and backwards.
    by_parts: OnceLock<[Vec<(String, Outcome)>; 2]>,
}

/// Several tests may share an id, and the loss of one of them must show.
#[derive(Clone, Copy)]
struct Tally {
    worst: Outcome,
    passed: usize,
    ran: usize,
    skipped: usize,
    /// A bit for each of them, in the report's order, that is set if it failed.
    failed: u128,
}

impl Tally {
    fn of(outcome: Outcome) -> Self {
        let skipped = usize::from(outcome == Outcome::Skipped);
        let passed = usize::from(outcome == Outcome::Passed);
        Self { worst: outcome, passed, ran: 1 - skipped, skipped, failed: (outcome == Outcome::Failed).into() }
    }

    fn add(&mut self, other: Self) {
        self.worst = self.worst.max(other.worst);
        self.failed |= other.failed.rotate_left((self.ran + self.skipped) as u32);
        self.passed += other.passed;
        self.ran += other.ran;
        self.skipped += other.skipped;
    }

    /// One of them fails that did not before, though another may have been mended.
    fn fails_anew_since(self, before: Self) -> bool {
        before.ran > 0 && (self.ran - self.passed > before.ran - before.passed || self.failed & !before.failed != 0)
    }
}

impl Results {
    /// Adds the cases of a JUnit report.
    pub fn read(&mut self, name: &str, report: &[u8]) -> Result<(), String> {
        let failures = junit::read(report, |id, outcome| self.count(id, Tally::of(outcome)))
            .map_err(|(line, fault)| format!("{name}:{line}: {fault}"))?;
        self.failures.extend(failures);
        Ok(())
    }

    /// Adds a test that a runner has printed.
    pub fn add(&mut self, owner: &str, name: &str, outcome: Outcome, message: &str) {
        let id = if owner.is_empty() { name.to_owned() } else { format!("{owner}::{name}") };
        self.count(&id, Tally::of(outcome));
        if outcome == Outcome::Failed {
            let message = clip(&mask(&relative(message.trim(), &self.dir)), 4000).into_owned();
            self.failures.push(Failure { id, class: owner.to_owned(), message, case: None });
        }
    }

    fn count(&mut self, id: &str, tally: Tally) {
        self.tests.entry(without_line_numbers(id)).and_modify(|known| known.add(tally)).or_insert(tally);
    }

    /// The same, with each id as `rename` gives it.
    pub fn renamed(&self, rename: impl Fn(&str) -> String) -> Self {
        let failures =
            self.failures.iter().map(|own| Failure { id: rename(&without_line_numbers(&own.id)), ..own.clone() });
        let mut renamed = Self { code: self.code, failures: failures.collect(), ..Self::default() };
        for (id, tally) in &self.tests {
            let new_id = rename(id);
            // Random names come in a random order.
            let failed = if new_id == *id { tally.failed } else { 0 };
            renamed.count(&new_id, Tally { failed, ..*tally });
        }
        renamed
    }

    pub fn is_empty(&self) -> bool {
        self.tests.is_empty()
    }

    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    pub fn passed(&self) -> usize {
        self.tests.values().map(|tally| tally.passed).sum()
    }

    pub fn skipped(&self) -> usize {
        self.tests.values().map(|tally| tally.skipped).sum()
    }

    /// By the report's own id.
    pub fn exactly(&self, id: &str) -> Option<Outcome> {
        self.tests.get(&without_line_numbers(id)).map(|tally| tally.worst)
    }

    /// `id` may use other separators than the report, lack the leading parts, or name a whole file or package.
    /// `None` if it fits no test, or could be either of two.
    pub fn outcome(&self, id: &str) -> Option<Outcome> {
        self.exactly(id).or_else(|| {
            let index = self.by_parts.get_or_init(|| {
                let keys = |backwards| self.tests.iter().map(move |(id, tally)| (key(id, backwards), tally.worst));
                [false, true].map(|backwards| keys(backwards).sorted().collect())
            });
            let whole = stand_in_for(id);
            let ending = key(&without_line_numbers(id), true);
            match starting_with(&index[1], &ending) {
                [(_, only)] if whole.is_none() => Some(*only),
                [(first, outcome), (second, _), ..] => (*first == ending && *second != ending).then_some(*outcome),
                _ => {
                    let within = starting_with(&index[0], &key(whole.unwrap_or(id), false));
                    let any = |wanted: &Outcome| within.iter().any(|(_, outcome)| outcome == wanted);
                    [Outcome::Failed, Outcome::Passed, Outcome::Skipped].into_iter().find(any)
                }
            }
        })
    }

    /// The tests that passed here and do not in `after`, and those that failed here and no longer run.
    pub fn harmed_in<'a>(&'a self, after: &Self) -> Vec<&'a str> {
        let unloaded = self.failures.iter().filter(|failure| failure.message.starts_with("collection failure"));
        let unloaded: std::collections::HashSet<&str> = unloaded.map(|failure| failure.id.as_str()).collect();
        let harmed = self.tests.iter().filter(|(id, was)| match after.tests.get(*id) {
            Some(now) => now.passed < was.passed || now.ran < was.ran || now.fails_anew_since(**was),
            // The case that stood for a file which did not load gives way to that file's tests.
            None if stand_in_for(id).is_some() || unloaded.contains(id.as_str()) => {
                after.outcome(id).is_none() && !id.ends_with("[suite failed]")
            }
            None => was.ran > 0,
        });
        harmed.map(|(id, _)| id.as_str()).collect()
    }

    pub fn new_since(&self, before: &Self) -> Vec<&str> {
        self.tests.keys().filter(|id| !before.tests.contains_key(*id)).map(String::as_str).collect()
    }

    /// Whether a test fails here that does not in `other`.
    pub fn fails_beyond(&self, other: &Self) -> bool {
        self.failures.iter().any(|failure| other.exactly(&failure.id) != Some(Outcome::Failed))
    }

    /// The command failed, and its report does not say why.
    pub fn is_unexplained(&self) -> bool {
        self.code != 0 && self.failures.is_empty()
    }
}

/// With the paths under `dir` as the project's own files have them.
pub fn relative(text: &str, dir: &str) -> String {
    if dir.is_empty() { text.to_owned() } else { text.replace(&format!("{dir}/"), "") }
}

/// The package in an id such as Go's `net/http::[build failed]`.
fn stand_in_for(id: &str) -> Option<&str> {
    id.strip_suffix(" failed]")?.rsplit_once("::[").map(|(package, _)| package)
}

/// The parts of an id, each ended by a line feed. Parameters are one part, kept as they are.
fn key(id: &str, backwards: bool) -> String {
    let (name, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    let name = name.strip_suffix(".py").unwrap_or(name).replace(".py::", "::");
    let parts = name.trim_end_matches("()").split([':', '.', '/', '\\', '#', '›', '>', ' ']).chain([parameters]);
    let parts = parts.filter(|part| !part.is_empty()).map(|part| format!("{part}\n"));
    if backwards { parts.rev().collect() } else { parts.collect() }
}

fn starting_with<'a>(sorted: &'a [(String, Outcome)], start: &str) -> &'a [(String, Outcome)] {
    let rest = &sorted[sorted.partition_point(|(key, _)| key.as_str() < start)..];
    &rest[..rest.partition_point(|(key, _)| !start.is_empty() && key.starts_with(start))]
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Words of the form `classname::name`, with `!` before a failure and `?` before a skip.
    pub fn results(tests: &str) -> Results {
        let case = |word: &str| {
            let body = if word.starts_with('!') {
                "<failure/>"
            } else if word.starts_with('?') {
                "<skipped/>"
            } else {
                ""
            };
            let (class, name) = word
                .trim_start_matches(['!', '?'])
                .split_once("::")
                .unwrap_or(("", word.trim_start_matches(['!', '?'])));
            format!("<testcase classname='{class}' name='{}'>{body}</testcase>", name.replace('~', " "))
        };
        let cases: String = tests.split_whitespace().map(case).collect();
        let mut results = Results { code: tests.contains('!').into(), ..Results::default() };
        results.read("r", format!("<testsuite>{cases}</testsuite>").as_bytes()).unwrap();
        results
    }

    #[test]
    fn a_pasted_id_finds_its_test_unless_it_fits_two() {
        let results = results("!t.a.C::x[1.5] t.a.C::x[1/5] t.a::same ?t.b::same sum~adds pkg/p::TestA");
        for (id, expected) in [
            ("t/a.py::C::x[1.5]", Some(Outcome::Failed)),
            ("x[1/5]", Some(Outcome::Passed)),
            ("./t/b.py::same", Some(Outcome::Skipped)),
            ("sum › adds", Some(Outcome::Passed)),
            ("t/a.py", Some(Outcome::Failed)),
            ("pkg/p::[build failed]", Some(Outcome::Passed)),
            ("same", None),
            ("estA", None),
            ("", None),
        ] {
            assert_eq!(results.outcome(id), expected, "{id}");
        }
    }
}
