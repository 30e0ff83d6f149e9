//! Work that is not committed yet, as the subject of a review. It is written to a commit of our own on top of HEAD,
//! and the gate carries that review to the real commit, which has the same tree.

use super::Subject;
use crate::base::{Error, Result};
use crate::gate::uncommitted;

const MESSAGE: &str = "Uncommitted work under review";

impl Subject {
    /// What is staged or, with `everything`, all that is in the worktree and not ignored.
    pub fn of_uncommitted(mut self, everything: bool) -> Result<Self> {
        let repo = self.gate.repo();
        let tree = repo.tree_to_commit(everything)?;
        if tree == self.tree()? {
            let what = if everything { "there is no uncommitted change" } else { "nothing is staged" };
            return Err(Error::usage(what).hint("`git redteam review` reviews what is committed"));
        }
        let parents = Vec::from_iter([self.head()].into_iter().chain(repo.try_resolve("MERGE_HEAD")?));
        let name = uncommitted::ref_of(repo);
        let last = repo.commit_at(&name)?;
        let head =
            match last.filter(|&last| repo.commit(last).is_ok_and(|own| own.tree == tree && own.parents == parents)) {
                Some(same) => same,
                None => {
                    let next = repo.write_own_commit(tree, &parents, MESSAGE)?;
                    repo.update_ref(&name, next, last)?;
                    next
                }
            };
        self.identity.head = head;
        self.address.head = Some(format!("{head:.12}"));
        self.name_the_ref();
        Ok(self)
    }

    pub fn is_uncommitted(&self) -> bool {
        self.gate.repo().message(self.head()).is_ok_and(|message| message.trim_ascii() == MESSAGE.as_bytes())
    }
}
