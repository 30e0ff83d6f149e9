//! The failures in logs that nest tests by indentation: TAP, and the own reporters of Node and mocha.

use super::{Failure, classes};
use crate::base::clip;
use crate::checks::mask;

#[derive(Default)]
pub struct Outline {
    pub failures: Vec<Failure>,
    /// The suites that the current line is in, each with its indentation.
    suites: Vec<(usize, String)>,
    /// The indentation of the failure whose details may follow.
    last_failure: Option<usize>,
    state: State,
    /// How many tests TAP's plans announce, and how many results it gives, subtests aside.
    planned: usize,
    results: usize,
    /// How many failures of mocha's list have been read.
    numbered: u32,
}

#[derive(Default)]
enum State {
    #[default]
    Tests,
    /// The next line says why the last test failed.
    Message,
    /// After `N failing`, mocha lists each failure under its suites. These are the titles so far.
    Mocha(Vec<String>),
    MochaMessage,
    /// After `failing tests:`, Node names them all again.
    Repeats,
}

impl Outline {
    pub fn read(&mut self, line: &str) {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        self.planned = self.planned.saturating_add(
            line.trim_end()
                .strip_prefix("1..")
                .and_then(|last| last.parse().ok())
                .unwrap_or(0),
        );
        self.results += usize::from(
            after_word(line, "ok")
                .or(after_word(line, "not ok"))
                .is_some(),
        );
        self.state = match std::mem::take(&mut self.state) {
            _ if count_before(text, " failing").is_some() => {
                self.numbered = 0;
                State::Mocha(Vec::new())
            }
            _ if text == "✖ failing tests:" => State::Repeats,
            _ if text.starts_with("TAP version ") => State::Tests,
            State::Repeats | State::Mocha(_) if text.starts_with(['▶', '✔']) => {
                self.read_test(indent, text)
            }
            State::Repeats => State::Repeats,
            State::Mocha(titles) => self.read_mocha(titles, text),
            State::MochaMessage => {
                self.explain(text);
                State::Mocha(Vec::new())
            }
            State::Message if !text.starts_with(['▶', '✔', '✖']) => {
                self.explain(text);
                State::Tests
            }
            State::Message | State::Tests => self.read_test(indent, text),
        };
    }

    /// A run that bails out at a failure has still named that.
    pub fn is_cut_off(&self) -> bool {
        self.results < self.planned && self.failures.is_empty()
    }

    fn read_test(&mut self, indent: usize, text: &str) -> State {
        if let Some(name) = text.strip_prefix("# Subtest: ").or(text.strip_prefix("▶ ")) {
            self.leave(indent);
            self.suites.push((indent, tap_name(name)));
        } else if let Some(rest) = after_word(text, "not ok") {
            if !is_excused(rest) {
                self.fail(indent, &tap_title(rest));
            }
        } else if let Some(name) = text.strip_prefix("✖ ").and_then(before_time) {
            if self.fail(indent, name) {
                return State::Message;
            }
        } else if let Some(error) = text.strip_prefix("error: ").filter(|error| *error != "|-")
            && self.last_failure.is_some_and(|own| own + 2 == indent)
        {
            self.explain(error.trim_matches('\''));
        } else if after_word(text, "ok").is_some() || text.starts_with('✔') {
            self.leave(indent);
        }
        State::Tests
    }

    fn leave(&mut self, indent: usize) {
        self.suites.retain(|(own, _)| *own < indent);
        self.last_failure = None;
    }

    /// False for a suite that has only failed with its tests.
    fn fail(&mut self, indent: usize, name: &str) -> bool {
        let mut titles = Vec::from_iter(self.suites.iter().map(|(_, name)| name.as_str()));
        titles.truncate(self.suites.iter().filter(|(own, _)| *own < indent).count());
        let class = classes::named(&[&titles.join(" > "), name]);
        titles.push(name);
        let path = titles.join(" > ");
        let holds_a_failure = self.failures.last().is_some_and(|last| {
            last.class == path || last.class.starts_with(&format!("{path} > "))
        }) && self
            .suites
            .iter()
            .any(|(own, suite)| *own == indent && suite == name);
        self.leave(indent);
        if !holds_a_failure {
            self.last_failure = Some(indent);
            // Node's JUnit report, too, knows a test by its own title alone.
            self.add(name.to_owned(), class);
        }
        !holds_a_failure
    }

    fn read_mocha(&mut self, mut titles: Vec<String>, text: &str) -> State {
        let first = text
            .split_once(") ")
            .filter(|(number, _)| number.parse() == Ok(self.numbered + 1));
        let title = match first {
            Some((_, title)) if titles.is_empty() => title,
            _ if titles.is_empty() => return State::Mocha(titles),
            _ => text,
        };
        let Some(name) = title.strip_suffix(':') else {
            titles.push(title.to_owned());
            return State::Mocha(titles);
        };
        let class = classes::named(&[&titles.join(" > "), name]);
        titles.push(name.to_owned());
        self.numbered += 1;
        self.add(titles.join(" > "), class);
        State::MochaMessage
    }

    fn add(&mut self, id: String, class: String) {
        self.failures.push(Failure {
            id,
            class,
            message: String::new(),
            case: None,
        });
    }

    fn explain(&mut self, why: &str) {
        if let Some(last) = self.failures.last_mut() {
            last.message = clip(&mask(why), 1000).into_owned();
        }
    }
}

fn count_before(text: &str, ending: &str) -> Option<u32> {
    text.strip_suffix(ending)?.parse().ok()
}

fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(word)?;
    (rest.is_empty() || rest.starts_with(' ')).then(|| rest.trim_start())
}

fn before_time(text: &str) -> Option<&str> {
    let (name, time) = text.strip_suffix("ms)")?.rsplit_once(" (")?;
    time.parse::<f64>().ok().map(|_| name)
}

/// A test that is marked as unfinished is expected to fail.
fn is_excused(rest: &str) -> bool {
    let rest = rest.to_uppercase();
    rest.contains(" # TODO") || rest.contains(" # SKIP")
}

/// What follows `not ok`, without its number.
fn tap_title(rest: &str) -> String {
    let title = rest
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .trim_start();
    let title = title.strip_prefix("- ").unwrap_or(title);
    let title = title.split(" # time=").next().unwrap_or(title);
    if title.is_empty() {
        format!("test {rest}").trim_end().to_owned()
    } else {
        tap_name(title)
    }
}

fn tap_name(name: &str) -> String {
    name.replace("\\#", "#").replace("\\\\", "\\")
}
