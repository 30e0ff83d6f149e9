//! The files of a project that decide what its setup leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use crate::base::{Digest, ObjectId, RepoPath, Result, TreeId, os};
use crate::git::Repo;
use crate::rules::test_policy::Step;
use crate::snapshot::Snapshot;

/// Files that say what a project depends on, besides those with the extensions below.
const MANIFESTS: &str = "Cargo.toml rust-toolchain.toml package.json package-lock.json npm-shrinkwrap.json \
    pnpm-lock.yaml pnpm-workspace.yaml .npmrc .yarnrc.yml .nvmrc pyproject.toml setup.py setup.cfg Pipfile tox.ini \
    .python-version .tool-versions environment.yml go.mod go.sum go.work Gemfile composer.json pom.xml mix.exs \
    libs.versions.toml gradle-wrapper.properties";
const EXTENSIONS: &str = "lock lockb gradle kts gemspec csproj";

pub fn is_a_manifest(path: &RepoPath) -> bool {
    MANIFESTS
        .split_whitespace()
        .any(|name| name.eq_ignore_ascii_case(&path.file_name()))
        || path.has_extension(EXTENSIONS)
        || path
            .components()
            .any(|part| part.starts_with(b"requirements") || part.ends_with(b"requirements.txt"))
        || path.name() == "makefile"
}

/// The files of `tree` that are known to decide what `setups` install, before they have run.
pub fn manifests(
    repo: &Repo,
    tree: TreeId,
    setups: &[Step],
) -> Result<BTreeMap<RepoPath, ObjectId>> {
    let is_named = |path: &RepoPath| {
        let path = path.to_string();
        setups.iter().any(|step| {
            let inside = path.strip_prefix(&format!("{}/", step.dir));
            step.line.contains(inside.unwrap_or(&path))
        })
    };
    let counts = |path: &RepoPath| is_a_manifest(path) || is_named(path);
    Ok(repo
        .files(tree)?
        .into_iter()
        .filter(|(path, _)| counts(path))
        .map(|(path, entry)| (path, entry.id))
        .collect())
}

/// The files that a setup has read and the folders that it has listed, as their access times show.
#[derive(Serialize, Deserialize)]
pub struct Inputs {
    paths: BTreeSet<RepoPath>,
    /// Of what it found there.
    digest: Digest,
}

impl Inputs {
    /// Call this just before the setup runs.
    pub fn watch(root: &Path, checkout: &Checkout) {
        for path in paths_of(checkout) {
            // Where this fails, the file counts as read.
            let _ = os::forget_access(&root.join(os::path_of(path.as_bytes())));
        }
    }

    pub fn seen(copy: &Snapshot, checkout: &Checkout) -> Self {
        let is_kept = keeps_access_times(&copy.scratch()).unwrap_or(false);
        let was_read = |path: &RepoPath| {
            !is_kept || os::was_accessed(&copy.root().join(os::path_of(path.as_bytes())))
        };
        let paths = paths_of(checkout).filter(was_read).collect();
        Self {
            digest: digest(&paths, checkout),
            paths,
        }
    }

    pub fn has(&self, path: &RepoPath) -> bool {
        self.paths.contains(path)
    }

    pub fn has_the_folder_of(&self, path: &RepoPath) -> bool {
        self.paths.contains(&folder_of(path))
    }

    /// Whether the setup would find the same in `checkout`.
    pub fn are_in(&self, checkout: &Checkout) -> bool {
        digest(&self.paths, checkout) == self.digest
    }
}

/// The top folder has the empty path.
fn paths_of(checkout: &Checkout) -> impl Iterator<Item = RepoPath> {
    let folders = checkout.folders().into_iter().chain([&b""[..]]);
    checkout
        .files
        .keys()
        .cloned()
        .chain(folders.map(RepoPath::new))
}

fn folder_of(path: &RepoPath) -> RepoPath {
    RepoPath::new(path.ancestors().last().unwrap_or_default())
}

fn digest(read: &BTreeSet<RepoPath>, checkout: &Checkout) -> Digest {
    let was_listed = |path: &RepoPath| read.contains(&folder_of(path));
    let names = Vec::from_iter(paths_of(checkout).filter(was_listed));
    let ids = read
        .iter()
        .filter_map(|path| checkout.files.get(path))
        .map(|entry| entry.id.as_bytes());
    Digest::of(&Vec::from_iter(
        names.iter().map(RepoPath::as_bytes).chain(ids),
    ))
}

/// A file system that is mounted with `noatime` does not.
fn keeps_access_times(scratch: &Path) -> io::Result<bool> {
    let file = scratch.join("read");
    fs::write(&file, "text")?;
    os::forget_access(&file)?;
    fs::read(&file)?;
    Ok(os::was_accessed(&file))
}
