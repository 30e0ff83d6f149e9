//! The tickets of briefs that were handed out to a caller. Each is good once, for one commit and range.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files;
use crate::base::RepoPath;
use crate::base::TreeId;
use crate::base::{CommitId, Context, Digest, Result};

/// All that it takes to run a review again as it was first asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub worktree: PathBuf,
    pub head: CommitId,
    pub story: String,
    pub remote: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    pub since: Vec<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub documents: Option<StoredDocuments>,
    /// `head` holds work that is not committed.
    #[serde(default)]
    pub uncommitted: bool,
    /// The rest, which is the review's to read.
    pub options: serde_json::Value,
}

/// The version of the documents that a brief was written for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredDocuments {
    pub commit: CommitId,
    pub name: String,
    pub paths: BTreeSet<RepoPath>,
    pub again: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    v: u32,
    pub ticket: String,
    /// A hash of the brief.
    pub brief: Digest,
    pub snapshot: PathBuf,
    pub request: Request,
    /// For a role that may run commands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_on: Option<Trees>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trees {
    /// What the snapshot was made from.
    pub tree: TreeId,
    /// The code before the change.
    pub before: TreeId,
    /// Where the story starts.
    #[serde(default)]
    pub base: Option<TreeId>,
}

impl Ticket {
    pub fn new(ticket: String, brief: Digest, snapshot: PathBuf, request: Request) -> Self {
        Self {
            v: 1,
            ticket,
            brief,
            snapshot,
            request,
            runs_on: None,
        }
    }

    fn path(state_dir: &Path, brief: Digest) -> PathBuf {
        state_dir.join(format!("tickets/{brief}.json"))
    }

    fn read(path: &Path) -> Option<Self> {
        files::read_json(path).filter(|ticket: &Self| ticket.v == 1)
    }

    pub fn for_brief(state_dir: &Path, brief: Digest) -> Option<Self> {
        Self::read(&Self::path(state_dir, brief))
    }

    pub fn all(state_dir: &Path) -> Vec<Self> {
        files::paths_in(&state_dir.join("tickets"))
            .filter_map(|path| Self::read(&path))
            .collect()
    }

    pub fn find(state_dir: &Path, ticket: &str) -> Option<Self> {
        Self::all(state_dir)
            .into_iter()
            .find(|stored| stored.ticket == ticket)
    }

    pub fn save(&self, state_dir: &Path) -> Result<()> {
        files::replace(
            &Self::path(state_dir, self.brief),
            &serde_json::to_vec(self).cannot("write a ticket")?,
        )
    }

    pub fn spend(&self, state_dir: &Path) -> Result<()> {
        fs::remove_file(Self::path(state_dir, self.brief)).cannot("spend the ticket")
    }
}
