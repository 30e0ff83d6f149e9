//! When what `[test] setup` installed is out of date.

use crate::base::{RepoPath, Result, TreeId};
use crate::git::Repo;

/// Files that say what a project depends on, besides those with the extensions below.
const MANIFESTS: &str = "Cargo.toml rust-toolchain.toml package.json package-lock.json npm-shrinkwrap.json \
    pnpm-lock.yaml pnpm-workspace.yaml .npmrc .nvmrc pyproject.toml setup.py setup.cfg Pipfile tox.ini \
    .python-version .tool-versions environment.yml go.mod go.sum Gemfile composer.json pom.xml mix.exs Makefile";
const EXTENSIONS: &str = "lock lockb gradle kts gemspec csproj";

/// Text that differs whenever `setup` could install something else on this tree.
pub fn dependency_state(repo: &Repo, tree: TreeId, setup: &str) -> Result<String> {
    let counts = |path: &RepoPath| {
        MANIFESTS.split_whitespace().any(|name| name == path.name())
            || path.has_extension(EXTENSIONS)
            || path.components().any(|part| part.starts_with(b"requirements"))
            || setup.contains(&path.to_string())
    };
    let files = repo.files(tree)?.into_iter().filter(|(path, _)| counts(path));
    Ok(files.fold(setup.to_owned(), |state, (path, entry)| format!("{state}\n{} {path}", entry.id)))
}
