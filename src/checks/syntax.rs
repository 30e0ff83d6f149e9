//! Just enough lexing to tell code from comments and strings.

use memchr::{memchr, memmem};

use super::path;

/// What each byte inside a string becomes.
pub const FILLER: char = '~';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C, C++ and Objective-C.
    C,
    CSharp,
    Go,
    /// Java, Kotlin, Scala and Groovy.
    Java,
    /// TypeScript too.
    JavaScript,
    Php,
    Python,
    Ruby,
    Rust,
    Shell,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path::extension(path).as_str() {
            "c" | "h" | "cc" | "cpp" | "cxx" | "hpp" | "m" | "mm" => Self::C,
            "cs" => Self::CSharp,
            "go" => Self::Go,
            "java" | "kt" | "scala" | "groovy" => Self::Java,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "php" => Self::Php,
            "py" => Self::Python,
            "rb" => Self::Ruby,
            "rs" => Self::Rust,
            "sh" | "bash" | "bats" => Self::Shell,
            _ => return None,
        })
    }

    /// `text` with comments turned into spaces and the insides of strings into [`FILLER`]. Lines keep their lengths.
    pub fn code_only(self, text: &str) -> String {
        let text = text.as_bytes();
        let mut code = String::with_capacity(text.len());
        while let Some(&byte) = text.get(code.len()) {
            let at = code.len();
            let rest = &text[at..];
            if let Some(len) = self.comment(rest, text[..at].last()) {
                code.extend(rest[..len].iter().map(|&byte| if byte == b'\n' { '\n' } else { ' ' }));
            } else if let Some((open, inside, close)) = self.string(rest) {
                code.extend(rest[..open].iter().map(|&byte| ascii(byte)));
                code.extend(rest[open..open + inside].iter().map(|&byte| if byte == b'\n' { '\n' } else { FILLER }));
                code.extend(rest[open + inside..].iter().take(close).map(|&byte| ascii(byte)));
            } else {
                // An escaped quote, as in a shell word or a pattern, opens nothing.
                let len = if byte == b'\\' { 2 } else { 1 };
                code.extend(rest.iter().take(len).map(|&byte| ascii(byte)));
            }
        }
        code
    }

    /// The length of the comment that `rest` starts with.
    fn comment(self, rest: &[u8], before: Option<&u8>) -> Option<usize> {
        let hashes = matches!(self, Self::Python | Self::Ruby | Self::Shell);
        match rest {
            [b'#', ..] if hashes && before.is_none_or(u8::is_ascii_whitespace) => Some(line_len(rest)),
            [b'/', b'/', ..] if !hashes => Some(line_len(rest)),
            [b'/', b'*', inside @ ..] if !hashes => Some(memmem::find(inside, b"*/").map_or(rest.len(), |at| at + 4)),
            _ => None,
        }
    }

    /// The lengths of the opening, the inside and the closing of the string that `rest` starts with.
    fn string(self, rest: &[u8]) -> Option<(usize, usize, usize)> {
        let quoted = |len: usize, escapes: bool, one_line: bool| {
            Some((len, inside_len(&rest[len..], &rest[..len], escapes, one_line), len))
        };
        match (self, rest) {
            (Self::Rust, [b'r', b'#' | b'"', ..]) => raw_string(rest),
            // Any other apostrophe starts a lifetime.
            (Self::Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => quoted(1, true, true),
            (Self::Rust, [b'\'', ..]) => None,
            (Self::Shell | Self::Ruby, [b'<', b'<', ..]) => here_document(rest),
            (Self::Shell, [b'\'', ..]) | (Self::Go, [b'`', ..]) => quoted(1, false, false),
            (Self::Rust | Self::Shell, [b'"', ..]) | (Self::JavaScript, [b'`', ..]) => quoted(1, true, false),
            (Self::Python, [b'\'', b'\'', b'\'', ..]) | (_, [b'"', b'"', b'"', ..]) => quoted(3, true, false),
            // Ending with the line limits the harm of a quote that opens no string.
            (_, [b'"' | b'\'', ..]) => quoted(1, true, true),
            _ => None,
        }
    }
}

fn ascii(byte: u8) -> char {
    if byte.is_ascii() { char::from(byte) } else { ' ' }
}

fn line_len(text: &[u8]) -> usize {
    memchr(b'\n', text).unwrap_or(text.len())
}

fn inside_len(text: &[u8], close: &[u8], escapes: bool, one_line: bool) -> usize {
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        if text[at..].starts_with(close) || (one_line && byte == b'\n') {
            return at;
        }
        at += if escapes && byte == b'\\' { 2 } else { 1 };
    }
    text.len()
}

fn raw_string(rest: &[u8]) -> Option<(usize, usize, usize)> {
    let hashes = rest[1..].iter().take_while(|&&byte| byte == b'#').count();
    let inside = rest[1 + hashes..].strip_prefix(b"\"")?;
    let close = [b"\"", &rest[1..1 + hashes]].concat();
    Some((hashes + 2, memmem::find(inside, &close).unwrap_or(inside.len()), close.len()))
}

fn here_document(rest: &[u8]) -> Option<(usize, usize, usize)> {
    let start = 2 + rest[2..].iter().take_while(|byte| b"-~\\'\"".contains(byte)).count();
    let len = rest[start..].iter().take_while(|&&byte| byte.is_ascii_uppercase() || byte == b'_').count();
    if len == 0 {
        return None;
    }
    let (word, open) = (&rest[start..start + len], line_len(rest));
    let lines = rest[open..].split_inclusive(|&byte| byte == b'\n');
    Some((open, lines.take_while(|line| line.trim_ascii() != word).map(<[u8]>::len).sum(), 0))
}

#[cfg(test)]
mod tests {
    use super::Language::*;

    #[test]
    fn comments_and_strings_are_blanked() {
        for (language, text, code) in [
            (Rust, "f::<'a>('\"', r#\"a\"\nb\"#) // c", "f::<'a>('~', r#\"~~\n~\"#)     "),
            (JavaScript, "/* a\n*/ f(`é\n`, 'b\\'')", "    \n   f(`~~\n`, '~~~')"),
            (Python, "'''a\n'b''' # c", "'''~\n~~'''    "),
            (Shell, "cat <<-\\EOF\nit's\nEOF\necho $#", "cat <<-\\EOF\n~~~~\nEOF\necho $#"),
            (C, "don't\nf()", "don'~\nf()"),
        ] {
            assert_eq!(language.code_only(text), code);
        }
    }
}
