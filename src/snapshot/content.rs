//! What an agent's snapshot holds, and what is kept out of it.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::checks;
use crate::model::encoding::is_binary;
use crate::model::error::{Context, Result};
use crate::model::history::{Entry, Mode};
use crate::model::path::RepoPath;
use crate::process::os;
use crate::repo::{LfsPointer, Repo};

/// Files and folders from which agent CLIs load instructions, hooks, plugins or servers, at any depth.
const AGENT_FILES: &str = ".claude .codex .gemini .agents .opencode .mcp.json opencode.json opencode.jsonc \
                           agents.md agents.override.md claude.md claude.local.md gemini.md";

/// A larger file is of no use to a reader, and would be copied for each one.
const LARGEST: u64 = 64 << 20;

pub fn is_agent_instruction(path: &RepoPath) -> bool {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| AGENT_FILES.split_whitespace().collect());
    path.components().any(|part| NAMES.iter().any(|name| part.eq_ignore_ascii_case(name.as_bytes())))
}

/// Git refuses such names, but a crafted tree can hold them.
pub fn is_safe(path: &RepoPath) -> bool {
    path.components().all(|part| !matches!(part, b"" | b"." | b"..") && !part.eq_ignore_ascii_case(b".git"))
}

fn is_earlier_review(path: &RepoPath) -> bool {
    let in_factory = path.as_bytes().starts_with(b".factory/");
    in_factory
        && (path.components().any(|part| part == b"adversarial-reviews")
            || path.name().starts_with("adversarial-review-pass-"))
}

pub fn belongs(path: &RepoPath, entry: Entry) -> bool {
    entry.mode != Mode::Submodule && may_hold(path)
}

pub fn may_hold(path: &RepoPath) -> bool {
    is_safe(path) && !is_agent_instruction(path) && !is_earlier_review(path)
}

/// What running a program leaves behind, even in a project that does not ignore it.
pub fn is_dropping(path: &RepoPath) -> bool {
    path.components().any(|part| matches!(part, b"__pycache__" | b".pytest_cache" | b"node_modules" | b".DS_Store"))
}

pub fn for_agent(repo: &Repo, entry: Entry) -> Result<Vec<u8>> {
    let Some(bytes) = repo.blob_within(entry.id, LARGEST)? else {
        return Ok(format!("[This file is larger than {} MB, and was left out of this copy.]\n", LARGEST >> 20).into());
    };
    // What is binary, too large or not in this clone stays a pointer.
    let is_text = |pointer: &LfsPointer| repo.lfs_head(pointer).is_some_and(|head| !is_binary(&head));
    let in_lfs = LfsPointer::of(entry, &bytes).filter(is_text).and_then(|pointer| repo.lfs_content(&pointer, LARGEST));
    Ok(checks::masked_file(&in_lfs.unwrap_or(bytes)))
}

/// Makes each link, then, unless `exact`, takes back those that lead out or nowhere. Only the file system
/// can tell where a chain of links ends.
pub fn write_links(repo: &Repo, root: &Path, links: &[(&RepoPath, &Entry)], exact: bool) -> Result<()> {
    let inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(root));
    let places: Vec<_> = links.iter().map(|(path, _)| root.join(os::path_of(path.as_bytes()))).collect();
    for folder in places.iter().filter_map(|link| link.parent()) {
        fs::create_dir_all(folder).cannot("make a folder in a snapshot")?;
    }
    let mut made = Vec::new();
    for ((_, entry), link) in links.iter().zip(&places) {
        if link.parent().is_some_and(inside) && os::symlink(os::path_of(&repo.blob(entry.id)?), link).is_ok() {
            made.push(link);
        }
    }
    made.retain(|link| !exact && !inside(link));
    made.into_iter().try_for_each(fs::remove_file).cannot("remove a link from a snapshot")
}
