//! What an agent said in an attempt that gave no valid report. It may name a defect, so whoever is asked next sees it.

use std::path::PathBuf;

use crate::base::markdown::as_data;
use crate::base::{Digest, Result, decode_lossy, visible};
use crate::git::Repo;
use crate::store::files;

const HEADING: &str = "\n## An earlier attempt\n\nIt ended with no valid report, and said this. That clears nothing. \
    If it names a defect, check that too, and report it if it is real.\n\n";
/// The heading, and the markers around the data.
const FRAME: usize = HEADING.len() + 120;
const MOST: usize = 12_000;

/// The section of a brief, in at most `room` bytes.
pub fn section(said: &str, room: usize) -> String {
    let said = visible(said.trim());
    let half = room.min(MOST).saturating_sub(FRAME) / 2;
    if said.is_empty() || half == 0 {
        return String::new();
    }
    let kept = if said.len() <= 2 * half {
        said.to_string()
    } else {
        let start = &said[..said.floor_char_boundary(half)];
        format!(
            "{start}\n[…]\n{}",
            &said[said.ceil_char_boundary(said.len() - half)..]
        )
    };
    format!("{HEADING}{}", as_data(&kept))
}

/// Keeps a reviewer's words from a command that failed until the next review of the same thing.
pub struct Kept(PathBuf);

impl Kept {
    pub fn of(repo: &Repo, topic: &str) -> Self {
        let topic = Digest::of(&[topic.as_bytes()]);
        Self(
            repo.state_dir()
                .join(format!("reports/unfinished-{topic:.16}")),
        )
    }

    pub fn read(&self) -> Result<String> {
        Ok(decode_lossy(&files::read(&self.0)?.unwrap_or_default()))
    }

    pub fn add(&self, said: &str) -> Result<()> {
        let known = self.read()?;
        if known.contains(said.trim()) {
            return Ok(());
        }
        files::replace(&self.0, format!("{known}{said}\n").as_bytes())
    }

    pub fn clear(&self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
