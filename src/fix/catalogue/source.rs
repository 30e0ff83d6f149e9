//! A file in any encoding as a stream of UTF-8, which knows its line and has limits.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::model::text::decode_lossy;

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
}

impl<'a> Source<'a> {
    pub fn new(mut input: impl Read + 'a) -> io::Result<Self> {
        let mut head = Vec::new();
        input.by_ref().take(64).read_to_end(&mut head)?;
        // UTF-16 and UTF-32 cannot be cut at a line feed's byte, so they are decoded at once.
        let input: Box<dyn BufRead> = if head.contains(&0) {
            if input.take(LARGEST_PIECE as u64).read_to_end(&mut head)? == LARGEST_PIECE {
                return Err(io::Error::other("it is over 64 MB, and not UTF-8"));
            }
            let text = decode_lossy(&head);
            if text.contains('\0') {
                return Err(io::Error::other("it is not text"));
            }
            Box::new(Cursor::new(text))
        } else {
            Box::new(BufReader::new(Cursor::new(head).chain(input)))
        };
        Ok(Self { input, chunk: Vec::new(), at: 0, line: 1, piece: 0, total: 0 })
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
        self.input.by_ref().take(CHUNK).read_until(b'\n', &mut raw)?;
        if raw.is_empty() {
            return Ok(());
        }
        // A full chunk may end inside a character.
        for _ in 0..3 {
            let Some(&byte @ 0x80..=0xbf) = self.input.fill_buf()?.first().filter(|_| !raw.ends_with(b"\n")) else {
                break;
            };
            raw.push(byte);
            self.input.consume(1);
        }
        self.line += usize::from(self.chunk.ends_with(b"\n"));
        (self.piece, self.total) = (self.piece + raw.len(), self.total + raw.len());
        if self.piece > LARGEST_PIECE {
            return Err(io::Error::other("one line or element is over 64 MB"));
        }
        if self.total > LARGEST_FILE {
            return Err(io::Error::other("the file is over 1 GB"));
        }
        (self.chunk, self.at) = (decode_lossy(&raw).into_bytes(), 0);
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
