//! What we wrote in a snapshot, with proof that each file has not been touched since.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::base::{ObjectId, RepoPath, os};
use crate::rules::{Entry, Mode};

/// Another release may mask other secrets, so it starts afresh.
const HEADER: &str = concat!("v1 ", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Copy)]
pub struct Written {
    pub entry: Entry,
    pub stamp: [u64; 4],
}

#[derive(Default)]
pub struct Manifest(pub HashMap<RepoPath, Written>);

impl Manifest {
    /// One that is out of date does no harm: no file that was written since has a stamp that is in it.
    pub fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap_or_default();
        let parse = |line: &str| {
            let mut fields = line.splitn(7, ' ');
            let mut number = || fields.next()?.parse().ok();
            let stamp = [number()?, number()?, number()?, number()?];
            let mode = if fields.next()? == "x" {
                Mode::Executable
            } else {
                Mode::File
            };
            let entry = Entry {
                mode,
                id: ObjectId::parse(fields.next()?)?,
            };
            Some((
                RepoPath::from(fields.next()?.to_owned()),
                Written { entry, stamp },
            ))
        };
        Self(
            text.strip_prefix(HEADER)
                .unwrap_or_default()
                .lines()
                .filter_map(parse)
                .collect(),
        )
    }

    /// Returns only when the file system's clock has passed every stamp: a write within the same tick would not show.
    /// Where it does not pass soon, there is no manifest, and the next snapshot is written whole.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let latest = self.0.values().map(|written| written.stamp[0]).max();
        let started = Instant::now();
        loop {
            fs::write(path, HEADER)?;
            if Some(os::stamp(&fs::metadata(path)?)[0]) > latest {
                break;
            }
            if started.elapsed() > Duration::from_millis(50) {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(1));
        }
        let line = |(
            path,
            Written {
                entry,
                stamp: [a, b, c, d],
            },
        ): (&RepoPath, &Written)| {
            format!(
                "\n{a} {b} {c} {d} {} {} {path}",
                if entry.mode == Mode::Executable {
                    "x"
                } else {
                    "-"
                },
                entry.id
            )
        };
        // Appended, since overwriting a file makes ext4 flush it.
        fs::File::options()
            .append(true)
            .open(path)?
            .write_all(self.0.iter().map(line).collect::<String>().as_bytes())
    }
}
