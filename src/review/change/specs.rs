//! The canonical root's specs: reading them, and laying them into what an agent is shown.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::base::error::{Context, Error, Result};
use crate::base::id::TreeId;
use crate::base::path::RepoPath;
use crate::base::process::os;
use crate::git::{Edit, Repo};
use crate::review::Job;
use crate::rules::history::{History, Mode};
use crate::rules::policy::Policy;
use crate::{checks, snapshot};

const IMPLEMENTATION: &str = include_str!("../prompt/templates/implementation.md");

pub type Files = BTreeMap<RepoPath, Vec<u8>>;

/// The folders that the policy names, from the root.
pub struct Folders(Vec<String>);

/// The specs as they were when the command first looked.
pub struct Specs {
    folders: Folders,
    /// A tree of them alone. Its id is their digest.
    tree: TreeId,
    /// The published tree that the change starts from.
    published: TreeId,
}

/// These bytes go into git's object store, where a secret must not be left behind.
pub fn without_secrets(bytes: Vec<u8>) -> Vec<u8> {
    checks::masked_text(&bytes).map_or_else(|| checks::masked_file(&bytes), String::into_bytes)
}

pub fn tree_of(repo: &Repo, files: Files) -> Result<TreeId> {
    let edits = files.into_iter().map(|(path, bytes)| Edit { path, new: Some((Mode::File, bytes)) });
    repo.edited(repo.empty_tree(), &Vec::from_iter(edits))
}

impl Folders {
    pub fn of(policy: &Policy) -> Result<Self> {
        let folder = |typed: &String| {
            let name = typed.trim_start_matches("./").trim_end_matches('/');
            if !snapshot::may_hold(&RepoPath::new(name)) {
                return Err(Error::usage(format!("review.specs names `{typed}`, which cannot be shown to a reviewer"))
                    .hint("name a folder from the root of the repository, such as `docs/specs`"));
            }
            Ok(format!("{name}/"))
        };
        policy.review.specs.iter().map(folder).collect::<Result<_>>().map(Self)
    }

    pub fn hold(&self, path: &RepoPath) -> bool {
        let is_a_pass = path.name().starts_with("adversarial-review-pass-");
        self.0.iter().any(|folder| path.as_bytes().starts_with(folder.as_bytes()))
            && snapshot::may_hold(path)
            && !is_a_pass
    }

    pub fn names(&self) -> String {
        self.0.join(", ")
    }

    /// The files as they are on disk. No link is followed out of `root`.
    pub fn read(&self, root: &Path) -> Result<Files> {
        let (root, mut files) = (root.canonicalize().cannot("find the canonical root")?, Files::new());
        for folder in self.0.iter().map(|folder| root.join(folder)) {
            if !folder.canonicalize().is_ok_and(|real| real.starts_with(&root) && real.is_dir()) {
                continue;
            }
            let what = format_args!("read the specs in {}", folder.display());
            for found in WalkDir::new(&folder).into_iter().filter_entry(|found| found.file_name() != ".git") {
                let found = found.cannot(what)?;
                let path = RepoPath::new(os::bytes_of(found.path().strip_prefix(&root).cannot(what)?));
                if found.file_type().is_file() && self.hold(&path) {
                    let bytes = fs::read(found.path()).cannot(format_args!("read {}", found.path().display()))?;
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
    files.map(|(path, entry)| Ok(Edit { path, new: Some((entry.mode, repo.blob(entry.id)?)) })).collect()
}

impl Job<'_> {
    fn specs(&self) -> Result<Option<&Specs>> {
        if let Some(specs) = self.specs.get() {
            return Ok(specs.as_ref());
        }
        let (gate, identity) = (self.gate(), &self.subject.identity);
        let code = gate.judge(self.subject.documents.as_ref().map_or(identity.head, |documents| documents.code))?;
        let folders = Folders::of(&code.rules.policy)?;
        let files = folders.read(&identity.canonical_root)?;
        let published =
            gate.history.tree_of(gate.history.independent(&code.verdict.range.boundary)?.first().copied())?;
        let published = if code.verdict.range.commits.is_empty() {
            gate.history.commit(code.verdict.head)?.tree
        } else {
            published
        };
        let tree = (!files.is_empty()).then(|| tree_of(gate.repo(), files)).transpose()?;
        Ok(self.specs.get_or_init(|| tree.map(|tree| Specs { folders, tree, published })).as_ref())
    }

    pub fn specs_digest(&self) -> Result<Option<TreeId>> {
        Ok(self.specs()?.map(|specs| specs.tree))
    }

    /// What an agent's folder holds when it is asked about `tree`: code comes with the specs, and documents with both.
    pub fn shown(&self, tree: TreeId) -> Result<TreeId> {
        let Some(documents) = &self.subject.documents else { return self.with_specs(tree) };
        let (repo, code) = (self.gate().repo(), self.gate().history.commit(documents.code)?.tree);
        repo.edited(self.with_specs(code)?, &copies(repo, tree)?)
    }

    fn with_specs(&self, tree: TreeId) -> Result<TreeId> {
        let (repo, Some(specs)) = (self.gate().repo(), self.specs()?) else { return Ok(tree) };
        let own = repo.files(tree)?.into_iter().filter(|(path, _)| specs.folders.hold(path));
        let mut edits: Vec<Edit> = own.map(|(path, _)| Edit { path, new: None }).collect();
        edits.extend(copies(repo, specs.tree)?);
        // A spec that the change edits is under review: a verifier shown another copy would refute what is true.
        let changed = self.gate().history.changed(specs.published, tree)?;
        edits.retain(|edit| changed.iter().all(|delta| delta.path != edit.path));
        repo.edited(tree, &edits)
    }

    /// What a reviewer of code is told of the specs.
    pub fn about_specs(&self) -> Result<String> {
        let place = self.specs()?.filter(|_| self.subject.documents.is_none()).map(|specs| {
            format!(
                "\nThe project's specs are in your folder, under {} (digest {}).\n",
                specs.folders.names(),
                specs.tree
            )
        });
        Ok(place.unwrap_or_default() + if self.options.implementation { IMPLEMENTATION } else { "" })
    }
}
