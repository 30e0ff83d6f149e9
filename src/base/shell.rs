//! Splitting a shell script into its simple commands. Nothing is run or expanded, and any text is accepted.
//!
//! Each byte is read a bounded number of times for each level of nesting, and the levels are bounded too.
//! That is why this is not brush-parser, whose 0.4 hangs on `cat <<'' ` and panics on `echo 99999999999>x`:
//! when the guard fails, the command runs.

use std::mem::take;

const MOST_DEPTH: usize = 32;

/// Stands in a word for the output of a command, which is not known.
const UNKNOWN: u8 = b'?';

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    /// Without quotes or redirections.
    pub words: Vec<String>,
    /// Its here-documents and here-strings.
    pub input: Vec<String>,
}

/// Every command, those in substitutions included. `None` if the script nests too deeply to be read.
pub fn parse(script: &str) -> Option<Vec<SimpleCommand>> {
    let mut found = Vec::new();
    Parser::new(script.as_bytes(), &mut found).list(0, false)?;
    found.retain(|command| !command.words.is_empty());
    Some(found)
}

struct Parser<'a> {
    rest: &'a [u8],
    found: &'a mut Vec<SimpleCommand>,
}

/// A here-document whose body starts on the next line.
struct HereDocument {
    command: usize,
    end: Vec<u8>,
    strips_tabs: bool,
    expands: bool,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl<'a> Parser<'a> {
    fn new(rest: &'a [u8], found: &'a mut Vec<SimpleCommand>) -> Self {
        Self { rest, found }
    }

    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, start: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(start.as_bytes()) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.iter().take_while(|&&byte| wanted(byte)).count());
        self.rest = rest;
        taken
    }

    /// The index of the command being read, which starts an empty one if need be.
    fn current(&mut self, command: &mut Option<usize>) -> usize {
        *command.get_or_insert_with(|| {
            self.found.push(SimpleCommand::default());
            self.found.len() - 1
        })
    }

    /// Commands up to the end, or up to the `)` that closes an `enclosed` list.
    fn list(&mut self, depth: usize, enclosed: bool) -> Option<()> {
        if depth > MOST_DEPTH {
            return None;
        }
        let mut command = None;
        let mut documents = Vec::new();
        let mut open = 0_usize;
        // Within `((`, `<<` is a shift. This is how many parentheses were open outside it.
        let mut arithmetic = if enclosed && self.rest.starts_with(b"(") {
            Some(0)
        } else {
            None
        };
        loop {
            match self.rest {
                [] => return Some(()),
                [b' ' | b'\t', rest @ ..] | [b'\\', b'\n', rest @ ..] => self.rest = rest,
                [b'#', ..] => _ = self.take_while(|byte| byte != b'\n'),
                [b'<' | b'>', b'(', rest @ ..] => {
                    self.rest = rest;
                    self.list(depth + 1, true)?;
                }
                [b'<', b'<', rest @ ..] if arithmetic.is_some() => self.rest = rest,
                [b'<' | b'>', ..] | [b'&', b'>', ..] => {
                    let command = self.current(&mut command);
                    documents.extend(self.redirection(command, depth)?);
                }
                [
                    separator @ (b'\n' | b';' | b'&' | b'|' | b'(' | b')'),
                    rest @ ..,
                ] => {
                    self.rest = rest;
                    command = None;
                    match separator {
                        b'\n' => {
                            for document in take(&mut documents) {
                                self.body(&document, depth)?;
                            }
                        }
                        b'(' => {
                            if arithmetic.is_none() && rest.starts_with(b"(") {
                                arithmetic = Some(open);
                            }
                            open += 1;
                        }
                        b')' if open == 0 && enclosed => return Some(()),
                        b')' => {
                            open = open.saturating_sub(1);
                            arithmetic = arithmetic.filter(|&outside| outside < open);
                        }
                        _ => {}
                    }
                }
                _ => {
                    let word = self.word(depth)?;
                    let is_descriptor = word.iter().all(u8::is_ascii_digit)
                        && matches!(self.rest, [b'<' | b'>', ..]);
                    if !is_descriptor {
                        let command = self.current(&mut command);
                        self.found.get_mut(command)?.words.push(text(&word));
                    }
                }
            }
        }
    }

    fn redirection(&mut self, command: usize, depth: usize) -> Option<Option<HereDocument>> {
        let operators = [
            "<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", ">|", "<>", "<", ">",
        ];
        let operator = operators.into_iter().find(|operator| self.eat(operator))?;
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
        let before = self.rest.len();
        let target = self.word(depth)?;
        if operator == "<<<" {
            self.found.get_mut(command)?.input.push(text(&target));
        }
        // A word is shorter than its spelling only if some of it was quoted.
        let expands = target.len() == before - self.rest.len();
        let strips_tabs = operator == "<<-";
        Some(matches!(operator, "<<" | "<<-").then_some(HereDocument {
            command,
            end: target,
            strips_tabs,
            expands,
        }))
    }

    fn body(&mut self, document: &HereDocument, depth: usize) -> Option<()> {
        let mut body = Vec::new();
        while !self.rest.is_empty() {
            self.take_while(|byte| document.strips_tabs && byte == b'\t');
            let line = self.take_while(|byte| byte != b'\n');
            self.next();
            if line == document.end {
                break;
            }
            body.extend(line.iter().chain(b"\n"));
        }
        if document.expands {
            let written = take(&mut body);
            Parser::new(&written, self.found).expanding(None, &mut body, depth)?;
        }
        self.found
            .get_mut(document.command)?
            .input
            .push(text(&body));
        Some(())
    }

    fn word(&mut self, depth: usize) -> Option<Vec<u8>> {
        let mut word = Vec::new();
        while let Some(&byte) = self
            .rest
            .first()
            .filter(|byte| !b" \t\n;&|()<>".contains(byte))
        {
            self.next();
            match byte {
                b'\\' => word.extend(self.next().filter(|&byte| byte != b'\n')),
                b'\'' => {
                    word.extend(self.take_while(|byte| byte != b'\''));
                    self.next();
                }
                b'"' => self.expanding(Some(b'"'), &mut word, depth)?,
                b'$' if self.eat("\"") => self.expanding(Some(b'"'), &mut word, depth)?,
                b'$' if self.eat("'") => word.extend(self.escaped(b'\'', |byte| match byte {
                    b'n' => Some(b'\n'),
                    b't' => Some(b'\t'),
                    b'\\' | b'\'' | b'"' => Some(byte),
                    _ => None,
                })),
                _ => word.push(self.substituted(byte, depth)?),
            }
        }
        Some(word)
    }

    /// The inside of double quotes, or of a here-document: only substitutions are live.
    fn expanding(&mut self, end: Option<u8>, word: &mut Vec<u8>, depth: usize) -> Option<()> {
        while let Some(byte) = self.next().filter(|&byte| Some(byte) != end) {
            match (byte, self.rest.first()) {
                (b'\\', Some(&after)) if b"$`\\\n".contains(&after) || Some(after) == end => {
                    word.extend(self.next().filter(|&byte| byte != b'\n'));
                }
                _ => word.push(self.substituted(byte, depth)?),
            }
        }
        Some(())
    }

    /// Reads the substitution that `byte` opens, if it opens one.
    fn substituted(&mut self, byte: u8, depth: usize) -> Option<u8> {
        match byte {
            b'$' if self.eat("(") => self.list(depth + 1, true)?,
            b'`' => {
                let script = self.escaped(b'`', |byte| b"$`\\".contains(&byte).then_some(byte));
                Parser::new(&script, self.found).list(depth + 1, false)?;
            }
            _ => return Some(byte),
        }
        Some(UNKNOWN)
    }

    /// Up to `end`. A backslash stays where `meaning` has none for the byte after it.
    fn escaped(&mut self, end: u8, meaning: impl Fn(u8) -> Option<u8>) -> Vec<u8> {
        let mut bytes = Vec::new();
        while let Some(byte) = self.next().filter(|&byte| byte != end) {
            let meant = self
                .rest
                .first()
                .filter(|_| byte == b'\\')
                .and_then(|&after| meaning(after));
            if meant.is_some() {
                self.next();
            }
            bytes.push(meant.unwrap_or(byte));
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::testing::{for_all, text_of};

    #[test]
    fn words_lose_their_quotes_and_redirections() {
        let found = parse("a 'b c'\"d\\\"\" 2>&1 >out e\\ f <<-X # g\n\th\n\tX\n").unwrap();
        assert_eq!(
            found,
            [SimpleCommand {
                words: ["a", "b cd\"", "e f"].map(Into::into).into(),
                input: vec!["h\n".into()]
            }]
        );
    }

    #[test]
    fn any_text_is_read_and_nesting_is_bounded() {
        let pieces = "$( ( ) ` ' \" \\ << <<- < > & | ; # $ a 1 é \n \t"
            .split(' ')
            .chain([" "]);
        for_all(10_000, text_of(pieces, 30), |script| {
            assert!(parse(&script).is_some())
        });
        assert_eq!(parse(&"\"$(".repeat(100_000)), None);
    }
}
