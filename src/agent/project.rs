//! Which of an agent CLI's files in the worktree are the user's own.

use crate::backend::{Project, ProjectFile};
use crate::base::path::leads_through;
use crate::base::{Result, TreeId};
use crate::git::Repo;

pub struct Worktrees<'a> {
    /// Where the user works.
    pub repo: &'a Repo,
    /// What the agent is shown, and the repository that has it. Before a commit it holds untracked files too.
    pub reviewed: Option<(&'a Repo, TreeId)>,
}

impl Worktrees<'_> {
    fn is_tracked(&self, worktree: &Repo, name: &str) -> Result<bool> {
        let reviewed = self.reviewed.map_or(Ok(Vec::new()), |(repo, tree)| repo.files(tree))?;
        let is_reviewed = reviewed.iter().any(|(path, _)| leads_through(name, path.as_bytes()));
        Ok(is_reviewed || (worktree.workdir().is_some() && worktree.tracks(name)?))
    }
}

impl Project for Worktrees<'_> {
    fn files(&self, name: &str) -> Vec<ProjectFile> {
        let mut worktrees = vec![self.repo.canonical_root(), self.repo.top().to_owned()];
        worktrees.dedup();
        let mut files = Vec::new();
        for worktree in worktrees {
            let path = worktree.join(name);
            if path.is_file() {
                let is_tracked = Repo::open(&worktree).and_then(|repo| self.is_tracked(&repo, name)).unwrap_or(true);
                files.push(ProjectFile { worktree, path, is_tracked });
            }
        }
        files
    }
}
