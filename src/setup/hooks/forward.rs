//! A hooks folder of our own, for a clone whose `core.hooksPath` names one that we must not write in:
//! it may be tracked, shared with other repositories, rewritten by husky, or absent in a worktree.

use std::fs;
use std::path::{Path, PathBuf};

use super::{mentions, remove};
use crate::base::{Context, Digest, Error, Result, os};
use crate::config;
use crate::git::Repo;
use crate::store::files;

const SCRIPT: &str = include_str!("../../../hooks/forward");
/// In the path of each such folder. The script goes by it too.
const FOLDERS: &str = "/git-redteam/hooks/";
/// Included from the clone's config, so that it outranks whatever husky writes there later.
const INCLUDE: &str = "redteam/hooks.gitconfig";
const ALWAYS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc sendemail-validate";
/// These run very often or on a server, or change what git does by being there.
const WHERE_PRESENT: &str = "reference-transaction post-index-change push-to-checkout pre-receive update \
    proc-receive post-receive post-update p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit";

/// husky counts before it is installed, since the next `npm install` will set `core.hooksPath`.
pub fn is_needed(repo: &Repo) -> Result<bool> {
    let husky = repo.top().join(".husky").is_dir() || mentions(&repo.top().join("package.json"), "\"husky\"");
    Ok(husky || !repo.config_values("core.hooksPath")?.is_empty())
}

/// The folder that ours passes each hook on to, if ours is in use.
pub fn target(repo: &Repo) -> Result<Option<String>> {
    let mut paths = repo.config_values("core.hooksPath")?;
    if !paths.last().is_some_and(|path| path.contains(FOLDERS)) {
        return Ok(None);
    }
    paths.retain(|path| !path.contains(FOLDERS));
    Ok(Some(paths.pop().unwrap_or_else(|| repo.common_dir().join("hooks").display().to_string())))
}

/// Outside the repository, since the path must be absolute and must still hold when the repository is moved.
fn folder(repo: &Repo) -> Result<PathBuf> {
    let data = config::user_dir("XDG_DATA_HOME", ".local/share")
        .ok_or_else(|| Error::usage("there is no home folder to keep the hooks in").hint("set HOME"))?;
    let name = Digest::of(&[os::bytes_of(repo.common_dir())]);
    Ok(data.join(FOLDERS.trim_matches('/')).join(format!("{name:.16}")))
}

pub fn install(repo: &Repo) -> Result<()> {
    let dir = folder(repo)?;
    let write = |name: &str| {
        let path = dir.join(name);
        let script = SCRIPT.replace("@NAME@", name);
        // The gate, or a hook that another tool has installed here since.
        let taken = path.exists() && !mentions(&path, "# Written by git-redteam");
        if taken { Ok(()) } else { files::replace_as(&path, script.as_bytes(), true) }
    };
    ALWAYS.split_whitespace().try_for_each(write)?;
    let quoted = dir.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
    files::replace(&repo.common_dir().join(INCLUDE), format!("[core]\n\thooksPath = \"{quoted}\"\n").as_bytes())?;
    if !is_included(repo)? {
        repo.add_config("include.path", INCLUDE)?;
    }
    let theirs = target(repo)?.ok_or_else(|| {
        Error::usage("a core.hooksPath of this worktree, or of the environment, outranks ours")
            .hint("find it with `git config --show-origin core.hooksPath`, and move it under [core] in .git/config")
    })?;
    let theirs = os::in_home(&theirs).unwrap_or_else(|| repo.top().join(theirs));
    WHERE_PRESENT.split_whitespace().filter(|name| theirs.join(name).exists()).try_for_each(write)
}

fn is_included(repo: &Repo) -> Result<bool> {
    Ok(repo.config_values("include.path")?.iter().any(|path| path == INCLUDE))
}

/// Returns the folder, if one was in use.
pub fn uninstall(repo: &Repo) -> Result<Option<PathBuf>> {
    if !is_included(repo)? {
        return Ok(None);
    }
    let used = repo.config_values("core.hooksPath")?.into_iter().find(|path| path.contains(FOLDERS));
    repo.remove_config("include.path", INCLUDE)?;
    remove(&repo.common_dir().join(INCLUDE))?;
    // A copy of a clone starts out with the original's folder, which is not its own to delete.
    let own = folder(repo)?;
    if fs::exists(&own).unwrap_or(false) && used.as_deref().map(Path::new) == Some(&own) {
        os::remove_all(&own).cannot(format_args!("remove {}", own.display()))?;
    }
    Ok(used.map(PathBuf::from))
}
