//! The tags that a remote had when it was last asked. Git keeps no tracking refs for tags, and the hook cannot ask.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::files;
use crate::base::{CommitId, Context, EventId, Result};
use crate::git::Repo;

/// Each full name, with what it peels to.
pub type Tags = BTreeMap<String, CommitId>;

/// By address, since a remote's name may come to mean another repository.
fn file(repo: &Repo, address: &str) -> PathBuf {
    let name = format!("{:.32}.json", EventId::of(address.as_bytes()));
    repo.state_dir().join("remote-tags").join(name)
}

/// `None` if it was never asked.
pub fn load(repo: &Repo, address: &str) -> Option<Tags> {
    files::read_json(&file(repo, address))
}

pub fn save(repo: &Repo, address: &str, tags: &Tags) -> Result<()> {
    let json = serde_json::to_vec(tags).cannot("note the remote's tags")?;
    files::replace(&file(repo, address), &json)
}
