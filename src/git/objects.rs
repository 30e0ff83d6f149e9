//! Commits, trees and blobs.

use std::collections::{HashMap, HashSet};

use gix::objs::Kind;
use gix::objs::tree::{EntryKind, EntryMode};

use super::{Hash, Repo, finish};
use crate::base::{CommitId, Context, Error, ObjectId, RepoPath, Result, TreeId};
use crate::rules::{Commit, Entry, Mode, Unpublished};

/// What an object is, once tags are followed.
pub enum Peeled {
    Commit(CommitId),
    /// A tree or a blob.
    Other,
    Missing,
}

impl Peeled {
    pub fn commit(self) -> Option<CommitId> {
        if let Self::Commit(commit) = self {
            Some(commit)
        } else {
            None
        }
    }
}

const OWN_ADDRESS: &str = "git-redteam@localhost";

/// Who writes records. The user's identity may be unset, and is not needed.
pub(super) fn own_signature() -> gix::actor::Signature {
    let time = gix::date::Time::now_utc();
    gix::actor::Signature {
        name: "git-redteam".into(),
        email: OWN_ADDRESS.into(),
        time,
    }
}

/// `None` for a tree.
pub(super) fn entry_of(mode: EntryMode, id: impl AsRef<gix::oid>) -> Option<Entry> {
    let mode = match mode.kind() {
        EntryKind::Tree => return None,
        EntryKind::Blob => Mode::File,
        EntryKind::BlobExecutable => Mode::Executable,
        EntryKind::Link => Mode::Link,
        EntryKind::Commit => Mode::Submodule,
    };
    Some(Entry {
        mode,
        id: ObjectId::ours(id),
    })
}

impl Repo {
    /// Whether an id that came from outside is as long as this repository's.
    fn fits(&self, id: &[u8]) -> bool {
        id.len() == self.disk.object_hash().len_in_bytes()
    }

    pub fn peel(&self, id: ObjectId) -> Result<Peeled> {
        if !self.fits(id.as_bytes()) {
            return Ok(Peeled::Missing);
        }
        let Some(object) = self
            .scratch
            .try_find_object(id.gix())
            .cannot(format_args!("read object {id}"))?
        else {
            return Ok(Peeled::Missing);
        };
        let object = object
            .peel_tags_to_end()
            .cannot(format_args!("follow tag {id}"))?;
        Ok(if object.kind == Kind::Commit {
            Peeled::Commit(CommitId::ours(object.id))
        } else {
            Peeled::Other
        })
    }

    /// The commit that an object leads to.
    pub fn commit_of(&self, id: Option<ObjectId>) -> Result<Option<CommitId>> {
        id.map_or(Ok(None), |id| Ok(self.peel(id)?.commit()))
    }

    /// The commit that a ref leads to.
    pub fn commit_at(&self, name: &str) -> Result<Option<CommitId>> {
        self.commit_of(self.reference(name)?)
    }

    pub fn has(&self, id: &[u8]) -> bool {
        self.fits(id)
            && (id == self.empty_tree().as_bytes()
                || self.scratch.has_object(ObjectId::from_bytes(id).gix()))
    }

    pub fn is_shallow(&self) -> bool {
        self.disk.is_shallow().unwrap_or(false)
    }

    pub fn commit(&self, id: CommitId) -> Result<Commit> {
        let what = format_args!("read commit {id}");
        let commit = self.scratch.find_commit(id.gix()).cannot(what)?;
        Ok(Commit {
            tree: TreeId::ours(commit.tree_id().cannot(what)?),
            parents: commit.parent_ids().map(CommitId::ours).collect(),
        })
    }

    pub fn message(&self, id: CommitId) -> Result<Vec<u8>> {
        let what = format_args!("read commit {id}");
        Ok(self
            .scratch
            .find_commit(id.gix())
            .cannot(what)?
            .message_raw_sloppy()
            .to_vec())
    }

    pub fn empty_tree(&self) -> TreeId {
        TreeId::ours(gix::ObjectId::empty_tree(self.disk.object_hash()))
    }

    /// The commits that `tips` reach and `published` do not, in one walk.
    pub fn unpublished(&self, tips: &[CommitId], published: &[CommitId]) -> Result<Unpublished> {
        self.some_unpublished(tips, published, usize::MAX)
    }

    /// The same, but it stops after `most` commits.
    pub fn some_unpublished(
        &self,
        tips: &[CommitId],
        published: &[CommitId],
        most: usize,
    ) -> Result<Unpublished> {
        let walk = self
            .scratch
            .rev_walk(tips.iter().map(Hash::gix))
            .with_hidden(published.iter().map(Hash::gix));
        let shallow = self
            .disk
            .shallow_commits()
            .cannot("read the list of shallow commits")?;
        let mut commits = HashMap::new();
        for info in walk.all().cannot("walk the history")?.take(most) {
            let id = CommitId::ours(info.cannot("walk the history")?.id);
            let mut commit = self.commit(id)?;
            // Where a shallow clone ends, nothing is known of what came before: the commit is a root.
            if shallow.as_ref().is_some_and(|cut| cut.contains(&id.gix())) {
                commit.parents.clear();
            }
            commits.insert(id, commit);
        }
        Ok(Unpublished(commits))
    }

    pub fn merge_bases(&self, one: CommitId, other: CommitId) -> Result<Vec<CommitId>> {
        if !self.has(one.as_bytes()) || !self.has(other.as_bytes()) {
            return Ok(Vec::new());
        }
        let bases = self
            .scratch
            .merge_bases_many(one.gix(), &[other.gix()])
            .cannot("find a merge base")?;
        Ok(bases.into_iter().map(CommitId::ours).collect())
    }

    pub fn entry(&self, tree: TreeId, path: &RepoPath) -> Result<Option<Entry>> {
        // Not gix's `lookup_entry`, which fails where a folder on the way is a submodule or has not been fetched.
        let mut folder = tree;
        let mut names = path.components().peekable();
        while let Some(name) = names.next() {
            let listed = self.tree(folder)?;
            match listed.find_entry(name) {
                Some(found) if names.peek().is_none() => {
                    return Ok(entry_of(found.mode(), found.oid()));
                }
                Some(found) if found.mode().is_tree() => folder = TreeId::ours(found.oid()),
                _ => break,
            }
        }
        Ok(None)
    }

    pub(super) fn tree(&self, id: TreeId) -> Result<gix::Tree<'_>> {
        self.scratch.find_tree(id.gix()).or_else(|_| {
            self.fetch_missing([ObjectId::from_bytes(id.as_bytes())])?;
            self.scratch
                .find_tree(id.gix())
                .cannot(format_args!("read tree {id}"))
        })
    }

    /// A commit is its own.
    pub fn is_ancestor(&self, earlier: CommitId, later: CommitId) -> Result<bool> {
        Ok(self.merge_bases(earlier, later)?.contains(&earlier))
    }

    pub fn paths_in(&self, tree: TreeId) -> Result<Vec<RepoPath>> {
        Ok(self
            .files(tree)?
            .into_iter()
            .map(|(path, _)| path)
            .collect())
    }

    /// Every file of a tree.
    pub fn files(&self, tree: TreeId) -> Result<Vec<(RepoPath, Entry)>> {
        let mut last = self
            .listed
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        let (known, files) = &mut *last;
        // The next tree is nearly always the last one, or close to it.
        for delta in self.changed(*known, tree)? {
            match delta.new {
                Some(entry) => files.insert(delta.path, entry),
                None => files.remove(&delta.path),
            };
        }
        *known = tree;
        Ok(files
            .iter()
            .map(|(path, entry)| (path.clone(), *entry))
            .collect())
    }

    pub fn blob(&self, id: ObjectId) -> Result<Vec<u8>> {
        // Not through the object cache: a blob is read once, and would push the trees out.
        if let Ok(blob) = self.disk.find_blob(id.gix()) {
            // A copy, since gix's buffer is twice the size and can serve the next blob.
            return Ok(blob.data.clone());
        }
        self.fetch_missing([id])?;
        Ok(self
            .scratch
            .find_blob(id.gix())
            .cannot(format_args!("read blob {id}"))?
            .detach()
            .data)
    }

    /// `None` for a blob of more than `most` bytes, which is not read.
    pub fn blob_within(&self, id: ObjectId, most: u64) -> Result<Option<Vec<u8>>> {
        (self.blob_size(id)? <= most)
            .then(|| self.blob(id))
            .transpose()
    }

    pub fn blob_size(&self, id: ObjectId) -> Result<u64> {
        self.fetch_missing([id])?;
        Ok(self
            .scratch
            .find_header(id.gix())
            .cannot(format_args!("read blob {id}"))?
            .size())
    }

    /// The content of the file at `path`, if there is one.
    pub fn file(&self, tree: TreeId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let entry = self
            .entry(tree, path)?
            .filter(|entry| entry.mode != Mode::Submodule);
        entry.map(|entry| self.blob(entry.id)).transpose()
    }

    fn find_promisor(&self) -> Option<String> {
        let is_promisor = |name: &String| {
            self.disk
                .config_snapshot()
                .boolean(format!("remote.{name}.promisor").as_str())
                == Some(true)
        };
        self.config("extensions.partialClone")
            .or_else(|| self.remotes().into_iter().find(is_promisor))
    }

    /// In a partial clone, has git fetch those of `ids` that are not here, in one batch. gix would just fail on them.
    pub fn fetch_missing(&self, ids: impl IntoIterator<Item = ObjectId>) -> Result<()> {
        let Some(remote) = self.promisor.get_or_init(|| self.find_promisor()) else {
            return Ok(());
        };
        let missing: String = ids
            .into_iter()
            .filter(|id| !self.has(id.as_bytes()))
            .map(|id| format!("{id}\n"))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let options = "-c fetch.negotiationAlgorithm=noop fetch --quiet --no-tags --no-write-fetch-head \
                       --no-auto-gc --recurse-submodules=no --filter=blob:none --stdin --";
        let fetch = self.git_with(options).arg(remote).stdin(missing);
        finish(fetch, "fetch").map(drop).map_err(|error| {
            Error::io(format!(
                "this partial clone lacks files that are needed, and {error}"
            ))
            .hint(format!("try again when {remote} can be reached"))
        })
    }

    /// The second at which we wrote a commit. `None` for one of the user's, or one that is not here.
    pub fn own_commit_time(&self, id: CommitId) -> Option<i64> {
        let commit = self.scratch.find_commit(id.gix()).ok()?;
        let author = commit.author().ok()?;
        (author.email == OWN_ADDRESS).then(|| author.seconds())
    }

    pub fn is_own_commit(&self, id: CommitId) -> bool {
        self.own_commit_time(id).is_some()
    }

    /// The trees of the latest commits on all branches.
    pub fn recent_trees(&self) -> Result<HashSet<TreeId>> {
        let listed = self.git([
            "rev-list",
            "--format=%T",
            "--max-count=5000",
            "--branches",
            "--remotes",
        ])?;
        Ok(listed.lines().filter_map(TreeId::parse).collect())
    }

    /// A commit of our own: for notes, for pins, and for what is reviewed before it is committed.
    pub fn write_own_commit(
        &self,
        tree: TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        if tree == self.empty_tree() {
            self.disk
                .write_object(gix::objs::Tree::empty())
                .cannot("write a tree")?;
        }
        let commit = gix::objs::Commit {
            tree: tree.gix(),
            parents: parents.iter().map(Hash::gix).collect(),
            author: own_signature(),
            committer: own_signature(),
            encoding: None,
            message: format!("{message}\n").into(),
            extra_headers: Vec::new(),
        };
        Ok(CommitId::ours(
            self.disk.write_object(commit).cannot("write a commit")?,
        ))
    }
}
