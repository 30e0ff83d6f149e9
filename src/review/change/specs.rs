//! The canonical root's specs: reading them, and laying them into what an agent is shown.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::base::{Context, Error, RepoPath, Result, TreeId, factory, os};
use crate::gate::Gate;
use crate::git::{Edit, Repo};
use crate::review::{Subject, Target};
use crate::rules::{History, Mode, Policy};
use crate::{checks, snapshot};

pub type Files = BTreeMap<RepoPath, Vec<u8>>;

/// The folders that the policy names, from the root.
pub struct Folders(Vec<String>);

pub struct Specs {
    folders: Folders,
    /// A tree of them alone, if there are any. Its id is their digest.
    pub tree: Option<TreeId>,
    /// The published tree that the change starts from.
    published: TreeId,
}

/// These bytes go into git's object store, where a secret must not be left behind.
pub fn without_secrets(bytes: Vec<u8>) -> Vec<u8> {
    checks::masked_text(&bytes).map_or_else(|| checks::masked_file(&bytes), String::into_bytes)
}

pub fn tree_of(repo: &Repo, files: Files) -> Result<TreeId> {
    let edits = files.into_iter().map(|(path, bytes)| Edit {
        path,
        new: Some((Mode::File, bytes)),
    });
    repo.edited(repo.empty_tree(), &Vec::from_iter(edits))
}

/// The id of a tree of the specs alone, if there are any.
pub fn digest(repo: &Repo, files: Files) -> Result<Option<TreeId>> {
    if files.is_empty() {
        return Ok(None);
    }
    tree_of(repo, files).map(Some)
}

impl Folders {
    pub fn of(policy: &Policy) -> Result<Self> {
        let folder = |typed: &String| {
            let name = typed.trim_start_matches("./").trim_end_matches('/');
            if !snapshot::may_hold(&RepoPath::new(name)) {
                return Err(Error::usage(format!(
                    "review.specs names `{typed}`, which cannot be shown to a reviewer"
                ))
                .hint("name a folder from the root of the repository, such as `docs/specs`"));
            }
            Ok(format!("{name}/"))
        };
        policy
            .review
            .specs
            .iter()
            .map(folder)
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn hold(&self, path: &RepoPath) -> bool {
        let is_a_pass = factory::is_legacy_pass(&path.name());
        self.0
            .iter()
            .any(|folder| path.as_bytes().starts_with(folder.as_bytes()))
            && snapshot::may_hold(path)
            && !is_a_pass
    }

    pub fn names(&self) -> String {
        self.0.join(", ")
    }

    /// The files as they are on disk. No link is followed out of `root`.
    pub fn read(&self, root: &Path) -> Result<Files> {
        let root = root.canonicalize().cannot("find the canonical root")?;
        let mut files = Files::new();
        for folder in self.0.iter().map(|folder| root.join(folder)) {
            if !folder
                .canonicalize()
                .is_ok_and(|real| real.starts_with(&root) && real.is_dir())
            {
                continue;
            }
            let what = format_args!("read the specs in {}", folder.display());
            for found in WalkDir::new(&folder)
                .into_iter()
                .filter_entry(|found| found.file_name() != ".git")
            {
                let found = found.cannot(what)?;
                let path =
                    RepoPath::new(os::bytes_of(found.path().strip_prefix(&root).cannot(what)?));
                if found.file_type().is_file() && self.hold(&path) {
                    let bytes = fs::read(found.path())
                        .cannot(format_args!("read {}", found.path().display()))?;
                    files.insert(path, without_secrets(bytes));
                }
            }
        }
        Ok(files)
    }
}

/// The edits that copy each file of `tree` into another.
fn copies(repo: &Repo, tree: TreeId) -> Result<Vec<Edit>> {
    let files = repo.files(tree)?.into_iter();
    files
        .map(|(path, entry)| {
            Ok(Edit {
                path,
                new: Some((entry.mode, repo.blob(entry.id)?)),
            })
        })
        .collect()
}

impl Specs {
    pub fn read(subject: &Subject) -> Result<Self> {
        let gate = &subject.gate;
        let code = gate.judge(subject.code())?;
        let folders = Folders::of(&code.in_force.policy)?;
        let files = folders.read(&subject.identity.canonical_root)?;
        let range = &code.verdict.range;
        let base = if range.commits.is_empty() {
            Some(code.verdict.head)
        } else {
            gate.history.base_of(range)?
        };
        Ok(Self {
            folders,
            tree: digest(gate.repo(), files)?,
            published: gate.history.tree_of(base)?,
        })
    }

    pub fn folders(&self) -> String {
        self.folders.names()
    }

    /// What an agent's folder holds when it is asked about `tree`: code comes with the specs, and documents with both.
    pub fn shown_with(&self, subject: &Subject, tree: TreeId) -> Result<TreeId> {
        let gate = &subject.gate;
        let Target::Documents(documents) = &subject.target else {
            return self.laid_into(gate, tree);
        };
        let code = gate.history.tree(documents.code)?;
        gate.repo()
            .edited(self.laid_into(gate, code)?, &copies(gate.repo(), tree)?)
    }

    fn laid_into(&self, gate: &Gate, tree: TreeId) -> Result<TreeId> {
        let Some(specs) = self.tree else {
            return Ok(tree);
        };
        let repo = gate.repo();
        let own = repo
            .files(tree)?
            .into_iter()
            .filter(|(path, _)| self.folders.hold(path));
        let mut edits: Vec<Edit> = own.map(|(path, _)| Edit { path, new: None }).collect();
        edits.extend(copies(repo, specs)?);
        // A spec that the change edits is under review: a verifier shown another copy would refute what is true.
        let changed = gate.history.changed(self.published, tree)?;
        edits.retain(|edit| changed.iter().all(|delta| delta.path != edit.path));
        repo.edited(tree, &edits)
    }
}
