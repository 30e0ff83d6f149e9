//! Finds private keys in PEM, OpenSSH and PGP armour.
//!
//! The lines of a key may be quoted, escaped, commented out or part of a diff. So this reads no syntax: the body is
//! whatever base64 lies next to the armour.

use std::ops::Range;

use memchr::memmem;

use super::shape::{is_base64, is_random, run_len};
use super::{Evidence, Secret};

const LABEL: &str = "PRIVATE KEY";
const DASHES: &[u8] = b"----";
/// Base64 this long is a full line of the body.
const FULL_LINE: usize = 40;
/// The body of the smallest key, an Ed25519 seed, has 64 characters.
const SMALLEST_BODY: usize = 60;
/// The most text between two lines of the body, or between the body and its armour.
const WIDEST_GAP: usize = 256;

pub fn scan(text: &[u8], found: &mut Vec<Secret>) {
    let mut read = 0;
    for at in memmem::find_iter(text, LABEL) {
        let rest = &text[at + LABEL.len()..];
        let rest = rest.strip_prefix(b" BLOCK").unwrap_or(rest);
        if at < read || !rest.starts_with(DASHES) {
            continue;
        }
        let armour_end = text.len() - rest.len() + run_len(rest, |byte| byte == b'-');
        let before = &text[..at];
        let words = before
            .iter()
            .rev()
            .take_while(|&&byte| is_label(byte))
            .count();
        let words = before[at - words..].trim_ascii_start();
        let (start, from) = if words.starts_with(b"BEGIN") {
            (at, armour_end)
        } else if words.starts_with(b"END") {
            // A hunk of a diff can show the end of a key without its beginning.
            let from = read + headless_start(&text[read..at]);
            (from, from)
        } else {
            continue;
        };
        read = armour_end;
        let (spans, end) = body(text, from);
        if is_real(text, &spans) {
            found.push(Secret {
                title: "Private key",
                evidence: Evidence::Armour,
                start,
                spans,
            });
            read = read.max(end);
        }
    }
}

fn is_label(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte == b' '
}

/// Where the lines of body start that lead up to the last line of `text`.
fn headless_start(text: &[u8]) -> usize {
    let mut start = text.len();
    let mut at = text.len();
    // The armour's own line, the last line of the body and a checksum may be short.
    for (count, line) in text.rsplit(|&byte| byte == b'\n').enumerate() {
        at -= line.len();
        if line
            .split(|&byte| !is_base64(byte))
            .any(|run| run.len() >= FULL_LINE)
        {
            start = at;
        } else if count >= 3 || start < text.len() {
            break;
        }
        at = at.saturating_sub(1);
    }
    start
}

/// The base64 from `at` on, and where it ends, with its closing armour if it has any.
fn body(text: &[u8], mut at: usize) -> (Vec<Range<usize>>, usize) {
    let mut spans = Vec::new();
    // Short runs may be the code around the key. We keep the last of each line, if more of the key follows.
    let mut short_lines = Vec::new();
    let mut short = None;
    let mut last = at;
    while at < text.len() && at - last <= WIDEST_GAP {
        let rest = &text[at..];
        if rest.starts_with(DASHES) {
            let dashes = run_len(rest, |byte| byte == b'-');
            if rest[dashes..].starts_with(b"END") {
                spans.extend(short_lines.into_iter().chain(short));
                at += dashes + run_len(&rest[dashes..], is_label);
            }
            break;
        }
        // A leading plus may be a diff's, so it stays.
        let len = if rest[0] == b'+' { 0 } else { base64_len(rest) };
        if len >= FULL_LINE {
            spans.append(&mut short_lines);
            spans.push(at..at + len);
            short = None;
            last = at + len;
        } else if len >= 2 && !spans.is_empty() && !rest[..len].iter().all(u8::is_ascii_digit) {
            short = Some(at..at + len);
        }
        at += match rest {
            [b'\n', ..] | [b'\\', b'n' | b'r' | b't', ..] => {
                short_lines.extend(short.take());
                if rest[0] == b'\n' { 1 } else { 2 }
            }
            _ => len.max(1),
        };
    }
    (spans, at)
}

fn base64_len(text: &[u8]) -> usize {
    // Some JSON writers escape the slash.
    let continues =
        |at: usize| is_base64(text[at]) || text[at] == b'=' || text[at..].starts_with(b"\\/");
    (0..text.len())
        .find(|&at| !continues(at))
        .unwrap_or(text.len())
}

fn is_real(text: &[u8], spans: &[Range<usize>]) -> bool {
    let elided = matches!(spans, [only] if text[only.end..].trim_ascii_start().starts_with(b"..."));
    let random: usize = spans
        .iter()
        .filter(|&span| is_random(&text[span.clone()]))
        .map(Range::len)
        .sum();
    random >= SMALLEST_BODY && !elided
}
