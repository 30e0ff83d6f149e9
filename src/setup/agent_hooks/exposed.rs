//! Git overwrites an ignored file without asking when a commit brings one of its name. So an agent's file stays ignored
//! only while it holds nothing of the user's, which they may change at any time.
//!
//! All worktrees share `info/exclude`, so the exception for one of them is a `.gitignore` beside the file.

use std::fs;
use std::path::PathBuf;

use itertools::Itertools;

use super::file::AgentFile;
use super::{CODING_AGENTS, is_all_ours};
use crate::base::{Context, Notify, Result};
use crate::git::Repo;
use crate::setup::exclude::{MARK, excluded_for_now, include_again};
use crate::store::files;

/// Where the exception for `file` goes, and its text. `None` if the file is a link that leads out of the worktree.
fn exception(file: &AgentFile<'_>) -> Option<(PathBuf, String)> {
    let real = file.real_path_inside()?;
    let name = real.file_name()?.display();
    Some((
        real.with_file_name(".gitignore"),
        format!("{MARK}!/{name}\n/.gitignore\n"),
    ))
}

pub fn expose_the_users_files(repo: &Repo, notify: &dyn Notify) -> Result<()> {
    let excluded = excluded_for_now(repo)?;
    if excluded.is_empty() {
        return Ok(());
    }
    let names = CODING_AGENTS
        .iter()
        .flat_map(|agent| [agent.file, agent.skill]);
    for (worktree, name) in repo
        .open_worktrees()?
        .iter()
        .cartesian_product(names.unique())
    {
        let file = AgentFile::read(worktree, name)?;
        let Some((path, text)) = exception(&file) else {
            continue;
        };
        if !file.names().iter().any(|name| excluded.contains(name)) {
            continue;
        }
        if !file.exists() || is_all_ours(worktree, name) {
            remove_exception(&file)?;
            continue;
        }
        match files::read(&path)? {
            Some(rules) if rules == text.as_bytes() => continue,
            _ if file.is_tracked()? => continue,
            Some(_) => include_again(repo, &file.names())?,
            None => files::replace(&path, text.as_bytes())?,
        }
        notify.note(&format!(
            "{} has content of your own, so it shows in `git status`: a pull would overwrite an ignored file.",
            file.path.display()
        ));
    }
    Ok(())
}

pub(super) fn remove_exception(file: &AgentFile<'_>) -> Result<()> {
    match exception(file) {
        Some((path, text)) if files::read(&path)?.is_some_and(|own| own == text.as_bytes()) => {
            fs::remove_file(&path).cannot(format_args!("remove {}", path.display()))
        }
        _ => Ok(()),
    }
}
