//! Which of the new files in a fixer's folder are no part of its fix.

use std::collections::HashSet;

use crate::base::RepoPath;

const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .venv .coverage \
    node_modules .eslintcache .parcel-cache .turbo .next .nyc_output .gradle .cache .phpunit.result.cache .DS_Store \
    nohup.out";
const COMPILED: &str = "pyc pyo tsbuildinfo";
const BACKUPS: &str = "bak backup orig rej old tmp swp swo";

/// What running a program leaves behind, even in a project that does not ignore it.
pub fn is_cache(path: &RepoPath) -> bool {
    let is_named = |part: &[u8]| {
        part.ends_with(b".egg-info")
            || CACHES
                .split_whitespace()
                .any(|name| name.as_bytes() == part)
    };
    path.components().any(is_named) || path.has_extension(COMPILED)
}

/// What an editor, `sed -i` or `patch` leaves behind.
pub fn is_backup(path: &RepoPath) -> bool {
    let name = path.name();
    path.has_extension(BACKUPS) || name.ends_with(['~', '#']) || name.starts_with(".#")
}

/// The names in a text, such as `bounds` and `data.old`. One with dots also counts by its parts.
pub fn names_in(text: &str) -> HashSet<&str> {
    let dotted = text.split(|c: char| !c.is_alphanumeric() && !"._-~".contains(c));
    dotted
        .flat_map(|name| name.split('.').chain([name]))
        .collect()
}

/// The name by which code would import a file.
pub fn stem(path: &RepoPath) -> String {
    let name = path.file_name();
    match name.split_once('.') {
        Some((stem, _)) if !stem.is_empty() => stem.to_owned(),
        _ => name.into_owned(),
    }
}

pub fn extension(path: &RepoPath) -> Option<String> {
    Some(path.name().rsplit_once('.')?.1.to_owned())
}
