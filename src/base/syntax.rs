//! Just enough lexing to tell code from comments and strings.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::RepoPath;

/// What each byte inside a string becomes.
pub const FILLER: char = '~';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// C, C++ and Objective-C.
    C,
    CSharp,
    Go,
    /// Java, Kotlin, Scala and Groovy. Swift is lexed alike.
    Java,
    /// TypeScript too.
    JavaScript,
    Lua,
    Php,
    Python,
    Ruby,
    Rust,
    Shell,
}

impl Syntax {
    /// For the languages that the built-in checks read.
    pub fn of(path: &RepoPath) -> Option<Self> {
        Some(match path.name().rsplit_once('.')?.1 {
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

    /// What starts a comment that ends with its line.
    pub fn line_comment(self) -> &'static str {
        match self {
            Self::Python | Self::Ruby | Self::Shell => "#",
            Self::Lua => "--",
            _ => "//",
        }
    }

    /// Where the words of one line are, outside its strings and comments.
    pub fn words(self, line: &str) -> Vec<Range<usize>> {
        let mut words = Vec::new();
        // The middle of a block comment.
        if line.trim_start().starts_with("* ") {
            return words;
        }
        let line = line.as_bytes();
        let mut at = 0;
        while at < line.len() {
            let rest = &line[at..];
            if let Some(len) = self.comment(rest, line[..at].last()) {
                at += len;
            } else if rest[0] == b'`' {
                // A template holds code, and one line cannot tell whether it opens or closes here.
                at += 1;
            } else if let Some((open, inside, close)) = self.string(rest) {
                at += open + inside + close;
            } else {
                let len = rest.iter().take_while(|&&byte| is_word(byte)).count();
                if len > 0 {
                    words.push(at..at + len);
                }
                at += len.max(1);
            }
        }
        words
    }

    /// `text` with comments turned into spaces and the insides of strings into [`FILLER`]. Lines keep their lengths.
    pub fn code_only(self, text: &str) -> String {
        let text = text.as_bytes();
        let mut code = String::with_capacity(text.len());
        while let Some(&byte) = text.get(code.len()) {
            let at = code.len();
            let rest = &text[at..];
            if let Some(len) = self.comment(rest, text[..at].last()) {
                code.extend(
                    rest[..len]
                        .iter()
                        .map(|&byte| if byte == b'\n' { '\n' } else { ' ' }),
                );
            } else if let Some((open, inside, close)) = self.string(rest) {
                code.extend(rest[..open].iter().map(|&byte| ascii(byte)));
                code.extend(
                    rest[open..open + inside]
                        .iter()
                        .map(|&byte| if byte == b'\n' { '\n' } else { FILLER }),
                );
                code.extend(
                    rest[open + inside..]
                        .iter()
                        .take(close)
                        .map(|&byte| ascii(byte)),
                );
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
        let mark = self.line_comment();
        match rest {
            [b'#', ..] if mark == "#" && before.is_none_or(u8::is_ascii_whitespace) => {
                Some(line_len(rest))
            }
            [b'/', b'/', ..] if mark == "//" => Some(line_len(rest)),
            [b'-', b'-', ..] if mark == "--" => Some(line_len(rest)),
            [b'/', b'*', inside @ ..] if mark == "//" => {
                Some(memmem::find(inside, b"*/").map_or(rest.len(), |at| at + 4))
            }
            _ => None,
        }
    }

    /// The lengths of the opening, the inside and the closing of the string that `rest` starts with.
    fn string(self, rest: &[u8]) -> Option<(usize, usize, usize)> {
        let quoted = |len: usize, escapes: bool, one_line: bool| {
            Some((
                len,
                inside_len(&rest[len..], &rest[..len], escapes, one_line),
                len,
            ))
        };
        match (self, rest) {
            (Self::Rust, [b'r', b'#' | b'"', ..]) => raw_string(rest),
            // Any other apostrophe starts a lifetime.
            (Self::Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => quoted(1, true, true),
            (Self::Rust, [b'\'', ..]) => None,
            (Self::Shell | Self::Ruby, [b'<', b'<', ..]) => here_document(rest),
            (Self::Shell, [b'\'', ..]) | (Self::Go, [b'`', ..]) => quoted(1, false, false),
            (Self::Rust | Self::Shell, [b'"', ..]) | (Self::JavaScript, [b'`', ..]) => {
                quoted(1, true, false)
            }
            (Self::Python, [b'\'', b'\'', b'\'', ..]) | (_, [b'"', b'"', b'"', ..]) => {
                quoted(3, true, false)
            }
            // Ending with the line limits the harm of a quote that opens no string.
            (_, [b'"' | b'\'', ..]) => quoted(1, true, true),
            _ => None,
        }
    }
}

/// Whether a name may hold this byte.
pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn ascii(byte: u8) -> char {
    if byte.is_ascii() {
        char::from(byte)
    } else {
        ' '
    }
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
    Some((
        hashes + 2,
        memmem::find(inside, &close).unwrap_or(inside.len()),
        close.len(),
    ))
}

fn here_document(rest: &[u8]) -> Option<(usize, usize, usize)> {
    let start = 2 + rest[2..]
        .iter()
        .take_while(|byte| b"-~\\'\"".contains(byte))
        .count();
    let len = rest[start..]
        .iter()
        .take_while(|&&byte| byte.is_ascii_uppercase() || byte == b'_')
        .count();
    if len == 0 {
        return None;
    }
    let word = &rest[start..start + len];
    let open = line_len(rest);
    let lines = rest[open..].split_inclusive(|&byte| byte == b'\n');
    Some((
        open,
        lines
            .take_while(|line| line.trim_ascii() != word)
            .map(<[u8]>::len)
            .sum(),
        0,
    ))
}

#[cfg(test)]
mod tests {
    use super::Syntax::*;

    #[test]
    fn comments_and_strings_are_blanked() {
        for (syntax, text, code) in [
            (
                Rust,
                "f::<'a>('\"', r#\"a\"\nb\"#) // c",
                "f::<'a>('~', r#\"~~\n~\"#)     ",
            ),
            (
                JavaScript,
                "/* a\n*/ f(`é\n`, 'b\\'')",
                "    \n   f(`~~\n`, '~~~')",
            ),
            (Python, "'''a\n'b''' # c", "'''~\n~~'''    "),
            (
                Shell,
                "cat <<-\\EOF\nit's\nEOF\necho $#",
                "cat <<-\\EOF\n~~~~\nEOF\necho $#",
            ),
            (C, "don't\nf()", "don'~\nf()"),
        ] {
            assert_eq!(syntax.code_only(text), code);
        }
    }
}
