//! Passwords as a `.env` file sets them: `DB_PASSWORD=…`, on a line of its own.
//!
//! One that looks like a word may well be made up, so it is no finding. It is masked all the same.

use std::ops::Range;

use super::shape::{contains_any, is_placeholder};
use crate::checks::masking::OPENING;

const PASSWORD_WORDS: [&str; 7] = [
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PWD",
    "PASSPHRASE",
    "SECRET",
    "TOKEN",
];
const SHORTEST_PASSWORD: usize = 6;
/// A shorter one is more likely to be a key of a table.
const SHORTEST_KEY: usize = 16;

pub struct Setting {
    pub name: Range<usize>,
    pub value: Range<usize>,
}

pub fn scan(text: &[u8]) -> Vec<Setting> {
    let mut found = Vec::new();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        let moved = |span: Range<usize>| start + span.start..start + span.end;
        if let Some(Setting { name, value }) = in_line(&text[start..end]) {
            found.push(Setting {
                name: moved(name),
                value: moved(value),
            });
        }
        start = end + 1;
    }
    found
}

fn in_line(line: &[u8]) -> Option<Setting> {
    let rest = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let rest = rest.strip_prefix(b"export ").unwrap_or(rest);
    let name_start = line.len() - rest.len();
    let is_in_a_name =
        |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_';
    let (name, rest) = rest.split_at(rest.iter().position(|byte| !is_in_a_name(byte))?);
    let rest = rest.strip_prefix(b"=")?;
    let shortest = match name.rsplit(|&byte| byte == b'_').next()? {
        _ if name == b"PWD" || contains_any(name, &["public"]) => return None,
        b"KEY" | b"APIKEY" => SHORTEST_KEY,
        last => PASSWORD_WORDS
            .iter()
            .any(|word| last == word.as_bytes())
            .then_some(SHORTEST_PASSWORD)?,
    };

    // Nothing that a shell or another language would run may be hidden from a reviewer.
    let (value, forbidden) = match rest {
        [quote @ (b'"' | b'\''), rest @ ..] => (&rest[..memchr::memchr(*quote, rest)?], "`"),
        _ => (
            rest.split(u8::is_ascii_whitespace).next()?,
            "`()[]{}<>|;&\"'\\",
        ),
    };
    let is_plain = !value.iter().any(|byte| forbidden.as_bytes().contains(byte))
        && !contains_any(value, &["$(", "${", "{{", OPENING])
        && !matches!(value.first(), Some(b'$' | b'/' | b'~' | b'.' | b'<'));
    let start =
        name_start + name.len() + 1 + usize::from(matches!(rest.first(), Some(b'"' | b'\'')));
    (is_plain && value.len() >= shortest && !is_placeholder(value)).then_some(Setting {
        name: name_start..name_start + name.len(),
        value: start..start + value.len(),
    })
}
