//! Edits that became no commit. They may be right all the same, and they have been paid for.

use std::path::{Path, PathBuf};

use super::files;
use crate::base::{Result, TreeId, shell_word};
use crate::git::Repo;

fn folder(repo: &Repo) -> PathBuf {
    repo.state_dir().join("discarded")
}

/// Returns the patch's name.
pub fn keep(repo: &Repo, from: TreeId, to: TreeId) -> Result<String> {
    let name = format!("{from:.7}-{to:.7}.patch");
    files::make_dir(&folder(repo))?;
    repo.write_patch(from, to, 3, &folder(repo).join(&name))?;
    Ok(name)
}

/// The name comes from a record, which may be another clone's.
pub fn find(repo: &Repo, name: &str) -> Option<PathBuf> {
    Some(folder(repo).join(Path::new(name).file_name()?)).filter(|patch| patch.is_file())
}

pub fn command_to_apply(repo: &Repo, patch: &Path) -> String {
    // Below the top, `git apply` passes over the files outside the current folder.
    let is_at_the_top = std::env::current_dir().is_ok_and(|here| here == repo.top());
    let top = if is_at_the_top {
        String::new()
    } else {
        format!(" -C {}", shell_word(&repo.top().to_string_lossy()))
    };
    let head = repo.head().and_then(|head| repo.commit(head));
    let is_of_the_head = |tree: TreeId| {
        let name = patch.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&format!("{tree:.7}"))
    };
    let merge = if head.is_ok_and(|head| is_of_the_head(head.tree)) {
        ""
    } else {
        " --3way"
    };
    format!(
        "git{top} apply{merge} {}",
        shell_word(&patch.to_string_lossy())
    )
}
