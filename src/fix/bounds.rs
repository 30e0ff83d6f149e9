//! What a fix may touch.

use crate::base::RepoPath;
use crate::rules::{Delta, FixPolicy, policy};

/// Why a change goes out of bounds, if it does. `also_frozen` holds for new files too.
pub fn breach(policy: &FixPolicy, also_frozen: &[RepoPath], changed: &[Delta]) -> Option<String> {
    changed.iter().find_map(|Delta { path, old, .. }| {
        let is_policy = path.as_bytes() == policy::FILE.as_bytes() || path.as_bytes().starts_with(b".redteam/");
        if is_policy || also_frozen.contains(path) || (old.is_some() && policy.frozen.matches(path)) {
            return Some(format!("it changed {path}, which is frozen"));
        }
        let allowed = policy.only.is_empty() || policy.only.matches(path) || (old.is_none() && path.is_test());
        (!allowed).then(|| format!("it changed {path}, which is outside fix.only"))
    })
}
