//! A hooks folder of our own, for a clone whose `core.hooksPath` names one that we must not write in:
//! it may be tracked, shared with other repositories, rewritten by husky, or absent in a worktree.

use std::path::{Path, PathBuf};

use super::{mentions, remove};
use crate::base::{Context, Error, Result, os};
use crate::git::Repo;
use crate::store::files;

const SCRIPT: &str = include_str!("../../../hooks/forward");
/// In git's common directory. The script goes by it too.
const FOLDER: &str = "redteam/forwarding-hooks";
/// In the path of the folder that the first release kept under `XDG_DATA_HOME`.
pub const OLD_FOLDERS: &str = "/git-redteam/hooks/";
/// Included from `INCLUDE` for as long as the repository is where it was.
const IN_PLACE: &str = "hooks-in-place.gitconfig";
/// Included from the clone's config, so that it outranks whatever husky writes there later.
const INCLUDE: &str = "redteam/hooks.gitconfig";
const ALWAYS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg \
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc sendemail-validate";
/// These run very often or on a server, or change what git does by being there.
const WHERE_PRESENT: &str = "reference-transaction post-index-change push-to-checkout pre-receive update \
    proc-receive post-receive post-update p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit";

/// Any Node project counts, since an install there may set `core.hooksPath`, as husky's does, or empty the hooks folder,
/// as simple-git-hooks does. lefthook and pre-commit do not install beside a `core.hooksPath`.
pub fn is_needed(repo: &Repo) -> Result<bool> {
    let top = repo.top();
    let husky = top.join(".husky").is_dir() || mentions(&top.join("package.json"), "\"husky\"");
    let has_another = super::lefthook::is_used(top) || top.join(".pre-commit-config.yaml").exists();
    Ok(husky
        || (top.join("package.json").exists() && !has_another)
        || !repo.config_values("core.hooksPath")?.is_empty())
}

/// The folder that ours passes each hook on to, if ours is in use.
pub fn target(repo: &Repo) -> Result<Option<String>> {
    let mut paths = repo.config_values("core.hooksPath")?;
    if !paths.last().is_some_and(|path| is_our_folder(path)) {
        return Ok(None);
    }
    paths.retain(|path| !is_our_folder(path));
    Ok(Some(paths.pop().unwrap_or_else(|| {
        repo.common_dir().join("hooks").display().to_string()
    })))
}

fn is_our_folder(path: &str) -> bool {
    path.ends_with(FOLDER) || path.contains(OLD_FOLDERS)
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

/// Only an absolute path serves linked worktrees, and only a relative one a repository that was moved or copied.
fn point_at(repo: &Repo, dir: &Path) -> Result<()> {
    let setting = |path: &str| format!("[core]\n\thooksPath = {}\n", quoted(path));
    files::replace(
        &repo.state_dir().join(IN_PLACE),
        setting(&dir.to_string_lossy()).as_bytes(),
    )?;
    let common = repo.common_dir().to_string_lossy();
    let pattern: String = common
        .chars()
        .flat_map(|c| "*?[\\".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    let mut text = setting(&format!(".git/{FOLDER}"));
    for below in ["", "/"] {
        text += &format!(
            "[includeIf {}]\n\tpath = {IN_PLACE}\n",
            quoted(&format!("gitdir:{pattern}{below}"))
        );
    }
    files::replace(&repo.common_dir().join(INCLUDE), text.as_bytes())
}

pub fn install(repo: &Repo) -> Result<()> {
    let dir = repo.common_dir().join(FOLDER);
    // Other tools may have installed hooks in the old folder.
    for old in repo
        .config_values("core.hooksPath")?
        .iter()
        .filter(|path| path.contains(OLD_FOLDERS))
    {
        for hook in files::paths_in(Path::new(old)) {
            if let Some((name, script)) = hook.file_name().zip(files::read(&hook)?) {
                files::replace_as(&dir.join(name), &script, true)?;
            }
        }
    }
    let write = |name: &str| {
        let path = dir.join(name);
        let script = SCRIPT.replace("@NAME@", name);
        // The gate, or a hook that another tool has installed here since.
        let taken = path.exists() && !mentions(&path, "# Written by git-redteam");
        if taken {
            Ok(())
        } else {
            files::replace_as(&path, script.as_bytes(), true)
        }
    };
    ALWAYS.split_whitespace().try_for_each(write)?;
    point_at(repo, &dir)?;
    if !is_included(repo)? {
        repo.add_config("include.path", INCLUDE)?;
    }
    let theirs = target(repo)?.ok_or_else(|| {
        Error::usage("a core.hooksPath of this worktree, or of the environment, outranks ours")
            .hint("find it with `git config --show-origin core.hooksPath`, and move it under [core] in .git/config")
    })?;
    let theirs = os::in_home(&theirs).unwrap_or_else(|| repo.top().join(theirs));
    WHERE_PRESENT
        .split_whitespace()
        .filter(|name| theirs.join(name).exists())
        .try_for_each(write)
}

fn is_included(repo: &Repo) -> Result<bool> {
    Ok(repo
        .config_values("include.path")?
        .iter()
        .any(|path| path == INCLUDE))
}

/// Returns the folder, if one was in use.
pub fn uninstall(repo: &Repo) -> Result<Option<PathBuf>> {
    if !is_included(repo)? {
        return Ok(None);
    }
    let used = repo
        .config_values("core.hooksPath")?
        .into_iter()
        .rfind(|path| is_our_folder(path));
    repo.remove_config("include.path", INCLUDE)?;
    remove(&repo.common_dir().join(INCLUDE))?;
    remove(&repo.state_dir().join(IN_PLACE))?;
    let own = repo.common_dir().join(FOLDER);
    os::remove_all(&own).cannot(format_args!("remove {}", own.display()))?;
    Ok(used.map(PathBuf::from))
}
