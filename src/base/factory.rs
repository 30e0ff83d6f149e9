//! The conventions of a project that keeps its specs, cycles and policies in `.factory/`. No other file knows them.

use std::path::{Path, PathBuf};

use super::RepoPath;

const FOLDER: &str = ".factory";
pub const SPECS: &str = ".factory/specs";
pub const POLICIES: &str = ".factory/policies.yaml";

/// A file that may name the cycle in force, and the way to read that name from its text.
pub type CycleSource = (&'static str, fn(&str) -> Option<&str>);

/// The first that names one counts.
pub const CYCLE_SOURCES: [CycleSource; 2] =
    [("current-cycle", first_line), ("STATE.md", cycle_in_state)];

/// The folder, if the project at `root` has one.
pub fn folder_in(root: &Path) -> Option<PathBuf> {
    Some(root.join(FOLDER)).filter(|folder| folder.is_dir())
}

/// The same, if it is a worktree with a history of its own.
pub fn worktree_in(root: &Path) -> Option<PathBuf> {
    folder_in(root).filter(|folder| folder.join(".git").exists())
}

/// Whether a path from the project's root leads into the folder.
pub fn holds(path: &str) -> bool {
    path.strip_prefix(FOLDER)
        .is_some_and(|rest| rest.starts_with('/'))
}

/// A path inside the folder, as seen from the project's root.
pub fn from_root(path: &RepoPath) -> RepoPath {
    RepoPath::new([FOLDER.as_bytes(), b"/", path.as_bytes()].concat())
}

/// Before there were cycles, pass files stood among the specs.
pub fn is_legacy_pass(name: &str) -> bool {
    name.starts_with("adversarial-review-pass-")
}

/// A pass file, which a fresh reviewer must not read.
pub fn is_earlier_review(path: &RepoPath) -> bool {
    path.components().next() == Some(FOLDER.as_bytes())
        && (path.components().any(|part| part == b"adversarial-reviews")
            || is_legacy_pass(&path.name()))
}

fn first_line(text: &str) -> Option<&str> {
    text.lines().map(str::trim).find(|line| !line.is_empty())
}

/// A nested key of the same name belongs to something else, so the least indented counts.
fn cycle_in_state(text: &str) -> Option<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_by_key(|line| line.len() - line.trim_start().len());
    lines
        .into_iter()
        .filter_map(state_value)
        .map(str::trim)
        .find(|name| !name.is_empty())
}

/// The value of a `current_cycle:` line, without quotes or comment.
fn state_value(line: &str) -> Option<&str> {
    let (key, value) = line.split_once(':')?;
    let value = value
        .split(" #")
        .next()?
        .trim_matches([' ', '\t', '"', '\'', '`', '*']);
    let unset = ["null", "~", "none"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word));
    let key = key.trim_matches([' ', '\t', '-', '*', '`', '"']);
    (key.eq_ignore_ascii_case("current_cycle") && !unset).then_some(value)
}
