//! Notes, as they stand at one commit of a notes ref.

use std::collections::BTreeMap;

use gix::note::plumbing::State;

use super::{Hash, Repo};
use crate::base::{CommitId, Context, ObjectId, Result, TreeId};

pub struct Notes {
    pub tip: Option<CommitId>,
    state: State,
}

impl Notes {
    pub fn at(repo: &Repo, tip: Option<CommitId>) -> Result<Self> {
        let state = State::new(Self::tree(repo, tip)?.gix(), &repo.scratch).cannot("read the notes")?;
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
        Ok(self.state.get(&commit.gix(), &repo.scratch).cannot("read the notes")?.map(ObjectId::ours))
    }

    pub fn set(&mut self, repo: &Repo, commit: CommitId, text: &[u8]) -> Result<()> {
        let blob = repo.disk.write_blob(text).cannot("write a note")?.detach();
        self.state.edit(commit.gix(), Some(blob), &repo.disk).cannot("write a note").map(drop)
    }

    /// Commits what was set. The ref is the caller's to move.
    pub fn commit(&mut self, repo: &Repo, also_after: Option<CommitId>) -> Result<CommitId> {
        let tree = TreeId::ours(self.state.write(&repo.disk).cannot("write the notes")?);
        let parents: Vec<CommitId> = self.tip.into_iter().chain(also_after).collect();
        repo.write_own_commit(tree, &parents, "Add records")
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
                (*old, *new) = (delta.old.map(|entry| entry.id).or(*old), delta.new.map(|entry| entry.id).or(*new));
            }
        }
        notes.retain(|_, [old, new]| old != new);
        Ok(notes)
    }
}
