//! A `.git` for a copy of the tree: history and tags, and nothing else of this repository's.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Repo, finish};
use crate::base::{Command, CommitId, Context, ObjectId, RepoPath, Result, os};

impl Repo {
    /// Adds to the object folder `objects` what `tips` reach and `known` do not. An alternate would be quicker, but
    /// would lay open the records, the stashes and every other branch.
    pub fn copy_objects(
        &self,
        objects: &Path,
        tips: &[ObjectId],
        known: &[ObjectId],
    ) -> Result<()> {
        let wanted = tips.iter().map(|id| format!("{id}\n"));
        let unwanted = known
            .iter()
            .filter(|id| self.has(id.as_bytes()))
            .map(|id| format!("^{id}\n"));
        // Git makes the pack in its own object folder, and cannot move it to another file system.
        let command = self
            .git_with("pack-objects --quiet --revs --non-empty --window=0 --delta-base-offset --missing=allow-any")
            .arg(objects.join("pack/pack"))
            .env("GIT_OBJECT_DIRECTORY", objects)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(&self.common_dir.join("objects")));
        finish(
            command.stdin(wanted.chain(unwanted).collect::<String>()),
            "pack-objects",
        )
        .map(drop)
    }

    /// Every path that `commit` or an ancestor has.
    pub fn paths_ever_in(&self, commit: CommitId) -> Result<Vec<RepoPath>> {
        let log = "log -z --format= --name-only --no-renames --root -m --diff-filter=A --no-show-signature";
        let listed = finish(self.git_with(log).args([&commit.to_string(), "--"]), "log")?;
        Ok(listed
            .split_terminator('\0')
            .unique()
            .map(RepoPath::new)
            .collect())
    }

    /// The tags in the history of `commit`.
    pub fn tags_behind(&self, commit: CommitId) -> Result<Vec<(String, ObjectId)>> {
        let merged = format!("--merged={commit}");
        let listed = self.git([
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            &merged,
            "refs/tags/",
        ])?;
        let parse = |line: &str| {
            let (id, name) = line.split_once(' ')?;
            Some((name.to_owned(), ObjectId::parse(id)?))
        };
        Ok(listed.lines().filter_map(parse).collect())
    }

    /// Makes `folder` a checkout of `head` that reads `objects`. Whatever `.git` it had goes first.
    pub fn make_checkout(
        &self,
        folder: &Path,
        objects: &[PathBuf],
        head: CommitId,
        tags: &[(String, ObjectId)],
    ) -> Result<()> {
        let git_dir = folder.join(".git");
        let what = format_args!("write {}", git_dir.display());
        let config = match self.config("extensions.objectFormat") {
            Some(format) => format!(
                "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n"
            ),
            None => "[core]\nrepositoryformatversion = 0\n".to_owned(),
        };
        let mut files = vec![
            ("HEAD", format!("{head}\n").into_bytes()),
            ("config", config.into_bytes()),
            (
                "objects/info/alternates",
                objects
                    .iter()
                    .flat_map(|folder| [os::bytes_of(folder), b"\n"].concat())
                    .collect(),
            ),
            (
                "packed-refs",
                tags.iter()
                    .flat_map(|(name, id)| format!("{id} {name}\n").into_bytes())
                    .collect(),
            ),
        ];
        if self.is_shallow() {
            files.push((
                "shallow",
                fs::read(self.common_dir.join("shallow")).cannot("read the shallow commits")?,
            ));
        }
        os::remove_all(&git_dir).cannot(what)?;
        for name in ["objects/info", "refs", "hooks"] {
            fs::create_dir_all(git_dir.join(name)).cannot(what)?;
        }
        for (name, content) in files {
            fs::write(git_dir.join(name), content).cannot(what)?;
        }
        let git = Command::new("git", folder)
            .without_env(|name| name.starts_with("GIT_"))
            .env("GIT_DIR", &git_dir)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        finish(git.args(["read-tree", "HEAD"]), "read-tree").map(drop)
    }
}

/// A colon would otherwise part the path in two.
fn quoted(path: &Path) -> String {
    let escaped: String = os::bytes_of(path)
        .iter()
        .map(|byte| format!("\\{byte:03o}"))
        .collect();
    format!("\"{escaped}\"")
}
