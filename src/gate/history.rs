//! The rules' questions, answered from git and the store, each only once.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use super::content::Content;
use super::secrets;
use super::trust::Trust;
use crate::base::error::Result;
use crate::base::id::{CommitId, EventId, ObjectId, TreeId};
use crate::base::path::RepoPath;
use crate::git::{self, Repo};
use crate::rules::event::{Event, Fact, VERSION};
use crate::rules::finding::Finding;
use crate::rules::history::{Commit, Delta, Entry, History, Hunk, Key, Merged, Records, phrases_of};
use crate::rules::record::Record;
use crate::store::Store;

struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(RefCell::default())
    }

    fn get(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = self.0.borrow().get(&key) {
            return Ok(value.clone());
        }
        let value = compute()?;
        self.0.borrow_mut().insert(key, value.clone());
        Ok(value)
    }
}

pub struct GitHistory {
    pub repo: Repo,
    pub store: Store,
    supposed: RefCell<Option<Rc<Record>>>,
    trust: RefCell<Option<Rc<Trust>>>,
    commits: Memo<CommitId, Commit>,
    bases: Memo<[CommitId; 2], Vec<CommitId>>,
    changes: Memo<[TreeId; 2], Rc<[Delta]>>,
    renames: Memo<[TreeId; 2], Vec<(RepoPath, RepoPath)>>,
    phrases: Memo<[Option<Entry>; 2], Rc<[Key]>>,
    weights: Memo<ObjectId, u32>,
    merges: Memo<[TreeId; 3], Option<Merged>>,
    secrets: Memo<CommitId, Vec<Finding>>,
}

impl GitHistory {
    pub fn new(store: Store, repo: Repo) -> Self {
        let (commits, bases, changes) = (Memo::new(), Memo::new(), Memo::new());
        Self {
            repo,
            store,
            supposed: RefCell::default(),
            trust: RefCell::default(),
            commits,
            bases,
            changes,
            renames: Memo::new(),
            phrases: Memo::new(),
            weights: Memo::new(),
            merges: Memo::new(),
            secrets: Memo::new(),
        }
    }

    /// From now on records are signed, and weighed by their signatures, if there is a `trust`.
    pub fn require(&self, trust: Option<&Rc<Trust>>) {
        self.store.signs.set(trust.is_some());
        self.trust.replace(trust.cloned());
    }

    /// Runs `work` as if `fact` had been recorded on `commit`.
    pub fn supposing<T>(&self, commit: CommitId, fact: Fact, after: Vec<EventId>, work: impl FnOnce() -> T) -> T {
        let event = Event { v: VERSION, commit, fact, after, at: String::new(), nonce: String::new() };
        self.supposed.replace(Some(Rc::new(Record { id: EventId::of(b""), event })));
        let result = work();
        self.supposed.take();
        result
    }

    /// The texts of many files at once. Their weights are noted, since a pass will need them for its record.
    pub fn texts(&self, entries: &[Entry]) -> Result<HashMap<Entry, Option<String>>> {
        let read = self.repo.in_parallel(entries, |repo, &entry| {
            Content::read(repo, entry).map(|content| (content.weight(), content.text()))
        })?;
        self.weights.0.borrow_mut().extend(entries.iter().zip(&read).map(|(entry, (weight, _))| (entry.id, *weight)));
        Ok(entries.iter().zip(read).map(|(&entry, (_, text))| (entry, text)).collect())
    }
}

impl History for GitHistory {
    fn commit(&self, id: CommitId) -> Result<Commit> {
        self.commits.get(id, || self.repo.commit(id))
    }

    fn empty_tree(&self) -> TreeId {
        self.repo.empty_tree()
    }

    fn merge_bases(&self, one: CommitId, other: CommitId) -> Result<Vec<CommitId>> {
        self.bases.get([one.min(other), one.max(other)], || self.repo.merge_bases(one, other))
    }

    fn changed(&self, from: TreeId, to: TreeId) -> Result<Rc<[Delta]>> {
        self.changes.get([from, to], || Ok(self.repo.changed(from, to)?.into()))
    }

    fn entry(&self, tree: TreeId, path: &RepoPath) -> Result<Option<Entry>> {
        self.repo.entry(tree, path)
    }

    fn renames(&self, from: TreeId, to: TreeId) -> Result<Vec<(RepoPath, RepoPath)>> {
        self.renames.get([from, to], || {
            let files = self.repo.changed_with_renames(from, to)?;
            Ok(files.into_iter().filter_map(|file| Some((file.from?, file.path))).collect())
        })
    }

    fn text(&self, entry: Entry) -> Result<Option<String>> {
        Ok(Content::read(&self.repo, entry)?.text())
    }

    fn hunks(&self, old: &str, new: &str) -> Vec<Hunk> {
        git::hunks(old, new)
    }

    fn phrases(&self, delta: &Delta) -> Result<Rc<[Key]>> {
        self.phrases.get([delta.old, delta.new], || phrases_of(self, delta))
    }

    fn weight(&self, entry: Entry) -> Result<u32> {
        self.weights.get(entry.id, || Ok(Content::read(&self.repo, entry)?.weight()))
    }

    fn merge(&self, base: TreeId, onto: TreeId, head: TreeId) -> Result<Option<Merged>> {
        self.merges.get([base, onto, head], || {
            if !self.repo.has(base.as_bytes()) || !self.repo.has(head.as_bytes()) {
                return Ok(None);
            }
            // A merge that cannot be done carries nothing, which costs a review and no more.
            let merged = self.repo.merge(base, onto, head).or_else(|_| {
                self.repo.fetch_blobs(&[self.changed(base, onto)?, self.changed(base, head)?].concat())?;
                self.repo.merge(base, onto, head)
            });
            Ok(merged.inspect_err(|error| tracing::debug!("no carry: {error}")).ok())
        })
    }

    fn secrets(&self, commit: CommitId) -> Result<Vec<Finding>> {
        self.secrets.get(commit, || secrets::in_commit(&self.repo, commit))
    }

    fn records(&self, commit: CommitId) -> Result<Records> {
        let mut stored = self.store.records(commit)?;
        if let Some(trust) = self.trust.borrow().as_ref() {
            stored = trust.weigh(&self.store, commit, &stored)?;
        }
        Ok(match self.supposed.borrow().as_ref().filter(|record| record.commit() == commit) {
            Some(supposed) => stored.iter().chain([supposed]).cloned().collect(),
            None => stored,
        })
    }

    fn lookup(&self, key: Key, most: usize) -> Result<Vec<CommitId>> {
        self.store.lookup(key, most)
    }

    fn lookup_any(&self, keys: Vec<Key>) -> Result<BTreeSet<CommitId>> {
        self.store.lookup_any(keys)
    }
}
