//! What must hold of each parser, whatever it is given. The tests here try seeded mutations of `fuzz/seeds`,
//! and `fuzz/` hands the same functions to libFuzzer.

use serde_json::Value;

use crate::backend::{AdversaryReport, FixerReport, VerifierReport, report};
use crate::base::{CommitId, decode_lossy};
use crate::checks::mask;
use crate::gate::update;
use crate::rules::{Record, Signature};
use crate::setup::agent_hooks::guard;
use crate::trial::reports;

/// Each says whether it took the input for what it parses.
pub type Property = fn(&[u8]) -> bool;

pub const ALL: [(&str, Property); 5] = [
    ("report", report),
    ("hook-input", hook_input),
    ("record", record),
    ("ingest", ingest),
    ("shell", shell),
];

/// A report counts under its own ticket alone, and not once it is cut short.
fn report(input: &[u8]) -> bool {
    let output = decode_lossy(input);
    let counts = |output: &str, ticket: &str| {
        report::parse::<AdversaryReport>(output, ticket).is_ok()
            | report::parse::<VerifierReport>(output, ticket).is_ok()
            | report::parse::<FixerReport>(output, ticket).is_ok()
    };
    report::usage_in(&output);
    let ticket = report::ticket_in(&output).unwrap_or_default();
    assert!(!counts(&output, &format!("{ticket}0")));
    // In a block of thought that never ends, it is a draft like any other.
    assert!(output.contains("<think>") || !counts(&format!("{output}\n```json\n{{"), &ticket));
    counts(&output, &ticket)
}

/// No ref is passed over.
fn hook_input(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let lines = text.lines().filter(|line| !line.trim().is_empty()).count();
    let read = [update::of_pre_push(&text), update::of_pre_receive(&text)];
    assert!(read.iter().flatten().all(|updates| updates.len() == lines));
    read.iter().any(Result::is_ok)
}

/// A record is one commit's alone, and is found under the same keys once it has been written again.
fn record(line: &[u8]) -> bool {
    let is_signature = Signature::parse(line).is_some();
    let named = serde_json::from_slice::<Value>(line)
        .ok()
        .and_then(|line| CommitId::parse(line["commit"].as_str()?));
    assert!(Record::parse(line, CommitId::from_bytes(b"no length that git has")).is_none());
    let Some(record) = named.and_then(|commit| Record::parse(line, commit)) else {
        return is_signature;
    };
    assert!(!is_signature);
    let written = serde_json::to_vec(&record.event).unwrap();
    assert_eq!(
        Record::parse(&written, record.commit()).unwrap().keys(),
        record.keys()
    );
    true
}

/// A class goes into a commit's subject and a cell of the ledger.
fn ingest(input: &[u8]) -> bool {
    let Ok(failures) = reports::parse("input", input) else {
        return false;
    };
    for failure in failures {
        assert!(
            !failure.class.is_empty() && !failure.class.contains(char::is_control),
            "{:?}",
            failure.class
        );
        assert_eq!(
            mask(&failure.message).lines().count(),
            failure.message.lines().count()
        );
    }
    true
}

/// Text that is quoted in any way hides no command after it, and is taken for none, however the script is nested.
fn shell(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let single_quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let escaped = |text: &str, special: &str| {
        special.chars().fold(text.replace('\\', r"\\"), |text, c| {
            text.replace(c, &format!("\\{c}"))
        })
    };
    let end = "E".repeat(text.len() + 1);
    let harmless = [
        format!("echo {}", single_quoted(&text)),
        format!("echo \"{}\"", escaped(&text, "\"$`")),
        format!("echo $'{}'", escaped(&text, "'")),
        format!("# {}", text.replace('\n', "\n# ")),
        format!("cat <<'{end}'\n{text}\n{end}"),
        format!("cat <<{end}\n{}\n{end}", escaped(&text, "$`")),
    ];
    for first in harmless {
        for (last, expected) in [
            ("git push", Ok(())),
            ("git push --no-verify", Err(guard::Denial::NoVerify)),
        ] {
            let script = format!("{first}\n{last}\n");
            let nested = [
                format!("echo \"$({script})\""),
                format!("echo `{}`", escaped(&script, "$`")),
                format!("sh -c {}", single_quoted(&script)),
            ];
            for script in nested.iter().chain([&script]) {
                assert_eq!(guard::check(script), expected, "{script}");
            }
        }
    }
    guard::check(&text).is_ok()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs;
    use std::path::Path;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use crate::base::testing::for_all;

    /// A seed with a few short runs replaced, each by a piece of another seed and perhaps one more byte.
    fn mutations(seeds: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
        let edit = (
            any::<[Index; 2]>(),
            0..6usize,
            0..12usize,
            any::<Option<u8>>(),
        );
        (select(seeds.clone()), select(seeds), vec(edit, 1..4)).prop_map(
            |(mut input, other, edits)| {
                for ([at, from], removed, copied, byte) in edits {
                    let at = at.index(input.len() + 1);
                    let piece = other[from.index(other.len())..]
                        .iter()
                        .copied()
                        .take(copied)
                        .chain(byte);
                    input.splice(at..(at + removed).min(input.len()), piece);
                }
                input
            },
        )
    }

    #[test]
    fn they_hold_for_mutations_of_the_seeds() {
        for (name, property) in super::ALL {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fuzz/seeds")
                .join(name);
            let mut seeds = Vec::from_iter(
                folder
                    .read_dir()
                    .unwrap()
                    .map(|seed| fs::read(seed.unwrap().path()).unwrap()),
            );
            seeds.sort();
            let taken = Cell::new(seeds.iter().filter(|seed| property(seed)).count());
            for_all(1000, mutations(seeds), |input| {
                taken.set(taken.get() + usize::from(property(&input)))
            });
            let taken = taken.get();
            assert!(
                (20..1000).contains(&taken),
                "{name} took {taken} inputs, so one side of it was hardly tried"
            );
        }
    }
}
