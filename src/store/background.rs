//! Reviews in the background. Each has a marker that is locked for as long as it lives, and a log.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::paths_in;
use super::{files, markers};
use crate::base::{CommitId, Context, Result, os};

#[derive(Serialize, Deserialize)]
pub struct Run {
    #[serde(default)]
    pub v: u32,
    pub story: String,
    pub head: CommitId,
    /// The worktree and branch whose next commit makes it stale. `None` for a run that a person asked for.
    pub follows: Option<String>,
}

/// What the process of a new run is handed.
pub struct Claim {
    pub marker: PathBuf,
    pub lock: File,
    pub log: File,
}

pub struct Background {
    markers: PathBuf,
    logs: PathBuf,
}

impl Run {
    /// `None` once it has ended or been dropped.
    pub fn at(marker: &Path) -> Option<Self> {
        markers::read(marker)
    }
}

impl Background {
    pub fn of(state_dir: &Path) -> Self {
        Self { markers: state_dir.join("background"), logs: state_dir.join("logs") }
    }

    pub fn log(&self, head: CommitId) -> PathBuf {
        self.logs.join(format!("{head:.12}.log"))
    }

    pub fn running(&self) -> Vec<Run> {
        markers::running(&self.markers)
    }

    /// A run stops itself when its marker goes, so no process id is ever trusted.
    pub fn drop_following(&self, line: &str) -> Result<()> {
        for marker in paths_in(&self.markers) {
            if Run::at(&marker).is_some_and(|run| run.follows.as_deref() == Some(line)) {
                os::remove_all(&marker).cannot("drop a stale review")?;
            }
        }
        Ok(())
    }

    /// From here on `run` is listed, for as long as any process keeps the claim's lock open.
    pub fn claim(&self, run: &Run) -> Result<Claim> {
        let _turn = files::lock(&self.markers.with_extension("lock"))?;
        let log = self.log(run.head);
        files::make_dir(&self.logs)?;
        let log =
            File::options().append(true).create(true).open(&log).cannot(format_args!("write {}", log.display()))?;
        let (marker, lock) = markers::create(&self.markers, run)?;
        Ok(Claim { marker, lock, log })
    }
}
