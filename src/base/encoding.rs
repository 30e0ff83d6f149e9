//! Bytes as text. A byte-order mark is followed, all else is UTF-8, and what is not valid is spelled `\xNN`.

use std::borrow::Cow;
use std::fmt::Write as _;

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::{Error, Result};

/// As in git, a NUL within this many bytes makes a file binary.
pub const HEAD: usize = 8000;

pub const SAVE_AS_UTF_8: &str = "save it as UTF-8 text, then try again";

/// `None` for what is binary.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    (!is_binary(bytes)).then(|| follow_mark(bytes))
}

/// For a program's output and the like, which is read whatever it holds.
pub fn decode_lossy(bytes: &[u8]) -> String {
    follow_mark(bytes).replace("\r\n", "\n")
}

/// A file that a person gave us to read. The error says why it is not text.
pub fn decode_input(name: &str, bytes: &[u8]) -> Result<String> {
    match why_not_text(bytes) {
        Some(why) => Err(Error::usage(format!("cannot read {name}: {why}")).hint(SAVE_AS_UTF_8)),
        None => Ok(decode_lossy(bytes)),
    }
}

/// The same, for input in which `\xNN` would be misread, such as JSON.
pub fn decode_exactly(name: &str, bytes: &[u8]) -> Result<String> {
    let text = decode_input(name, bytes)?;
    require_valid(name, bytes).map(|()| text)
}

pub fn require_valid(name: &str, bytes: &[u8]) -> Result<()> {
    match std::str::from_utf8(bytes) {
        Err(error) if !is_utf_16(bytes) => {
            let at = error.valid_up_to();
            let line = memchr::memchr_iter(b'\n', &bytes[..at]).count() + 1;
            Err(Error::usage(format!(
                "{name}:{line}: the byte \\x{:02x} is not UTF-8",
                bytes[at]
            ))
            .hint(SAVE_AS_UTF_8))
        }
        _ => Ok(()),
    }
}

pub fn why_not_text(bytes: &[u8]) -> Option<&'static str> {
    if is_utf_32(bytes) {
        Some("it is UTF-32, which is not supported")
    } else if is_binary(bytes) {
        Some("it has NUL bytes, so it is binary, or UTF-16 with no byte-order mark")
    } else {
        None
    }
}

/// Only the first [`HEAD`] bytes count.
pub fn is_binary(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(HEAD)];
    if is_utf_16(head) {
        head.chunks_exact(2).any(|unit| unit == [0, 0])
    } else {
        head.contains(&0)
    }
}

pub fn is_utf_16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}

pub fn is_utf_32(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\xff\xfe\0\0") || bytes.starts_with(b"\0\0\xfe\xff")
}

/// What a shell reads, and where the ASCII of any wide encoding can be searched.
pub fn without_nuls(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().filter(|&byte| byte != 0).collect()
}

/// For a piece of a stream, in which a byte-order mark means nothing.
pub fn decode_utf_8(bytes: &[u8]) -> Cow<'_, str> {
    decode_as(UTF_8, bytes)
}

fn follow_mark(bytes: &[u8]) -> Cow<'_, str> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    decode_as(encoding, &bytes[mark..])
}

fn decode_as<'a>(encoding: &'static Encoding, bytes: &'a [u8]) -> Cow<'a, str> {
    if let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        return text;
    }
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(bytes.len());
    let mut piece = " ".repeat(1024);
    let mut done = 0;
    loop {
        let (result, read, written) =
            decoder.decode_to_str_without_replacement(&bytes[done..], &mut piece, true);
        text.push_str(&piece[..written]);
        done += read;
        match result {
            DecoderResult::InputEmpty => return Cow::Owned(text),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(length, read_after) => {
                let end = done - usize::from(read_after);
                for byte in &bytes[end - usize::from(length)..end] {
                    let _ = write!(text, "\\x{byte:02x}");
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;

    use super::*;
    use crate::base::testing::for_all;

    fn utf_16(text: &str) -> [Vec<u8>; 2] {
        let marked = format!("\u{feff}{text}");
        [u16::to_le_bytes, u16::to_be_bytes]
            .map(|order| marked.encode_utf16().flat_map(order).collect())
    }

    #[test]
    fn a_byte_order_mark_is_followed() {
        for text in [
            "x = 'é'\r\n",
            "晚上好\n以上是账户余额不足的提示。\n你好",
            "😀",
        ] {
            for bytes in utf_16(text) {
                assert_eq!(decode(&bytes).as_deref(), Some(text));
            }
        }
        assert_eq!(
            decode(b"\xef\xbb\xbfx = '\xc3\xa9'\n").as_deref(),
            Some("x = 'é'\n")
        );
    }

    #[test]
    fn invalid_bytes_are_spelled_out() {
        assert_eq!(
            decode(b"caf\xe9 \xc3\xa9 \xd5\xcb\xe2\x82").as_deref(),
            Some(r"caf\xe9 é \xd5\xcb\xe2\x82")
        );
        assert_eq!(
            decode(b"\xff\xfea\0\x01\xd8b\0c").as_deref(),
            Some(r"a\x01\xd8b\x63")
        );
        let long = "é".repeat(3000);
        assert_eq!(
            decode_lossy(&[long.as_bytes(), b"\xff"].concat()),
            long + r"\xff"
        );
    }

    #[test]
    fn any_bytes_decode() {
        let start = select(vec![&b"\xff\xfe"[..], b"\xfe\xff", b"a"]);
        let rest = vec(select(&b"a\n\0\xd8\xdc\xe2\x82\xf0"[..]), 0..9);
        for_all(10_000, (start, rest), |(start, rest)| {
            let bytes = [start, &rest].concat();
            assert!(!decode_lossy(&bytes).contains('\u{fffd}'));
            assert_eq!(decode(&bytes).is_none(), why_not_text(&bytes).is_some());
        });
    }

    #[test]
    fn nothing_is_guessed_at() {
        let widest: Vec<u8> = "\u{feff}x = 1\n"
            .chars()
            .flat_map(|c| u32::from(c).to_le_bytes())
            .collect();
        assert!(
            decode_input("f", &widest)
                .unwrap_err()
                .message
                .contains("UTF-32")
        );
        for bytes in utf_16("x = 1\n") {
            assert!(
                decode_input("f", &bytes[2..])
                    .unwrap_err()
                    .message
                    .contains("no byte-order mark")
            );
        }
        assert_eq!(decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), None);
    }
}
