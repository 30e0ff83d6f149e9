//! The names of tests: those that differ from run to run, and those that a person has pasted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::{Outcome, Results};

/// A test's id, and how many with that id come before it.
pub type CaseKey = (String, usize);

/// Any edit above a test changes its line, as in `src/lib.rs - add (line 12)` or `a_spec.rb:12`.
pub fn without_line_numbers(id: &str) -> String {
    let is_a_file = |before: &str| {
        let extension = before
            .strip_suffix(':')
            .and_then(|name| name.rsplit_once('.'))
            .map(|(_, extension)| extension);
        extension.is_some_and(|own| {
            (1..=5).contains(&own.len()) && own.bytes().all(|byte| byte.is_ascii_lowercase())
        })
    };
    // A parameter is data, whatever it looks like.
    let (name, parameters) = id.split_at(without_parameters(id).len());
    let mut plain = String::new();
    for (is_number, run) in &name.chars().chunk_by(char::is_ascii_digit) {
        if is_number
            && (plain.ends_with("(line ") || plain.ends_with(" line ") || is_a_file(&plain))
        {
            plain.push('N');
        } else {
            plain.extend(run);
        }
    }
    plain + parameters
}

pub fn without_parameters(id: &str) -> &str {
    id.split_once('[').map_or(id, |(name, _)| name)
}

/// A test's name as its source has it: without its file, its class and its parameters.
pub fn short_name(id: &str) -> &str {
    let name = without_parameters(id).trim_end_matches("()");
    name.rsplit([':', '.', '/', '›', '>'])
        .map(str::trim)
        .find(|part| !part.is_empty())
        .unwrap_or(id)
}

/// The part of an id that stays when its test moves: its short name, with its parameters.
pub fn own_name(id: &str) -> String {
    short_name(without_parameters(id)).to_owned() + &id[without_parameters(id).len()..]
}

/// Whether `id` is the test that a finding calls `name`. One that ends in an ellipsis stands for all that start so.
pub fn is_named(id: &str, name: &str) -> bool {
    let name = without_line_numbers(name);
    name.strip_suffix('…')
        .map_or(id == name, |start| id.starts_with(start))
}

/// The package or file in an id such as Go's `net/http::[build failed]`.
pub fn stand_in_for(id: &str) -> Option<&str> {
    id.strip_suffix(" failed]")?
        .rsplit_once("::[")
        .map(|(package, _)| package)
}

/// Gives each test one name in all runs. Those with a random value in theirs are known by how it starts.
pub struct SteadyNames {
    /// The longest first.
    stems: Vec<String>,
    runs_with: HashMap<String, usize>,
}

impl SteadyNames {
    /// Each side is the runs on one tree. Only two runs on the same tree show that a name is random.
    pub fn of(sides: &[&[&Results]]) -> Self {
        let mut stems = Vec::new();
        let mut runs_with = HashMap::new();
        for side in sides {
            let ids_of = |run: &&Results| {
                run.cases
                    .iter()
                    .map(|(id, _)| without_line_numbers(id))
                    .collect()
            };
            let ids: Vec<BTreeSet<String>> = side.iter().map(ids_of).collect();
            for id in ids.iter().flatten() {
                *runs_with.entry(id.clone()).or_default() += 1;
            }
            if let [first, second, ..] = &ids[..] {
                stems.extend(stems_between(first, second));
            }
        }
        stems.sort_by_key(|stem| Reverse(stem.len()));
        Self {
            stems: stems.into_iter().unique().collect(),
            runs_with,
        }
    }

    pub fn name(&self, id: &str) -> String {
        let id = without_line_numbers(id);
        let is_steady = self.runs_with.get(&id).is_some_and(|&runs| runs > 1);
        match self.stems.iter().find(|stem| id.starts_with(*stem)) {
            Some(stem) if !is_steady => format!("{stem}…"),
            _ => id,
        }
    }

    /// Several tests may share an id, and the loss of one of them must show.
    pub fn cases(&self, run: &Results) -> BTreeMap<CaseKey, Outcome> {
        let mut cases = BTreeMap::new();
        // Tests may end in any order, so those that differ only in their lines are taken from the top of the file down.
        let in_order = run.cases.iter().sorted_by_key(|(id, _)| (id.len(), id));
        for (name, mut outcomes) in in_order
            .map(|(id, outcome)| (self.name(id), *outcome))
            .into_group_map()
        {
            // Random names come in a random order.
            if name.ends_with('…') {
                outcomes.sort_by_key(|outcome| Reverse(*outcome));
            }
            cases.extend(
                outcomes
                    .into_iter()
                    .enumerate()
                    .map(|(nth, outcome)| ((name.clone(), nth), outcome)),
            );
        }
        cases
    }
}

fn stems_between(first: &BTreeSet<String>, second: &BTreeSet<String>) -> Vec<String> {
    let others = Vec::from_iter(second.difference(first));
    // Sorted names are most like their neighbours.
    let stem = |id: &String| {
        let at = others.partition_point(|other| *other < id);
        let neighbours = &others[at.saturating_sub(1)..others.len().min(at + 1)];
        neighbours
            .iter()
            .filter_map(|other| shared_words(id, other))
            .max_by_key(String::len)
    };
    first.difference(second).filter_map(stem).collect()
}

/// Up to the end of the last whole word that both start with. A part of a random value that agrees by chance is no word.
fn shared_words(one: &str, other: &str) -> Option<String> {
    let is_word = |piece: &str| {
        piece
            .chars()
            .any(|c| c.is_alphabetic() && !c.is_ascii_hexdigit())
            && !piece.starts_with(|c: char| c.is_ascii_digit())
    };
    let pieces = |text| str::split_inclusive(text, |c: char| !c.is_alphanumeric());
    let shared: Vec<&str> = pieces(one)
        .zip(pieces(other))
        .take_while(|(a, b)| a == b)
        .map(|(piece, _)| piece)
        .collect();
    Some(shared[..=shared.iter().rposition(|piece| is_word(piece))?].concat())
}

/// Finds tests by an id that may use other separators than the report, lack the leading parts, or name a whole file.
pub struct Index {
    exact: HashMap<String, Vec<usize>>,
    /// The parts of each different id, sorted.
    forwards: Vec<(String, String)>,
    backwards: Vec<(String, String)>,
}

impl Index {
    pub fn of<'a>(ids: impl Iterator<Item = &'a str>) -> Self {
        let exact = ids
            .enumerate()
            .map(|(at, id)| (id.to_owned(), at))
            .into_group_map();
        let sorted = |backwards| {
            exact
                .keys()
                .map(|id| (parts(id, backwards), id.clone()))
                .sorted()
                .collect()
        };
        Self {
            forwards: sorted(false),
            backwards: sorted(true),
            exact,
        }
    }

    /// Their places among the ids. Empty if it fits no test, or could be either of two.
    pub fn find(&self, id: &str) -> Vec<usize> {
        let id = without_line_numbers(id);
        if let Some(places) = self.exact.get(&id) {
            return places.clone();
        }
        let whole = stand_in_for(&id);
        let ending = parts(&id, true);
        let found = match starting_with(&self.backwards, &ending) {
            only @ [_] if whole.is_none() => only,
            all @ [(first, _), (second, _), ..] if *first == ending && *second != ending => {
                &all[..1]
            }
            [_, _, ..] => &[],
            _ => starting_with(&self.forwards, &parts(whole.unwrap_or(&id), false)),
        };
        found
            .iter()
            .flat_map(|(_, id)| &self.exact[id])
            .copied()
            .collect()
    }
}

/// The parts of an id, each ended by a line feed. Parameters are one part, kept as they are.
fn parts(id: &str, backwards: bool) -> String {
    let (name, parameters) = id.split_at(without_parameters(id).len());
    let name = name
        .strip_suffix(".py")
        .unwrap_or(name)
        .replace(".py::", "::");
    let parts = name
        .trim_end_matches("()")
        .split([':', '.', '/', '\\', '#', '›', '>', ' '])
        .chain([parameters]);
    let parts = parts
        .filter(|part| !part.is_empty())
        .map(|part| format!("{part}\n"));
    if backwards {
        parts.rev().collect()
    } else {
        parts.collect()
    }
}

fn starting_with<'a>(sorted: &'a [(String, String)], start: &str) -> &'a [(String, String)] {
    let rest = &sorted[sorted.partition_point(|(key, _)| key.as_str() < start)..];
    &rest[..rest.partition_point(|(key, _)| !start.is_empty() && key.starts_with(start))]
}
