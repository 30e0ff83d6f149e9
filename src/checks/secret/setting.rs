//! Passwords as a `.env` file sets them: `DB_PASSWORD=…`, on a line of its own.
//!
//! One that looks like a word may well be made up, so it is no finding. It is masked all the same.

use std::ops::Range;

use super::shape::{contains_any, is_placeholder, run_len};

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

/// Only in a text that starts as such a file does, and not in a script.
pub fn scan(text: &[u8]) -> Vec<Setting> {
    let text_start = text.len()
        - text
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(text)
            .len();
    let mut lines = text[text_start..]
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii);
    let first = lines.find(|line| line.starts_with(b"#!") || !matches!(line, [] | [b'#', ..]));
    if first.and_then(assignment).is_none() {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut start = text_start;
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

/// The name, and all that follows its `=`.
fn assignment(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let line = line.strip_prefix(b"export ").unwrap_or(line);
    let (name, rest) = line.split_at(run_len(line, |byte| {
        byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_'
    }));
    Some((name, rest.strip_prefix(b"=")?)).filter(|_| !name.is_empty())
}

fn in_line(line: &[u8]) -> Option<Setting> {
    let (name, rest) = assignment(line)?;
    let shortest = match name.rsplit(|&byte| byte == b'_').next()? {
        _ if name == b"PWD" || contains_any(name, &["public"]) => return None,
        b"KEY" | b"APIKEY" => SHORTEST_KEY,
        last if PASSWORD_WORDS.iter().any(|word| last == word.as_bytes()) => SHORTEST_PASSWORD,
        _ => return None,
    };
    let (value, quotes) = match rest {
        [quote @ (b'"' | b'\''), rest @ ..] => (&rest[..memchr::memchr(*quote, rest)?], 1),
        _ => (rest.split(u8::is_ascii_whitespace).next()?, 0),
    };
    let start = line.len() - rest.len();
    let is_a_password = value.len() >= shortest && is_inert(value) && !is_placeholder(value);
    is_a_password.then_some(Setting {
        name: start - 1 - name.len()..start - 1,
        value: start + quotes..start + quotes + value.len(),
    })
}

/// A reviewer must see whatever a shell or another language could run or look up, and a switch.
fn is_inert(value: &[u8]) -> bool {
    const SWITCHES: [&[u8]; 4] = [b"enabled", b"disabled", b"required", b"optional"];
    let is_syntax = |byte: &u8| byte.is_ascii_whitespace() || b"`()[]{}<>|;&\"'\\".contains(byte);
    let is_an_attribute = value.contains(&b'.')
        && value
            .iter()
            .all(|byte| byte.is_ascii_alphabetic() || b"._".contains(byte));
    !value.iter().any(is_syntax)
        && !matches!(value.first(), Some(b'$' | b'/' | b'~' | b'.'))
        && !is_an_attribute
        && !SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word))
}
