//! The journal: every line that this clone has recorded, only ever added to. It restores notes that were erased.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Lines;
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
        let mut file = File::options().read(true).append(true).create(true).open(&self.0).cannot(what)?;
        // A crash may have left half a line, which must not swallow the next.
        let mut last = [b'\n'];
        if let Some(at) = self.len().checked_sub(1) {
            os::read_at(&file, &mut last, at).cannot(what)?;
        }
        let mut text = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        for line in lines {
            text.extend_from_slice(line);
            text.push(b'\n');
        }
        fault::point().and_then(|()| file.write_all(&text)).and_then(|()| file.sync_data()).cannot(what)
    }

    /// The commit that a line says it is for.
    pub fn addressee(line: &[u8]) -> Option<CommitId> {
        #[derive(Deserialize)]
        struct Addressed {
            commit: CommitId,
        }
        serde_json::from_slice(line).ok().map(|Addressed { commit }| commit)
    }

    /// The whole lines between two offsets, by the commit that each is for.
    pub fn read(&self, from: u64, to: u64) -> Result<Lines> {
        let mut lines = Lines::new();
        let what = format_args!("read {}", self.0.display());
        if from >= to {
            return Ok(lines);
        }
        let mut file = File::open(&self.0).cannot(what)?;
        file.seek(SeekFrom::Start(from)).cannot(what)?;
        for line in BufReader::new(file.take(to - from)).split(b'\n') {
            let line = line.cannot(what)?;
            if let Some(commit) = Self::addressee(&line) {
                lines.entry(commit).or_default().push(line.trim_ascii().to_vec());
            }
        }
        Ok(lines)
    }
}
