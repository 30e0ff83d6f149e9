//! Which of an agent CLI's files in the worktree are the user's own.

use std::path::{Path, PathBuf};

use crate::backend::{Owner, Project, ProjectFile};
use crate::base::path::leads_through;
use crate::base::{Result, TreeId, os};
use crate::git::Repo;

pub struct Worktrees<'a> {
    /// Where the user works.
    pub repo: &'a Repo,
    /// What the agent is shown, and the repository that has it. Before a commit it holds untracked files too.
    pub reviewed: Option<(&'a Repo, TreeId)>,
}

impl Worktrees<'_> {
    fn owner(&self, worktree: &Repo, name: &str) -> Result<Owner> {
        if worktree.workdir().is_some() && worktree.tracks(name)? {
            return Ok(Owner::Repository);
        }
        let reviewed = self
            .reviewed
            .map_or(Ok(Vec::new()), |(repo, tree)| repo.files(tree))?;
        let is_reviewed = reviewed
            .iter()
            .any(|(path, _)| leads_through(name, path.as_bytes()));
        Ok(if is_reviewed {
            Owner::Change
        } else {
            Owner::User
        })
    }
}

impl Project for Worktrees<'_> {
    fn roots(&self) -> Vec<PathBuf> {
        let mut worktrees = vec![self.repo.canonical_root(), self.repo.top().to_owned()];
        worktrees.dedup();
        worktrees
    }

    fn files(&self, name: &str) -> Vec<ProjectFile> {
        let mut files = Vec::new();
        for worktree in self.roots() {
            let path = worktree.join(name);
            if path.is_file() {
                let owner = Repo::open(&worktree)
                    .and_then(|repo| self.owner(&repo, name))
                    .unwrap_or(Owner::Repository);
                files.push(ProjectFile {
                    folder: worktree,
                    path,
                    owner,
                });
            }
        }
        files
    }

    fn file_above(&self, name: &str) -> Option<ProjectFile> {
        // A repository of dotfiles at home is the user's own.
        let home = std::env::home_dir();
        let is_a_repository =
            |folder: &Path| Some(folder) != home.as_deref() && folder.join(".git").exists();
        let mut outside = self
            .repo
            .top()
            .ancestors()
            .filter(|folder| !folder.ancestors().any(is_a_repository));
        let folder = outside
            .find(|folder| folder.join(name).is_file() && os::is_owned(&folder.join(name)))?;
        Some(ProjectFile {
            folder: folder.to_owned(),
            path: folder.join(name),
            owner: Owner::User,
        })
    }
}
