//! Which of an agent CLI's files in the worktree are the user's own.

use crate::backend::{Project, ProjectFile};
use crate::git::Repo;

impl Project for Repo {
    fn files(&self, name: &str) -> Vec<ProjectFile> {
        let mut worktrees = vec![self.canonical_root(), self.top().to_owned()];
        worktrees.dedup();
        let mut files = Vec::new();
        for worktree in worktrees {
            let path = worktree.join(name);
            if path.is_file() {
                let is_tracked = match Repo::open(&worktree) {
                    Ok(repo) if repo.workdir().is_none() => false,
                    opened => opened.and_then(|repo| repo.tracks(name)).unwrap_or(true),
                };
                files.push(ProjectFile { worktree, path, is_tracked });
            }
        }
        files
    }
}
