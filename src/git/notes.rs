//! Notes, as they stand at one commit of a notes ref.

use std::collections::BTreeMap;

use gix::note::plumbing::State;

use super::{Hash, Repo};
use crate::base::{CommitId, Context, ObjectId, Result, TreeId};
use crate::rules::Delta;

pub struct Notes {
    pub tip: Option<CommitId>,
    state: State,
}

pub enum Folder {
    /// With the digits that the ids in it start with.
    Tree(String, TreeId),
    Listed(Vec<(CommitId, ObjectId)>),
}

impl Folder {
    /// Each commit, with the blob of its note.
    pub fn notes(&self, repo: &Repo) -> Result<Vec<(CommitId, ObjectId)>> {
        let (start, tree) = match self {
            Self::Tree(start, tree) => (start, *tree),
            Self::Listed(notes) => return Ok(notes.clone()),
        };
        let note = |delta: Delta| {
            Some((
                CommitId::parse(&format!("{start}{}", delta.path).replace('/', ""))?,
                delta.new?.id,
            ))
        };
        Ok(repo
            .changed(repo.empty_tree(), tree)?
            .into_iter()
            .filter_map(note)
            .collect())
    }
}

impl Notes {
    pub fn at(repo: &Repo, tip: Option<CommitId>) -> Result<Self> {
        let state =
            State::new(Self::tree(repo, tip)?.gix(), &repo.scratch).cannot("read the notes")?;
        Ok(Self { tip, state })
    }

    fn tree(repo: &Repo, tip: Option<CommitId>) -> Result<TreeId> {
        tip.map_or(Ok(repo.empty_tree()), |tip| Ok(repo.commit(tip)?.tree))
    }

    /// The blob of a commit's note.
    pub fn get(&mut self, repo: &Repo, commit: CommitId) -> Result<Option<ObjectId>> {
        if commit.as_bytes().len() != repo.empty_tree().as_bytes().len() {
            return Ok(None);
        }
        Ok(self
            .state
            .get(&commit.gix(), &repo.scratch)
            .cannot("read the notes")?
            .map(ObjectId::ours))
    }

    pub fn set(&mut self, repo: &Repo, commit: CommitId, text: &[u8]) -> Result<()> {
        let blob = repo.disk.write_blob(text).cannot("write a note")?.detach();
        self.state
            .edit(commit.gix(), Some(blob), &repo.disk)
            .cannot("write a note")
            .map(drop)
    }

    /// Commits what was set. The ref is the caller's to move.
    pub fn commit(&mut self, repo: &Repo, also_after: Option<CommitId>) -> Result<CommitId> {
        let tree = TreeId::ours(self.state.write(&repo.disk).cannot("write the notes")?);
        let parents: Vec<CommitId> = self.tip.into_iter().chain(also_after).collect();
        repo.write_own_commit(tree, &parents, "Add records")
    }

    /// All the notes at `tip`, in parts that can be listed one by one.
    pub fn folders(repo: &Repo, tip: CommitId) -> Result<Vec<Folder>> {
        let root = repo.tree(Self::tree(repo, Some(tip))?)?;
        let mut folders = Vec::new();
        let mut loose = Vec::new();
        for entry in root.decode().cannot("read the notes")?.entries {
            let name = entry.filename.to_string();
            if entry.mode.is_tree() {
                folders.push(Folder::Tree(name, TreeId::ours(entry.oid)));
            } else {
                loose.extend(
                    CommitId::parse(&name).map(|commit| (commit, ObjectId::ours(entry.oid))),
                );
            }
        }
        folders.push(Folder::Listed(loose));
        Ok(folders)
    }

    /// The notes that differ between two commits of a notes ref, with their old and new blobs.
    pub fn changed(
        repo: &Repo,
        from: Option<CommitId>,
        to: Option<CommitId>,
    ) -> Result<BTreeMap<CommitId, [Option<ObjectId>; 2]>> {
        let mut notes: BTreeMap<CommitId, [Option<ObjectId>; 2]> = BTreeMap::new();
        for delta in repo.changed(Self::tree(repo, from)?, Self::tree(repo, to)?)? {
            // The folders that a note sits in change as notes grow in number; its name does not.
            if let Some(commit) = CommitId::parse(&delta.path.to_string().replace('/', "")) {
                let [old, new] = notes.entry(commit).or_default();
                (*old, *new) = (
                    delta.old.map(|entry| entry.id).or(*old),
                    delta.new.map(|entry| entry.id).or(*new),
                );
            }
        }
        notes.retain(|_, [old, new]| old != new);
        Ok(notes)
    }
}
