//! What a fix may touch.

use crate::base::{Globs, RepoPath, Result, os};
use crate::git::Repo;
use crate::rules::{Delta, FixPolicy};

/// Our own policy, what decides how a file is stored, and what git would run outside the sandbox.
const ALWAYS_FROZEN: &str = "/.redteam.toml /.redteam .gitattributes .githooks .husky .lefthook .lefthook-local \
    /lefthook*.* /.lefthook*.* /.config/lefthook*.* .pre-commit-config.yaml";

/// The folders of this worktree that `core.hooksPath` names.
pub fn hook_folders(repo: &Repo) -> Result<Vec<RepoPath>> {
    let inside = |value: &String| {
        let folder: std::path::PathBuf = repo.top().join(value).components().collect();
        Some(RepoPath::new(os::bytes_of(
            folder.strip_prefix(repo.top()).ok()?,
        )))
    };
    Ok(repo
        .config_values("core.hooksPath")?
        .iter()
        .filter_map(inside)
        .collect())
}

/// Why a change goes out of bounds, if it does. `also_frozen` names files or folders, and holds for new files too.
pub fn breach(policy: &FixPolicy, also_frozen: &[RepoPath], changed: &[Delta]) -> Option<String> {
    let always = Globs::builtin(ALWAYS_FROZEN);
    changed.iter().find_map(|Delta { path, old, .. }| {
        let holds_it = |frozen: &RepoPath| {
            frozen == path || path.ancestors().any(|folder| folder == frozen.as_bytes())
        };
        if always.matches(path)
            || also_frozen.iter().any(holds_it)
            || (old.is_some() && policy.frozen.matches(path))
        {
            return Some(format!("it changed {path}, which is frozen"));
        }
        let allowed = policy.only.is_empty()
            || policy.only.matches(path)
            || (old.is_none() && path.is_test());
        (!allowed).then(|| format!("it changed {path}, which is outside fix.only"))
    })
}
