//! What is reviewed: a commit, uncommitted work or documents. The last two are written to a commit of our own.

use super::{Documents, Subject};
use crate::base::{CommitId, Error, Notify, Result};
use crate::store::scratch;

#[derive(Clone)]
pub enum Target {
    Commit,
    /// Its commit is on top of HEAD, and the gate carries that review to the real one, which has the same tree.
    Uncommitted,
    Documents(Box<Documents>),
}

impl Target {
    /// Only code can be run, tested, analysed or pushed.
    pub fn is_code(&self) -> bool {
        match self {
            Self::Commit | Self::Uncommitted => true,
            Self::Documents(_) => false,
        }
    }
}

impl Subject {
    /// What is staged or, with `everything`, all that is in the worktree and not ignored.
    pub fn of_uncommitted(mut self, everything: bool, notify: &dyn Notify) -> Result<Self> {
        let repo = self.gate.repo();
        if everything {
            for path in repo.unstaged_secrets()? {
                notify.warn(&format!(
                    "{path} is left out, since such a file holds secrets; stage it only if it is meant to be committed"
                ));
            }
        }
        let tree = repo.tree_to_commit(everything)?;
        if tree == self.tree()? {
            let what = if everything {
                "there is no uncommitted change to review"
            } else {
                "nothing is staged"
            };
            return Err(Error::usage(what).hint("`git redteam review` reviews what is committed"));
        }
        let parents = Vec::from_iter(
            [self.head()]
                .into_iter()
                .chain(repo.try_resolve("MERGE_HEAD")?),
        );
        let last = scratch::uncommitted(repo);
        let head = match last.filter(|&last| {
            repo.commit(last)
                .is_ok_and(|own| own.tree == tree && own.parents == parents)
        }) {
            Some(same) => same,
            None => {
                let next =
                    repo.write_own_commit(tree, &parents, "Uncommitted work under review")?;
                scratch::set_uncommitted(repo, next)?;
                next
            }
        };
        self.target = Target::Uncommitted;
        self.identity.head = head;
        self.address.head = Some(format!("{head:.12}"));
        self.name_the_ref();
        Ok(self)
    }

    /// Documents in which nothing is open need no longer be kept.
    pub fn release_documents(&self) -> Result<()> {
        match &self.target {
            Target::Documents(documents) if let Some(series) = &documents.series => {
                series.unpin(self.gate.repo())
            }
            _ => Ok(()),
        }
    }

    /// The commit that has the project's code.
    pub fn code(&self) -> CommitId {
        match &self.target {
            Target::Commit | Target::Uncommitted => self.head(),
            Target::Documents(documents) => documents.code,
        }
    }
}
