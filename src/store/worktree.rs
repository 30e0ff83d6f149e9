//! What one worktree remembers: its story and its cycle.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;
use crate::base::{Context, CycleName, Result};

#[derive(Debug, Serialize, Deserialize)]
pub struct WorktreeState {
    v: u32,
    pub story: Option<String>,
    pub cycle: Option<CycleName>,
}

impl WorktreeState {
    fn path(git_dir: &Path) -> PathBuf {
        git_dir.join("redteam/worktree.json")
    }

    pub fn load(git_dir: &Path) -> Result<Self> {
        let path = Self::path(git_dir);
        let Some(bytes) = files::read(&path)? else {
            return Ok(Self {
                v: 1,
                story: None,
                cycle: None,
            });
        };
        serde_json::from_slice(&bytes)
            .cannot(format_args!("read {}", path.display()))
            .map_err(|error| error.hint("delete it: it holds only this worktree's story and cycle"))
    }

    pub fn save(&self, git_dir: &Path) -> Result<()> {
        files::replace(
            &Self::path(git_dir),
            &serde_json::to_vec(self).cannot("write the worktree's state")?,
        )
    }
}
