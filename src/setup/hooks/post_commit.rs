//! The opt-in hook that starts a review after each commit.

use std::path::PathBuf;

use super::POST_COMMIT;
use crate::base::{Context, Result, os};
use crate::git::Repo;
use crate::store::files;

/// A hooks folder may serve many clones, and only one that asked should pay for reviews.
fn consent(repo: &Repo) -> PathBuf {
    repo.state_dir().join("post-commit")
}

pub fn is_wanted(repo: &Repo) -> bool {
    consent(repo).exists()
}

pub fn install(repo: &Repo) -> Result<PathBuf> {
    let installed = POST_COMMIT.install(&repo.hooks_dir()?)?;
    files::replace(&consent(repo), b"")?;
    Ok(installed.path)
}

pub fn uninstall(repo: &Repo) -> Result<()> {
    if is_wanted(repo) {
        POST_COMMIT.uninstall(&repo.hooks_dir()?)?;
    }
    os::remove_all(&consent(repo)).cannot("turn off the review after each commit")
}
