//! Adding and removing a linked worktree, and finding what only it holds.

use std::ffi::OsStr;
use std::path::Path;

use super::{Repo, finish};
use crate::base::{CommitId, Result};

/// What git keeps in a worktree's git directory during each operation. The first three make commits in a row.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase or `git am`"),
    ("sequencer", "cherry-pick or revert"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisection"),
];

/// How many of the trunk's commits are tried as the one that squashed a story.
const SQUASH_CANDIDATES: usize = 30;

impl Repo {
    /// With a `start`, the branch is made there. It tracks nothing, or a plain push would aim at the trunk.
    pub fn add_worktree(&self, path: &Path, branch: &str, start: Option<CommitId>) -> Result<()> {
        let add = self.git_command(["worktree", "add", "--quiet"]);
        let path = path.as_os_str();
        let command = match start {
            Some(start) => add
                .args(["--no-track", "-b", branch, "--"])
                .arg(path)
                .arg(start.to_string()),
            None => add.arg("--").args([path, OsStr::new(branch)]),
        };
        finish(command, "worktree add").map(drop)
    }

    /// Never by force: git looks once more for changes, a lock and submodules.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        finish(
            self.git_command(["worktree", "remove", "--"]).arg(path),
            "worktree remove",
        )
        .map(drop)
    }

    pub fn operation_in_progress(&self) -> Option<&'static str> {
        OPERATIONS
            .iter()
            .find(|(file, _)| self.git_dir.join(file).exists())
            .map(|(_, name)| *name)
    }

    pub fn is_bisecting(&self) -> bool {
        self.git_dir.join("BISECT_LOG").exists()
    }

    /// An operation during which HEAD is not where the branch's work ends.
    pub fn detour(&self) -> Option<&'static str> {
        self.operation_in_progress()
            .filter(|_| self.is_bisecting() || self.is_replaying_commits())
    }

    pub fn is_replaying_commits(&self) -> bool {
        OPERATIONS
            .iter()
            .take(3)
            .any(|(file, _)| self.git_dir.join(file).exists())
    }

    /// A folder that is ignored as a whole stands for its files, and ends in a slash.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let status = self.git([
            "status",
            "--porcelain",
            "-z",
            "--ignored=matching",
            "--untracked-files=normal",
        ])?;
        Ok(status
            .split('\0')
            .filter_map(|line| line.strip_prefix("!! "))
            .map(str::to_owned)
            .collect())
    }

    /// Files on disk whose changes `git status` was told not to look for.
    pub fn unwatched(&self) -> Result<Vec<String>> {
        let listed = self.git(["ls-files", "-v", "-z"])?;
        let marked = listed
            .split('\0')
            .filter(|line| line.starts_with(['h', 's', 'S']))
            .filter_map(|line| line.get(2..));
        Ok(marked
            .filter(|path| self.top().join(path).is_file())
            .map(str::to_owned)
            .collect())
    }

    /// The refs that go with this worktree.
    pub fn own_refs(&self) -> Result<Vec<String>> {
        Ok(self
            .git(["for-each-ref", "--format=%(refname)", "refs/worktree/"])?
            .lines()
            .map(str::to_owned)
            .collect())
    }

    /// Whether the trunk has, or once had, all that `head` changes: merging it there changes nothing.
    pub fn was_squashed_into(&self, head: CommitId, trunk: CommitId) -> Result<bool> {
        let Some(&base) = self.merge_bases(head, trunk)?.first() else {
            return Ok(false);
        };
        let changed = self.changed(self.commit(base)?.tree, self.commit(head)?.tree)?;
        if base == trunk {
            return Ok(changed.is_empty());
        }
        let first = changed
            .first()
            .map(|delta| String::from_utf8_lossy(delta.path.as_bytes()))
            .unwrap_or_default();
        let path = format!(":(top,literal){first}");
        let touching = self.git([
            "rev-list",
            "--reverse",
            "--full-history",
            &format!("{head}..{trunk}"),
            "--",
            &path,
        ])?;
        if touching.is_empty() && !changed.is_empty() {
            return Ok(false);
        }
        let tip = trunk.to_string();
        let head = head.to_string();
        for candidate in [tip.as_str()]
            .into_iter()
            .chain(touching.lines().take(SQUASH_CANDIDATES))
        {
            let tree = self.commit(self.resolve(candidate)?)?.tree.to_string();
            if self
                .git(["merge-tree", "--write-tree", candidate, &head])
                .is_ok_and(|merged| merged == tree)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
