//! What a setup has not seen, and what to try once it or the tests have failed.

use super::Sandbox;
use super::inputs::manifests;
use super::not_run::ON_THE_CHANGE;
use crate::base::{RepoPath, Result, TreeId, some_of};
use crate::rules::cause::Cause;

impl Sandbox {
    /// The manifests that `tree` has otherwise than the setup saw them, and than `before` has them.
    pub fn unseen_manifests(&self, before: Option<TreeId>, tree: TreeId) -> Result<Vec<RepoPath>> {
        let Some(commit) = self.commits.setup.filter(|_| self.test.has_a_setup()) else {
            return Ok(Vec::new());
        };
        let setups = self.test.setups();
        let mut unseen = manifests(&self.repo, tree, &setups)?;
        // Most edits of a Makefile add no package.
        unseen.retain(|path, _| {
            path.name() != "makefile" || setups.iter().any(|step| step.line.contains("make"))
        });
        for known in before.into_iter().chain([self.repo.commit(commit)?.tree]) {
            let known = manifests(&self.repo, known, &setups)?;
            unseen.retain(|path, id| known.get(path) != Some(id));
        }
        Ok(unseen.into_keys().collect())
    }

    /// Whether the change from `before` to `tree` may add a dependency that the setup has not installed.
    pub fn is_outgrown(&self, before: Option<TreeId>, tree: TreeId) -> Result<bool> {
        Ok(!self.unseen_manifests(before, tree)?.is_empty())
    }

    /// What to say where the change edits its dependencies, and the setup has not seen that.
    pub fn unseen_dependencies(&self) -> Result<Option<String>> {
        let edited = self.unseen_manifests(None, self.repo.commit(self.commits.head)?.tree)?;
        Ok((!edited.is_empty() && self.commits.setup == self.commits.published).then(|| {
            let edited = some_of(edited, 3);
            let or_answer = match self.settings.setup_on {
                None => ", or run `git redteam test --save` at a terminal, which asks",
                Some(_) => "",
            };
            format!(
                "this change edits {edited}, and the setup ran on the published commit. To install what it adds, \
                {ON_THE_CHANGE}{or_answer}"
            )
        }))
    }

    /// The cure for a setup or tests that failed with these words, if one is known.
    pub fn cure(&self, said: &str) -> Result<Option<String>> {
        if let Some(cure) = self.setup_cure.get() {
            return Ok(Some((*cure).to_owned()));
        }
        let cause = Cause::of(said).filter(|_| self.is_ready());
        let unseen = match cause {
            None | Some(Cause::Package | Cause::Program | Cause::Network) => {
                self.unseen_dependencies()?
            }
            Some(_) => None,
        };
        Ok(unseen.or(cause.map(|cause| cause.cure().to_owned())))
    }

    /// The same, or else what to try, with the way to the log.
    pub fn advice(&self, said: &str) -> Result<String> {
        let usual = "write the right commands under [test], and try them with `git redteam test`";
        let cure = self.cure(said)?.unwrap_or_else(|| usual.to_owned());
        Ok(if self.log.exists() {
            format!("{cure}. The whole log is {}", self.log.display())
        } else {
            cure
        })
    }
}
