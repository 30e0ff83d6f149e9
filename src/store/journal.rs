//! The journal: every line that this clone has recorded, only ever added to. It restores notes that were erased.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::LARGEST_RECORD;
use super::Lines;
use super::files;
use crate::base::{CommitId, Context, Result, fault, os};

pub struct Journal(PathBuf);

impl Journal {
    pub fn in_dir(dir: &Path) -> Self {
        Self(dir.join("journal.jsonl"))
    }

    pub fn len(&self) -> u64 {
        fs::metadata(&self.0).map_or(0, |metadata| metadata.len())
    }

    /// The caller holds the store's lock.
    pub fn append(&self, lines: &[&[u8]]) -> Result<()> {
        let what = format_args!("write {}", self.0.display());
        let mut file = files::append_to(&self.0)?;
        // A crash may have left half a line, which must not swallow the next.
        let mut last = [b'\n'];
        if let Some(at) = self.len().checked_sub(1) {
            os::read_at(&file, &mut last, at).cannot(what)?;
        }
        let mut text = if last == [b'\n'] {
            Vec::new()
        } else {
            vec![b'\n']
        };
        for line in lines {
            text.extend_from_slice(line);
            text.push(b'\n');
        }
        fault::point()
            .and_then(|()| file.write_all(&text))
            .and_then(|()| file.sync_data())
            .cannot(what)
    }

    /// The commit that a line says it is for.
    pub fn addressee(line: &[u8]) -> Option<CommitId> {
        #[derive(Deserialize)]
        struct Addressed {
            commit: CommitId,
        }
        serde_json::from_slice(line)
            .ok()
            .map(|Addressed { commit }| commit)
    }

    /// Hands `take` the whole lines between two offsets, some thousands at a time, by the commit that each is for.
    pub fn each_batch(
        &self,
        from: u64,
        to: u64,
        mut take: impl FnMut(Lines) -> Result<()>,
    ) -> Result<()> {
        const COMMITS: usize = 4096;
        let what = format_args!("read {}", self.0.display());
        if from >= to {
            return Ok(());
        }
        let mut file = File::open(&self.0).cannot(what)?;
        file.seek(SeekFrom::Start(from)).cannot(what)?;
        let mut lines = Lines::new();
        for line in BufReader::new(file.take(to - from)).split(b'\n') {
            let line = line.cannot(what)?;
            if line.len() <= LARGEST_RECORD
                && let Some(commit) = Self::addressee(&line)
            {
                lines
                    .entry(commit)
                    .or_default()
                    .push(line.trim_ascii().to_vec());
            }
            if lines.len() == COMMITS {
                take(std::mem::take(&mut lines))?;
            }
        }
        take(lines)
    }
}
