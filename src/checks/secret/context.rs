//! Finds secrets that have no format of their own, by where they stand: in a URL, or after a telling name.

use std::ops::Range;

use super::shape::{contains_any, is_base64, is_placeholder, is_random, run_len};
use super::{Evidence, Secret};
use crate::checks::masking::OPENING;

const PASSWORD_NAMES: &[&str] = &["password", "passwd", "passphrase", "pwd", "dbpass"];
const KEY_NAMES: &[&str] = &[
    "secret",
    "token",
    "apikey",
    "secretkey",
    "secretkeybase",
    "accesskey",
    "accountkey",
    "privatekey",
    "signingkey",
    "encryptionkey",
    "authorization",
];
/// Words that take the meaning out of such a name.
const HARMLESS: &[&str] = &[
    "public", "page", "next", "csrf", "example", "fake", "dummy", "mock", "hashed",
];
/// Keys that are meant to be seen, references to secrets, and secrets already encrypted.
const HARMLESS_VALUES: &[&str] = &[
    "pk_", "pk.", "sk_test_", "arn:", "ENC[", "$", "/", "./", "~/",
];
const SHORTEST_PASSWORD: usize = 12;
const SHORTEST_KEY: usize = 16;
const LONGEST_NAME: usize = 64;

pub fn scan(text: &[u8], found: &mut Vec<Secret>) {
    for at in memchr::memchr2_iter(b'=', b':', text) {
        let (title, span) = match (text[..at].last(), &text[at..]) {
            (_, [b':', b'/', b'/', ..]) => ("Password in a URL", url_password(text, at + 3)),
            // A path, a comparison, or the second half of an operator.
            (_, [b':', b':', ..] | [b'=', b'=', ..])
            | (Some(b':' | b'=' | b'!' | b'<' | b'>'), _) => continue,
            _ => ("Hard-coded credential", assigned_value(text, at)),
        };
        found.extend(span.map(|span| Secret::new(title, Evidence::Context, span)));
    }
}

fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    const STOCK: &[&str] = &[
        "password",
        "passwd",
        "pass",
        "secret",
        "token",
        "mypassword",
        "test",
        "admin",
        "hunter",
    ];
    let rest = &text[start..];
    let authority = &rest[..run_len(rest, |byte| {
        byte.is_ascii_graphic() && !b"/\\\"'`<>[],".contains(&byte)
    })];
    let end = memchr::memrchr(b'@', authority)?;
    let colon = memchr::memchr(b':', &authority[..end])?;
    let password = &authority[colon + 1..end];
    let host = &authority[end + 1..];
    // The digits of an escape such as `%40` make a password no harder to guess.
    let mut parts = password.split(|&byte| byte == b'%');
    let first = parts.next()?;
    let plain: Vec<u8> = first
        .iter()
        .chain(parts.flat_map(|part| part.iter().skip(2)))
        .copied()
        .collect();
    let generated = plain.len() >= SHORTEST_PASSWORD && is_random(&plain);
    let letters: Vec<u8> = plain
        .iter()
        .copied()
        .filter(u8::is_ascii_alphabetic)
        .collect();
    let real = if contains_any(host, &["example", "localhost", "127.0.0.1"]) {
        generated
    } else {
        let typed =
            password.len() >= 8 && plain.iter().any(u8::is_ascii_digit) && !letters.is_empty();
        let stock = STOCK
            .iter()
            .any(|word| letters.eq_ignore_ascii_case(word.as_bytes()));
        generated || (typed && !stock && !is_placeholder(&plain))
    };
    (real && !is_template(password)).then_some(start + colon + 1..start + end)
}

/// The secret to the right of the `=` or `:` at `operator`, if the name to its left promises one.
fn assigned_value(text: &[u8], operator: usize) -> Option<Range<usize>> {
    let rest = &text[operator + 1..];
    let rest = rest
        .strip_prefix(b"=")
        .or_else(|| rest.strip_prefix(b">"))
        .unwrap_or(rest);
    let rest = &rest[run_len(rest, |byte| matches!(byte, b' ' | b'\t'))..];
    let (quoted, rest) = match rest {
        [b'\\', b'"', rest @ ..]
        | [b'b', b'"' | b'\'', rest @ ..]
        | [b'"' | b'\'' | b'`', rest @ ..] => (true, rest),
        _ => (false, rest),
    };
    let rest = rest
        .strip_prefix(b"Bearer ")
        .or_else(|| rest.strip_prefix(b"Basic "))
        .unwrap_or(rest);
    // Neither kind of value can run over the start of another of its kind, which keeps the scan linear.
    let len = if quoted {
        run_len(rest, |byte| {
            byte.is_ascii_graphic() && !b"\"'`\\".contains(&byte)
        })
    } else {
        let len = run_len(rest, |byte| {
            is_base64(byte) || matches!(byte, b'_' | b'-' | b'.')
        });
        len + run_len(&rest[len..], |byte| byte == b'=')
    };
    if len < SHORTEST_PASSWORD {
        return None;
    }
    let (value, after) = rest.split_at(len);
    let ends = match after.first() {
        Some(b'"' | b'\'' | b'`' | b'\\') => true,
        next => {
            !quoted && next.is_none_or(|byte| byte.is_ascii_whitespace() || b",;&".contains(byte))
        }
    };
    let real = ends
        && len >= shortest_value(&text[..operator])?
        && !HARMLESS_VALUES
            .iter()
            .any(|start| value.starts_with(start.as_bytes()) && !is_aws_shaped(value))
        && !is_template(value)
        && !contains_any(value, &["://", OPENING])
        && (quoted || len >= 60 || !value.contains(&b'.'))
        && is_random(value);
    let start = text.len() - rest.len();
    real.then_some(start..start + len)
}

/// One AWS secret key in 64 starts with a slash, like a path.
fn is_aws_shaped(value: &[u8]) -> bool {
    value.len() == 40 && value.iter().all(|&byte| is_base64(byte))
}

fn is_template(value: &[u8]) -> bool {
    value.starts_with(b"$")
        || contains_any(value, &["${", "$(", "%(", "{{", "#{"])
        || value.ends_with(b"}")
}

/// How long a secret is at least, if `before` ends in the name of one.
fn shortest_value(before: &[u8]) -> Option<usize> {
    let before = &before[before.len().saturating_sub(2 * LONGEST_NAME)..];
    shortest_for_name(before).or_else(|| {
        // A type may stand between the name and its value.
        let colon = memchr::memrchr(b':', before)?;
        let is_string = matches!(
            before[colon + 1..].trim_ascii(),
            b"str" | b"&str" | b"string" | b"String"
        );
        shortest_for_name(&before[..colon]).filter(|_| is_string)
    })
}

fn shortest_for_name(before: &[u8]) -> Option<usize> {
    let mut buffer = [0; LONGEST_NAME];
    let mut start = LONGEST_NAME;
    let backwards = before
        .iter()
        .rev()
        .skip_while(|byte| b" \t\"'\\[]".contains(byte));
    let name = backwards.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte));
    for byte in name
        .filter(|byte| byte.is_ascii_alphanumeric())
        .take(LONGEST_NAME)
    {
        start -= 1;
        buffer[start] = byte.to_ascii_lowercase();
    }
    let name = &buffer[start..];
    let ends_in = |names: &[&str]| names.iter().any(|end| name.ends_with(end.as_bytes()));
    let shortest = if ends_in(PASSWORD_NAMES) {
        SHORTEST_PASSWORD
    } else {
        ends_in(KEY_NAMES).then_some(SHORTEST_KEY)?
    };
    (!contains_any(name, HARMLESS)).then_some(shortest)
}
