//! A list of patterns from a config file or a scope, matched as `.gitignore` would.
//!
//! Unlike git and `gix-glob`, it also reads `*.{md,txt}`, and refuses a broken pattern rather than match nothing.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::RepoPath;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, derive_more::Into)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
#[schemars(with = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    /// Compiled on first use: most runs of the hook never match anything.
    #[into(skip)]
    set: OnceLock<GlobSet>,
}

impl Globs {
    /// For patterns that are part of the program.
    pub fn builtin(patterns: &str) -> Self {
        Self {
            patterns: patterns.split_whitespace().map(str::to_owned).collect(),
            set: OnceLock::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// A pattern that matches a folder matches all that is in it.
    pub fn matches(&self, path: &RepoPath) -> bool {
        self.matches_name(&String::from_utf8_lossy(path.as_bytes()))
    }

    pub fn matches_name(&self, name: &str) -> bool {
        !self.is_empty()
            && (self.set().is_match(name)
                || folders_of(name).any(|folder| self.set().is_match(folder)))
    }

    /// As `matches`, but only the patterns that `names_a_folder` picks can match a folder.
    pub fn matches_file(&self, path: &RepoPath, names_a_folder: impl Fn(&str) -> bool) -> bool {
        let name = String::from_utf8_lossy(path.as_bytes());
        let mut on_folders = folders_of(&name).flat_map(|folder| self.set().matches(folder));
        self.set().is_match(&*name) || on_folders.any(|at| names_a_folder(&self.patterns[at]))
    }

    fn set(&self) -> &GlobSet {
        self.set.get_or_init(|| {
            GlobSet::new(
                self.patterns
                    .iter()
                    .filter_map(|pattern| compile(pattern).ok()),
            )
            .unwrap_or_default()
        })
    }
}

fn folders_of(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(at, _)| &name[..at])
}

/// A pattern with no slash matches at any depth.
fn compile(pattern: &str) -> Result<Glob, globset::Error> {
    let pattern = pattern.trim_end_matches('/');
    let anchored = match pattern.strip_prefix("./").or(pattern.strip_prefix('/')) {
        Some(rest) => rest.to_owned(),
        None if pattern.contains('/') || pattern == "**" => pattern.to_owned(),
        None => format!("**/{pattern}"),
    };
    GlobBuilder::new(&anchored).literal_separator(true).build()
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        patterns
            .iter()
            .try_for_each(|pattern| compile(pattern).map(drop))?;
        Ok(Self {
            patterns,
            set: OnceLock::new(),
        })
    }
}

/// The reports that `pattern` names, from `root`: the `.xml` files below a folder, or the files that a glob matches.
/// `None` where it is the name of one file. No link is followed below the fixed start of the pattern.
pub fn reports_matching(root: &Path, pattern: &Path) -> Option<Vec<PathBuf>> {
    let is_glob = |part: &std::ffi::OsStr| part.to_string_lossy().contains(['*', '?', '[', '{']);
    let whole = root.join(pattern);
    let (start, rest) = if whole.is_dir() {
        (whole, PathBuf::from("**/*.xml"))
    } else if whole.exists() || !pattern.iter().any(is_glob) {
        return None;
    } else {
        let fixed: PathBuf = pattern.iter().take_while(|part| !is_glob(part)).collect();
        (
            root.join(fixed),
            pattern.iter().skip_while(|part| !is_glob(part)).collect(),
        )
    };
    let glob = GlobBuilder::new(&rest.to_string_lossy())
        .literal_separator(true)
        .build()
        .ok()?
        .compile_matcher();
    let is_entered = |found: &walkdir::DirEntry| {
        found.depth() == 0 || !matches!(found.file_name().to_str(), Some(".git" | "node_modules"))
    };
    let files = WalkDir::new(&start)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_entered)
        .flatten();
    let paths = files
        .filter(|found| found.file_type().is_file())
        .map(walkdir::DirEntry::into_path);
    Some(
        paths
            .filter(|path| {
                path.strip_prefix(&start)
                    .is_ok_and(|below| glob.is_match(below))
            })
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_as_in_gitignore() {
        let globs = Globs::builtin("*.snap vendor/ src/*.rs /top");
        for name in ["a.snap", "x/y/a.snap", "vendor/a/b", "src/a.rs", "top"] {
            assert!(globs.matches_name(name), "{name}");
        }
        for name in ["a.snapshot", "vendored/a", "src/x/a.rs", "x/top"] {
            assert!(!globs.matches_name(name), "{name}");
        }
    }
}
