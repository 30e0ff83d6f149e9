//! The files of a tree as a checkout has them: through its filters, with LFS content and with submodules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::outputs::without_links;
use crate::base::{CommitId, Context, Digest, RepoPath, Result, TreeId, os};
use crate::git::{LfsPointer, Repo};
use crate::rules::{Entry, Mode};
use crate::snapshot::{self, Keeps, Snapshot, Wanted};

/// A larger file in LFS stays a pointer, since it is read into memory.
const LARGEST_IN_LFS: u64 = 2 << 30;

pub struct Checkout {
    pub files: BTreeMap<RepoPath, Entry>,
    /// A submodule comes before the repository that holds it.
    sources: Vec<Source>,
}

struct Source {
    repo: Repo,
    tree: TreeId,
    /// Empty, or a path that ends in a slash.
    prefix: Vec<u8>,
}

impl Checkout {
    pub fn of(repo: &Repo, tree: TreeId) -> Result<Self> {
        let mut checkout = Self {
            files: BTreeMap::new(),
            sources: Vec::new(),
        };
        checkout.add(Source {
            repo: repo.clone(),
            tree,
            prefix: Vec::new(),
        })?;
        Ok(checkout)
    }

    fn add(&mut self, source: Source) -> Result<()> {
        for (path, entry) in source
            .repo
            .files(source.tree)?
            .into_iter()
            .filter(|(path, _)| snapshot::is_safe(path))
        {
            let whole = [&source.prefix, path.as_bytes()].concat();
            if entry.mode != Mode::Submodule {
                self.files.insert(RepoPath::new(whole), entry);
            } else if let commit = CommitId::from_bytes(entry.id.as_bytes())
                && let Some(repo) = submodule(&source.repo, &path, commit)
            {
                let tree = repo.commit(commit)?.tree;
                self.add(Source {
                    repo,
                    tree,
                    prefix: [&whole, &b"/"[..]].concat(),
                })?;
            }
        }
        self.sources.push(source);
        Ok(())
    }

    pub fn folders(&self) -> BTreeSet<&[u8]> {
        self.files.keys().flat_map(RepoPath::ancestors).collect()
    }

    /// The files that a filter may decrypt.
    pub fn decrypted(&self) -> Result<Vec<RepoPath>> {
        let mut decrypted = Vec::new();
        for Source { repo, tree, prefix } in &self.sources {
            let own = self
                .files
                .keys()
                .filter_map(|path| path.as_bytes().strip_prefix(&prefix[..]));
            for path in repo.smudged_among(*tree, &Vec::from_iter(own.map(RepoPath::new)))? {
                decrypted.push(RepoPath::new([prefix, path.as_bytes()].concat()));
            }
        }
        Ok(decrypted)
    }

    /// Without `filters`, a file is written as it is stored, so that nothing is decrypted.
    pub fn fill(&self, copy: &Snapshot, keeps: Keeps<'_>, filters: bool) -> Result<()> {
        self.forget_if_converted_otherwise(copy)?;
        copy.fill(&self.files, keeps, |missing| {
            self.write(copy.root(), &missing, filters).map(|()| missing)
        })
        .map(drop)
    }

    /// A file that has not changed is written anew all the same once an attribute or a filter has.
    fn forget_if_converted_otherwise(&self, copy: &Snapshot) -> Result<()> {
        let attributes = self
            .files
            .iter()
            .filter(|(path, _)| path.file_name() == ".gitattributes");
        let mut state: String = attributes
            .map(|(path, entry)| format!("{} {path}\n", entry.id))
            .collect();
        if let Some(source) = self.sources.last() {
            state += &format!("{:?}", source.repo.conversion_settings()?);
        }
        let state = Digest::of(&[state.as_bytes()]).to_string();
        if fs::read_to_string(copy.slot.conversion()).is_ok_and(|known| known == state) {
            return Ok(());
        }
        os::remove_all(&copy.slot.manifest())
            .and_then(|()| fs::write(copy.slot.conversion(), state))
            .cannot("prepare the sandbox")
    }

    fn write(&self, root: &Path, missing: &[Wanted<'_>], filters: bool) -> Result<()> {
        let mut left = missing.to_vec();
        for Source { repo, tree, prefix } in &self.sources {
            let own = left.extract_if(.., |(path, _)| path.as_bytes().starts_with(prefix));
            let own: Vec<_> = own
                .map(|(path, entry)| (RepoPath::new(&path.as_bytes()[prefix.len()..]), *entry))
                .collect();
            if own.is_empty() {
                continue;
            }
            let folder = root.join(os::path_of(prefix));
            // git-lfs would download what this clone lacks.
            repo.check_out(*tree, &own, &folder, |filter| !filters || filter == "lfs")?;
            for (path, _) in &own {
                finish_file(repo, &folder, os::path_of(path.as_bytes()))
                    .cannot(format_args!("copy {path}"))?;
            }
        }
        Ok(())
    }
}

/// A story's worktree seldom has its submodules checked out, so the main one's serve too.
fn submodule(repo: &Repo, path: &RepoPath, commit: CommitId) -> Option<Repo> {
    let folders = [repo.top().to_owned(), repo.canonical_root()]
        .map(|top| top.join(os::path_of(path.as_bytes())));
    let checked_out = folders.iter().filter(|folder| folder.join(".git").exists());
    checked_out
        .filter_map(|folder| Repo::open(folder).ok())
        .find(|own| own.has(commit.as_bytes()))
}

fn finish_file(repo: &Repo, folder: &Path, relative: &Path) -> std::io::Result<()> {
    // On a Mac, a link `docs` can have taken the place of the folder `Docs`.
    let Some(path) = &without_links(folder, relative) else {
        return Ok(());
    };
    let Some(file) = fs::symlink_metadata(path)
        .ok()
        .filter(fs::Metadata::is_file)
    else {
        return Ok(());
    };
    // Python tells a changed file by its size and the second of its time, which a small fix may leave as they were.
    if path.extension().is_some_and(|extension| extension == "py") {
        os::remove_all(&path.with_file_name("__pycache__"))?;
    }
    let content = LfsPointer::at(path, file.len())
        .and_then(|pointer| repo.lfs_content(&pointer, LARGEST_IN_LFS));
    content.map_or(Ok(()), |content| fs::write(path, content))
}
