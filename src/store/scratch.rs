//! Scratch commits: those that we write to review uncommitted work and documents.
//!
//! The user never chose to keep what they hold, so a file names each, and git prunes it in time. Only documents with
//! open findings also have a ref.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::files;
use super::leftovers::KEPT;
use crate::base::{CommitId, Digest, Result};
use crate::git::Repo;

const DOCUMENTS: &str = "refs/redteam/documents/";
/// Where earlier versions pinned uncommitted work.
const UNCOMMITTED: &str = "refs/redteam/uncommitted/";

fn named_in(repo: &Repo, file: &Path) -> Option<CommitId> {
    CommitId::parse(&fs::read_to_string(file).ok()?).filter(|id| repo.has(id.as_bytes()))
}

fn uncommitted_file(worktree: &Repo) -> PathBuf {
    worktree.git_dir().join("redteam/uncommitted")
}

/// The uncommitted work that was last put up for review in a worktree.
pub fn uncommitted(worktree: &Repo) -> Option<CommitId> {
    named_in(worktree, &uncommitted_file(worktree))
}

pub fn set_uncommitted(worktree: &Repo, commit: CommitId) -> Result<()> {
    files::replace(&uncommitted_file(worktree), commit.to_string().as_bytes())
}

/// The versions of a document, or of the specs. Each is a child of the one before.
#[derive(Clone)]
pub struct Series {
    pub reference: String,
}

impl Series {
    pub fn of(key: &[u8]) -> Self {
        Self {
            reference: format!("{DOCUMENTS}{:.16}", Digest::of(&[key])),
        }
    }

    /// Those of every document that was reviewed in this clone.
    pub fn all(repo: &Repo) -> Result<Vec<Self>> {
        let pinned = repo.references(DOCUMENTS)?.into_iter();
        let mut references = BTreeSet::from_iter(pinned.map(|(reference, _)| reference));
        if let Ok(files) = fs::read_dir(repo.state_dir().join("documents")) {
            let names = files.filter_map(|file| file.ok()?.file_name().into_string().ok());
            let names = names.filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit()));
            references.extend(names.map(|name| format!("{DOCUMENTS}{name}")));
        }
        Ok(Vec::from_iter(
            references.into_iter().map(|reference| Self { reference }),
        ))
    }

    fn file(&self, repo: &Repo) -> PathBuf {
        let name = self.reference.trim_start_matches(DOCUMENTS);
        repo.state_dir().join("documents").join(name)
    }

    pub fn last(&self, repo: &Repo) -> Result<Option<CommitId>> {
        let pinned = repo.commit_at(&self.reference)?;
        Ok(pinned.or_else(|| named_in(repo, &self.file(repo))))
    }

    /// Fails if another version was pinned since `last` was read.
    pub fn pin(&self, repo: &Repo, version: CommitId, last: Option<CommitId>) -> Result<()> {
        let pinned = repo.commit_at(&self.reference)?;
        if pinned == Some(version) {
            return Ok(());
        }
        match repo.update_ref(&self.reference, version, pinned.and(last)) {
            // Another review has just pinned the same.
            Err(_) if repo.commit_at(&self.reference)? == Some(version) => Ok(()),
            moved => moved,
        }
    }

    pub fn unpin(&self, repo: &Repo) -> Result<()> {
        let Some(last) = repo.commit_at(&self.reference)? else {
            return Ok(());
        };
        files::replace(&self.file(repo), last.to_string().as_bytes())?;
        repo.drop_ref(&self.reference)
    }
}

/// Lets go of what nobody has come back to.
pub fn unpin_abandoned(repo: &Repo) -> Result<()> {
    let oldest = (jiff::Timestamp::now() - KEPT).as_second();
    for (reference, id) in repo.references("refs/redteam/")? {
        let written = repo.own_commit_time(CommitId::from_bytes(id.as_bytes()));
        if reference.starts_with(UNCOMMITTED) {
            repo.drop_ref(&reference)?;
        } else if reference.starts_with(DOCUMENTS) && written.is_none_or(|at| at < oldest) {
            Series { reference }.unpin(repo)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_does_not_displace_one_that_was_pinned_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        gix::init(folder.path()).unwrap();
        let repo = Repo::open(folder.path()).unwrap();
        let tree = repo.tree_to_commit(false).unwrap();
        let [first, theirs, ours] = ["first", "theirs", "ours"]
            .map(|message| repo.write_own_commit(tree, &[], message).unwrap());
        let series = Series::of(b"plan.md");
        series.pin(&repo, first, None).unwrap();
        series.pin(&repo, theirs, Some(first)).unwrap();
        assert!(series.pin(&repo, ours, Some(first)).is_err());
        series.pin(&repo, theirs, None).unwrap();
        assert_eq!(series.last(&repo).unwrap(), Some(theirs));

        series.unpin(&repo).unwrap();
        series.pin(&repo, ours, Some(theirs)).unwrap();
        assert_eq!(series.last(&repo).unwrap(), Some(ours));
    }
}
