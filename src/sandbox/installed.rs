//! What `[test] setup` has installed in a copy, and when that is out of date.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::{ObjectId, RepoPath, Result, TreeId};
use crate::git::Repo;

/// Files that say what a project depends on, besides those with the extensions below.
const MANIFESTS: &str = "Cargo.toml rust-toolchain.toml package.json package-lock.json npm-shrinkwrap.json \
    pnpm-lock.yaml pnpm-workspace.yaml .npmrc .nvmrc pyproject.toml setup.py setup.cfg Pipfile tox.ini \
    .python-version .tool-versions environment.yml go.mod go.sum Gemfile composer.json pom.xml mix.exs \
    libs.versions.toml gradle-wrapper.properties";
const EXTENSIONS: &str = "lock lockb gradle kts gemspec csproj";

#[derive(Default, Serialize, Deserialize)]
pub struct Installed {
    /// Text that differs whenever the setup could install something else.
    pub state: String,
    /// The untracked files and folders that it left.
    pub generated: BTreeSet<RepoPath>,
}

impl Installed {
    pub fn holds(&self, path: &RepoPath) -> bool {
        self.generated.contains(path)
            || path
                .ancestors()
                .any(|folder| self.generated.contains(&RepoPath::new(folder)))
    }
}

/// The files of `tree` that decide what `setup` installs.
pub fn manifests(repo: &Repo, tree: TreeId, setup: &str) -> Result<BTreeMap<RepoPath, ObjectId>> {
    let counts = |path: &RepoPath| {
        MANIFESTS
            .split_whitespace()
            .any(|name| name.eq_ignore_ascii_case(&path.file_name()))
            || path.has_extension(EXTENSIONS)
            || path.components().any(|part| {
                part.starts_with(b"requirements") || part.ends_with(b"requirements.txt")
            })
            || path.name() == "makefile"
            || setup.contains(&path.to_string())
    };
    Ok(repo
        .files(tree)?
        .into_iter()
        .filter(|(path, _)| counts(path))
        .map(|(path, entry)| (path, entry.id))
        .collect())
}
