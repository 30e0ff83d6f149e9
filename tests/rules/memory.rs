//! A history in memory, with builders for commits and records. It merges whole files.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Value, json};

use crate::base::{CommitId, EventId, FindingId, ObjectId, RepoPath, Result, TreeId, digest};
use crate::rules::cover::print;
use crate::rules::{
    Anchor, Commit, Decision, Delta, Entry, Fact, Finding, History, Hunk, Key, Merged, Mode, Pass,
    Policy, Record, Records, Ruling, Severity, Status, Unpublished, Verdict,
};

type Files = BTreeMap<RepoPath, Entry>;

#[derive(Default)]
pub struct Memory {
    pub policy: Policy,
    pub published: Vec<CommitId>,
    pub records: Vec<Rc<Record>>,
    pub secrets: HashMap<CommitId, Vec<Finding>>,
    commits: HashMap<CommitId, Commit>,
    trees: RefCell<HashMap<TreeId, Files>>,
    blobs: HashMap<ObjectId, String>,
}

pub fn path(text: &str) -> RepoPath {
    RepoPath::new(text)
}

/// A finding in the file `a`, with no anchor.
pub fn major() -> Finding {
    Finding::new(Severity::Major, "it breaks", Some(path("a")), "bad")
}

pub fn anchored() -> Finding {
    Finding {
        anchor: Some(Anchor::new(&path("a"), "bad", false)),
        ..major()
    }
}

impl Memory {
    /// With one published commit.
    pub fn new() -> (Self, CommitId) {
        let mut memory = Self::default();
        let root = memory.add(&[], "root=1");
        memory.published.push(root);
        (memory, root)
    }

    /// A commit with its first parent's files and `edits`, as in `a=line,line b=line`. `a=` deletes a file, and `~` is a space.
    /// `a*=line` is executable, and `a=?1` is not text.
    pub fn add(&mut self, parents: &[CommitId], edits: &str) -> CommitId {
        let mut files = self.files(self.tree_of(parents.first().copied()).unwrap());
        for (name, text) in edits
            .split_whitespace()
            .map(|edit| edit.split_once('=').unwrap())
        {
            let id = ObjectId::from_bytes(&digest(&[text.as_bytes()]));
            self.blobs.insert(id, text.into());
            let mode = if name.ends_with('*') {
                Mode::Executable
            } else {
                Mode::File
            };
            files.insert(path(name.trim_end_matches('*')), Entry { mode, id });
            files.retain(|_, entry| !self.blobs[&entry.id].is_empty());
        }
        let id = CommitId::from_bytes(&digest(&[&self.commits.len().to_le_bytes()]));
        self.commits.insert(
            id,
            Commit {
                tree: self.store(files),
                parents: parents.to_vec(),
            },
        );
        id
    }

    pub fn publish(&mut self, parent: CommitId, edits: &str) -> CommitId {
        let id = self.add(&[parent], edits);
        self.published.push(id);
        id
    }

    /// A commit, and a clean pass over it.
    pub fn reviewed(&mut self, parent: CommitId, edits: &str) -> CommitId {
        let id = self.add(&[parent], edits);
        self.pass(parent, id, |_| {});
        id
    }

    pub fn tree(&self, commit: CommitId) -> TreeId {
        self.commits[&commit].tree
    }

    pub fn blob(&self, commit: CommitId, name: &str) -> Option<ObjectId> {
        self.entry(self.tree(commit), &path(name))
            .unwrap()
            .map(|entry| entry.id)
    }

    /// Stores `fact` as a line that is read back.
    pub fn record(&mut self, commit: CommitId, mut fact: Value, after: &[EventId]) -> EventId {
        let nonce = self.records.len().to_string();
        let frame = json!({"v": 1, "commit": commit, "after": after, "at": "", "nonce": nonce});
        fact.as_object_mut()
            .unwrap()
            .extend(frame.as_object().unwrap().clone());
        let line = fact.to_string();
        self.records
            .push(Rc::new(Record::parse(line.as_bytes(), commit).unwrap()));
        EventId::of(line.as_bytes())
    }

    /// A fact of `kind` over a span, with `fields` beside it.
    pub fn spanning(
        &self,
        kind: &str,
        base: Option<CommitId>,
        head: CommitId,
        fields: &Value,
    ) -> Value {
        let (from, to) = (self.tree_of(base).unwrap(), self.tree(head));
        let mut prints = vec![print(self, &self.policy, from, to).unwrap()];
        let earlier = self
            .records
            .iter()
            .filter(|record| Some(record.commit()) == base)
            .filter_map(|r| r.span());
        let own = prints[0];
        prints.extend(
            earlier
                .flat_map(|span| &span.prints)
                .map(|print| print.wrapping_add(own)),
        );
        let mut fact = json!({"kind": kind, "base": base, "base_tree": from, "tree": to, "prints": prints, "story": "s"});
        fact.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        fact
    }

    pub fn pass(
        &mut self,
        base: impl Into<Option<CommitId>>,
        head: CommitId,
        edit: impl FnOnce(&mut Pass),
    ) {
        let base = base.into();
        let changed = self
            .changed(self.tree_of(base).unwrap(), self.tree(head))
            .unwrap();
        let reviewed: Vec<_> = changed.iter().map(|delta| &delta.path).collect();
        let fields = json!({"cycle": "c", "number": 1, "assurance": "adversarial", "agents": [], "reports": [],
            "coverage": {"reviewed": reviewed, "skipped": []}});
        let mut pass = serde_json::from_value(self.spanning("pass", base, head, &fields)).unwrap();
        edit(&mut pass);
        self.record(head, json!(Fact::Pass(Box::new(pass))), &[]);
    }

    pub fn sign_off(&mut self, base: CommitId, head: CommitId) {
        let fields = json!({"reason": "read it", "owner": {"name": "owner", "unattended": false}});
        self.record(
            head,
            self.spanning("sign-off", Some(base), head, &fields),
            &[],
        );
    }

    pub fn raise(&mut self, commit: CommitId, finding: Finding) -> EventId {
        let findings = [Finding {
            blob: self.blob(commit, "a"),
            ..finding
        }];
        let fact = json!({"kind": "report", "tree": self.tree(commit), "story": "s", "agent": "x", "findings": findings});
        self.record(commit, fact, &[])
    }

    /// A ruling on `major()`.
    pub fn rule(&mut self, commit: CommitId, result: Decision, after: &[EventId]) -> EventId {
        self.rule_with(commit, result, after, |_| {})
    }

    pub fn rule_with(
        &mut self,
        at: CommitId,
        result: Decision,
        after: &[EventId],
        edit: impl FnOnce(&mut Ruling),
    ) -> EventId {
        let by = if matches!(result, Decision::Accepted | Decision::Dismissed) {
            "owner"
        } else {
            "verifier"
        };
        let ruling = json!({"finding": major().id, "result": result, "by": by, "tree": self.tree(at), "reason": "",
            "blob": self.blob(at, "a")});
        let mut ruling = serde_json::from_value(ruling).unwrap();
        edit(&mut ruling);
        self.record(at, json!(Fact::Ruling(ruling)), after)
    }

    pub fn accept(&mut self, commit: CommitId, id: FindingId) {
        self.rule_with(commit, Decision::Accepted, &[], |ruling| {
            ruling.finding = id
        });
    }

    pub fn unpublished(&self, head: CommitId) -> Unpublished {
        let commits = &self.ancestors(&[head]) - &self.ancestors(&self.published);
        Unpublished(
            commits
                .into_iter()
                .map(|id| (id, self.commits[&id].clone()))
                .collect(),
        )
    }

    pub fn verdict(&self, head: CommitId) -> Verdict {
        Verdict::of(self, &self.unpublished(head), &self.policy, None, head).unwrap()
    }

    pub fn covers(&self, head: CommitId) -> bool {
        self.verdict(head).is_covered()
    }

    /// How the gravest finding stands, if one applies.
    pub fn status(&self, head: CommitId) -> Option<Status> {
        self.verdict(head)
            .findings
            .first()
            .map(|state| state.status)
    }

    fn files(&self, tree: TreeId) -> Files {
        self.trees.borrow()[&tree].clone()
    }

    fn store(&self, files: Files) -> TreeId {
        let id = TreeId::from_bytes(&digest(&[format!("{files:?}").as_bytes()]));
        self.trees.borrow_mut().insert(id, files);
        id
    }

    fn lines(&self, entry: Option<Entry>) -> BTreeSet<&str> {
        entry
            .iter()
            .flat_map(|entry| self.blobs[&entry.id].split(','))
            .collect()
    }

    fn ancestors(&self, heads: &[CommitId]) -> BTreeSet<CommitId> {
        let (mut found, mut todo) = (BTreeSet::new(), heads.to_vec());
        while let Some(id) = todo.pop() {
            if found.insert(id) {
                todo.extend(&self.commits[&id].parents);
            }
        }
        found
    }
}

impl History for Memory {
    fn commit(&self, id: CommitId) -> Result<Commit> {
        Ok(self.commits[&id].clone())
    }

    fn empty_tree(&self) -> TreeId {
        self.store(Files::new())
    }

    fn merge_bases(&self, one: CommitId, other: CommitId) -> Result<Vec<CommitId>> {
        let common = &self.ancestors(&[one]) & &self.ancestors(&[other]);
        let is_parent = |id: &CommitId| {
            common
                .iter()
                .any(|child| self.commits[child].parents.contains(id))
        };
        Ok(common.iter().copied().filter(|id| !is_parent(id)).collect())
    }

    fn changed(&self, from: TreeId, to: TreeId) -> Result<Rc<[Delta]>> {
        let (from, to) = (self.files(from), self.files(to));
        let paths: BTreeSet<_> = from.keys().chain(to.keys()).collect();
        let delta = |path: &RepoPath| Delta {
            path: path.clone(),
            old: from.get(path).copied(),
            new: to.get(path).copied(),
        };
        Ok(paths
            .into_iter()
            .map(delta)
            .filter(|delta| delta.old != delta.new)
            .collect())
    }

    fn entry(&self, tree: TreeId, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.files(tree).get(path).copied())
    }

    /// Only those that change nothing, and that of `a` to `a.moved`.
    fn renames(&self, from: TreeId, to: TreeId) -> Result<Vec<(RepoPath, RepoPath)>> {
        let changed = self.changed(from, to)?;
        let renamed = |gone: &Delta| {
            let is_heir = |added: &Delta| {
                added.new == gone.old || added.path == path(&format!("{}.moved", gone.path))
            };
            let added = changed
                .iter()
                .find(|added| added.old.is_none() && is_heir(added))?;
            Some((gone.path.clone(), added.path.clone()))
        };
        Ok(changed
            .iter()
            .filter(|delta| delta.new.is_none())
            .filter_map(renamed)
            .collect())
    }

    fn text(&self, entry: Entry) -> Result<Option<String>> {
        let blob = &self.blobs[&entry.id];
        Ok((!blob.starts_with('?')).then(|| blob.replace(',', "\n").replace('~', " ") + "\n"))
    }

    fn hunks(&self, old: &str, new: &str) -> Vec<Hunk> {
        let narrow = |range: std::ops::Range<usize>| range.start as u32..range.end as u32;
        let diff = similar::TextDiff::from_lines(old, new);
        let changes = diff
            .ops()
            .iter()
            .filter(|op| op.tag() != similar::DiffTag::Equal);
        changes
            .map(|op| Hunk {
                old: narrow(op.old_range()),
                new: narrow(op.new_range()),
            })
            .collect()
    }

    fn lookup_any(&self, keys: Vec<Key>) -> Result<BTreeSet<CommitId>> {
        let keyed = self
            .records
            .iter()
            .filter(|record| record.keys().iter().any(|key| keys.contains(key)));
        Ok(keyed.map(|record| record.commit()).collect())
    }

    fn weight(&self, entry: Entry) -> Result<u32> {
        let hash =
            |line: &str| u32::from_le_bytes(*digest(&[line.as_bytes()]).first_chunk().unwrap());
        Ok(self
            .lines(Some(entry))
            .into_iter()
            .map(hash)
            .fold(0, u32::wrapping_add))
    }

    /// A conflict leaves the side of `onto` and no marker, as one between binary files does.
    fn merge(&self, base: TreeId, onto: TreeId, head: TreeId) -> Result<Option<Merged>> {
        let (mut files, mut conflicts) = (self.files(onto), Vec::new());
        for Delta { path, old, new } in self.changed(base, head)?.iter().cloned() {
            if [old, new].contains(&files.get(&path).copied()) {
                files.remove(&path);
                files.extend(new.map(|entry| (path, entry)));
            } else {
                conflicts.push(path);
            }
        }
        Ok(Some(Merged {
            tree: self.store(files),
            conflicts,
        }))
    }

    fn secrets(&self, commit: CommitId) -> Result<Vec<Finding>> {
        Ok(self.secrets.get(&commit).cloned().unwrap_or_default())
    }

    fn records(&self, commit: CommitId) -> Result<Records> {
        Ok(self
            .records
            .iter()
            .filter(|record| record.commit() == commit)
            .cloned()
            .collect())
    }

    fn lookup(&self, key: Key, most: usize) -> Result<Vec<CommitId>> {
        let mut seen = HashSet::new();
        let keyed = self
            .records
            .iter()
            .rev()
            .filter(|record| record.keys().contains(&key));
        Ok(keyed
            .map(|record| record.commit())
            .filter(|&id| seen.insert(id))
            .take(most)
            .collect())
    }
}
