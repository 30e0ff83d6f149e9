//! Tests whose names differ from run to run, and which must not be taken for gone.

use std::collections::HashSet;

use itertools::Itertools;

use super::Results;

/// Any edit above a test changes its line, as in `src/lib.rs - add (line 12)` or `a_spec.rb:12`.
pub fn without_line_numbers(id: &str) -> String {
    let is_a_file = |before: &str| {
        let extension = before.strip_suffix(':').and_then(|name| name.rsplit_once('.')).map(|(_, extension)| extension);
        extension.is_some_and(|own| (1..=5).contains(&own.len()) && own.bytes().all(|byte| byte.is_ascii_lowercase()))
    };
    // A parameter is data, whatever it looks like.
    let (name, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    let mut plain = String::new();
    for (is_number, run) in &name.chars().chunk_by(char::is_ascii_digit) {
        if is_number && (plain.ends_with("(line ") || plain.ends_with(" line ") || is_a_file(&plain)) {
            plain.push('N');
        } else {
            plain.extend(run);
        }
    }
    plain + parameters
}

/// The tests that have another name in a second run on the same tree, each known by how its name starts.
pub struct Unsteady {
    /// The longest first.
    stems: Vec<String>,
    steady: HashSet<String>,
}

impl Unsteady {
    pub fn between(first: &Results, second: &Results) -> Self {
        let others = second.new_since(first);
        let own = first.new_since(second);
        // Sorted names are most like their neighbours.
        let stem = |id: &&str| {
            let at = others.partition_point(|other| other < id);
            let neighbours = &others[at.saturating_sub(1)..others.len().min(at + 1)];
            neighbours.iter().filter_map(|other| shared_words(id, other)).max_by_key(String::len)
        };
        let stems = own.iter().filter_map(stem).sorted_by_key(|stem| std::cmp::Reverse(stem.len())).unique().collect();
        let steady = first.new_since(&Results::default()).into_iter().filter(|id| own.binary_search(id).is_err());
        Self { stems, steady: steady.map(str::to_owned).collect() }
    }

    /// Tests with one stem get one name, and are then compared by how many of them pass.
    pub fn steadied(&self, results: &Results) -> Results {
        results.renamed(|id| match self.stems.iter().find(|stem| id.starts_with(*stem)) {
            Some(stem) if !self.steady.contains(id) => format!("{stem}…"),
            _ => id.to_owned(),
        })
    }
}

/// Up to the end of the last whole word that both start with. A part of a random value that agrees by chance is no word.
fn shared_words(one: &str, other: &str) -> Option<String> {
    let is_word = |piece: &str| {
        piece.chars().any(|c| c.is_alphabetic() && !c.is_ascii_hexdigit())
            && !piece.starts_with(|c: char| c.is_ascii_digit())
    };
    let pieces = |text| str::split_inclusive(text, |c: char| !c.is_alphanumeric());
    let shared: Vec<&str> =
        pieces(one).zip(pieces(other)).take_while(|(a, b)| a == b).map(|(piece, _)| piece).collect();
    Some(shared[..=shared.iter().rposition(|piece| is_word(piece))?].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_number_is_taken_out_of_a_name() {
        for (id, expected) in [
            ("calc::src/lib.rs - add (line 12)", "calc::src/lib.rs - add (line N)"),
            ("example at ./a_spec.rb:7", "example at ./a_spec.rb:N"),
            ("t::test_line_2", "t::test_line_2"),
            ("t::parses[example.com:80]", "t::parses[example.com:80]"),
        ] {
            assert_eq!(without_line_numbers(id), expected);
        }
    }
}
