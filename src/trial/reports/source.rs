//! A file as a stream of UTF-8, which knows its line and has limits.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::base::{decode_lossy, decode_utf_8, is_utf_16, why_not_text};

const CHUNK: u64 = 64 << 10;
/// A line, a tag or a run of text is held in memory whole.
const LARGEST_PIECE: usize = 64 << 20;
const LARGEST_FILE: usize = 1 << 30;

pub struct Source<'a> {
    input: Box<dyn BufRead + 'a>,
    /// At most one line.
    chunk: Vec<u8>,
    at: usize,
    line: usize,
    piece: usize,
    total: usize,
    /// The last line that had bytes which are not UTF-8.
    invalid_line: Option<usize>,
}

impl<'a> Source<'a> {
    pub fn new(mut input: impl Read + 'a) -> io::Result<Self> {
        let mut head = Vec::new();
        // Further on, a NUL may be part of what a test printed.
        input.by_ref().take(64).read_to_end(&mut head)?;
        // UTF-16 cannot be cut at a line feed's byte, so it is decoded at once.
        if is_utf_16(&head)
            && input
                .by_ref()
                .take(LARGEST_PIECE as u64)
                .read_to_end(&mut head)?
                == LARGEST_PIECE
        {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "it is UTF-16, and over 64 MB",
            ));
        }
        if let Some(why) = why_not_text(&head) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, why));
        }
        if is_utf_16(&head) {
            head = decode_lossy(&head).into_bytes();
        }
        let input = Box::new(BufReader::new(Cursor::new(head).chain(input)));
        Ok(Self {
            input,
            chunk: Vec::new(),
            at: 0,
            line: 1,
            piece: 0,
            total: 0,
            invalid_line: None,
        })
    }

    /// Whether the current line has bytes that are not UTF-8.
    pub fn is_line_invalid(&self) -> bool {
        self.invalid_line == Some(self.line)
    }

    pub fn line(&self) -> usize {
        self.line
    }

    /// What was read so far is no longer held.
    pub fn next_piece(&mut self) {
        self.piece = 0;
    }

    /// Skips the white space before it.
    pub fn first_character(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.fill_buf()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.consume(1),
                first => return Ok(first),
            }
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let mut raw = Vec::new();
        self.input
            .by_ref()
            .take(CHUNK)
            .read_until(b'\n', &mut raw)?;
        if raw.is_empty() {
            return Ok(());
        }
        // A full chunk may end inside a character.
        for _ in 0..3 {
            let Some(&byte @ 0x80..=0xbf) = self
                .input
                .fill_buf()?
                .first()
                .filter(|_| !raw.ends_with(b"\n"))
            else {
                break;
            };
            raw.push(byte);
            self.input.consume(1);
        }
        self.line += usize::from(self.chunk.ends_with(b"\n"));
        self.piece += raw.len();
        self.total += raw.len();
        if self.piece > LARGEST_PIECE {
            return Err(io::Error::other("one line or element is over 64 MB"));
        }
        if self.total > LARGEST_FILE {
            return Err(io::Error::other("the file is over 1 GB"));
        }
        let text = decode_utf_8(&raw);
        if matches!(text, Cow::Owned(_)) {
            self.invalid_line = Some(self.line);
        }
        // A byte-order mark starts the file, and each of several that were joined.
        self.chunk = text
            .strip_prefix('\u{feff}')
            .unwrap_or(&text)
            .replace("\r\n", "\n")
            .into_bytes();
        self.at = 0;
        Ok(())
    }
}

impl Read for Source<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Source<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at == self.chunk.len() {
            self.refill()?;
        }
        Ok(&self.chunk[self.at..])
    }

    fn consume(&mut self, count: usize) {
        self.at += count;
    }
}
