//! Adding and removing a linked worktree, and finding what only it holds.

use std::path::Path;

use super::{Repo, finish};
use crate::base::{CommitId, Context, Error, Result, os};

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

/// Where git-crypt keeps its keys. It looks in a worktree's own git directory, and only the main one has them.
const CRYPT_KEYS: &str = "git-crypt";

impl Repo {
    /// It tracks nothing, or a plain push would aim at the trunk.
    pub fn add_branch(&self, branch: &str, start: CommitId) -> Result<()> {
        self.git(["branch", "--no-track", "--", branch, &start.to_string()])
            .map(drop)
    }

    /// Makes the local branch of one that `remote` has, as `git switch` would.
    pub fn add_tracking_branch(&self, branch: &str, remote: &str) -> Result<()> {
        let theirs = format!("refs/remotes/{remote}/{branch}");
        self.git(["branch", "--track", "--", branch, &theirs])
            .map(drop)
    }

    /// Takes back a branch that was made at `start`, unless it has moved or is checked out.
    pub fn take_back_branch(&self, branch: &str, start: CommitId) -> Result<()> {
        if self.commit_at(&format!("refs/heads/{branch}"))? == Some(start) {
            self.git(["branch", "--quiet", "-D", "--", branch])?;
        }
        Ok(())
    }

    /// `path` is an empty folder, or none. After an error there is no worktree. A post-checkout hook that fails leaves
    /// a whole one, so its complaint is returned instead.
    pub fn add_worktree(&self, path: &Path, branch: &str) -> Result<Option<Error>> {
        let add = |options| {
            let command = self.git_with(options).arg(path).arg(branch);
            finish(command, "worktree add")
        };
        let keys = self.common_dir.join(CRYPT_KEYS);
        if !keys.is_dir() {
            let is_there =
                || Self::open(path).is_ok_and(|own| own.branch().as_deref() == Some(branch));
            return match add("worktree add --quiet --") {
                // Git itself removes a worktree that it could not fill.
                Err(error) if !is_there() => Err(error),
                added => Ok(added.err()),
            };
        }
        add("worktree add --quiet --no-checkout --")?;
        let filled = Self::open(path).and_then(|worktree| {
            os::symlink(&keys, &worktree.git_dir.join(CRYPT_KEYS))
                .cannot("share the keys of git-crypt")?;
            worktree.git([
                "read-tree",
                "--reset",
                "-u",
                "--no-recurse-submodules",
                "HEAD",
            ])?;
            Ok(worktree)
        });
        match filled {
            // With nothing left to do, it only runs the hook.
            Ok(worktree) => Ok(worktree.git(["checkout", "--quiet"]).err()),
            Err(error) => {
                // It holds nothing but a part of the commit.
                let remove = self.git_with("worktree remove --force --").arg(path);
                finish(remove, "worktree remove")?;
                Err(error)
            }
        }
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
