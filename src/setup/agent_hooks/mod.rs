//! Hooks inside a coding agent, which keep it from going round the gate.

pub mod guard;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::settings::{GUARD, STOP, Settings};
use super::exclude::exclude;
use super::hooks::remove;
use crate::base::{Context, Error, Result, decode_exactly, decode_lossy};
use crate::git::Repo;
use crate::store::files;

/// The personal settings of a project, which are not meant to be committed.
const FILE: &str = ".claude/settings.local.json";

const SKILL: &str = ".claude/skills/git-redteam/SKILL.md";

/// Returns the settings files that hold our hooks. None is written unless all can be merged.
pub fn install(repo: &Repo, stop_hook: bool) -> Result<Vec<PathBuf>> {
    let binary = std::env::current_exe().cannot("find this program's own path")?;
    let fallback = binary.parent().unwrap_or(&binary).to_string_lossy();
    let mut edits = Vec::new();
    for path in in_worktrees(repo, FILE)? {
        let before = read(&path)?;
        let mut after = before.clone();
        for hook in [&GUARD].into_iter().chain(stop_hook.then_some(&STOP)) {
            hook.add(&mut after, &fallback).ok_or_else(|| unreadable(&path, "`hooks` must map events to lists"))?;
        }
        edits.push((path, (after != before).then_some(after)));
    }
    if edits.is_empty() {
        return Err(Error::usage("there is no worktree to hold Claude Code's settings").hint("run this in a worktree"));
    }
    exclude(repo, FILE)?;
    exclude(repo, SKILL)?;
    // One that is there already may be the team's own.
    for skill in in_worktrees(repo, SKILL)?.iter().filter(|skill| !skill.exists()) {
        files::replace(skill, include_bytes!("skill.md"))?;
    }
    edits.into_iter().map(|(path, new)| new.map_or(Ok(()), |new| write(&path, new)).map(|()| path)).collect()
}

/// Gives a new worktree the hooks and the skill, if another has them.
pub fn spread(repo: &Repo) -> Result<()> {
    let mut texts = String::new();
    for path in in_worktrees(repo, FILE)? {
        texts += &decode_lossy(&files::read(&path)?.unwrap_or_default());
    }
    if texts.contains("git redteam hook") {
        install(repo, texts.contains("hook claude-stop"))?;
    }
    Ok(())
}

/// Returns the settings files that held our hooks.
pub fn uninstall(repo: &Repo) -> Result<Vec<PathBuf>> {
    let is_ours = |skill: &&PathBuf| fs::read(skill).is_ok_and(|text| text == include_bytes!("skill.md"));
    for skill in in_worktrees(repo, SKILL)?.iter().filter(is_ours) {
        remove(skill)?;
        for folder in skill.ancestors().skip(1).take(2) {
            let _ = fs::remove_dir(folder);
        }
    }
    let mut changed = Vec::new();
    for path in in_worktrees(repo, FILE)? {
        // A broken file that never held our hooks is none of our business.
        if !files::read(&path)?.is_some_and(|bytes| decode_lossy(&bytes).contains("git redteam hook")) {
            continue;
        }
        let before = read(&path)?;
        let mut after = before.clone();
        GUARD.remove(&mut after);
        STOP.remove(&mut after);
        if after == before {
            continue;
        }
        if after.is_empty() && !path.is_symlink() {
            remove(&path)?;
            // This fails, as it should, where the folder holds anything else.
            let _ = path.parent().map(fs::remove_dir);
        } else {
            write(&path, after)?;
        }
        changed.push(path);
    }
    Ok(changed)
}

/// Notes what the Stop hook is about to report, and says whether that differs from its last report here.
pub fn is_news(repo: &Repo, report: &str) -> Result<bool> {
    let path = repo.git_dir().join("redteam-stop-report");
    let known = files::read(&path)?.is_some_and(|last| last == report.as_bytes());
    if !known {
        files::replace(&path, report.as_bytes())?;
    }
    Ok(!known)
}

/// Claude Code reads the main worktree's file from the others, but a bare repository has no main worktree.
fn in_worktrees(repo: &Repo, file: &str) -> Result<Vec<PathBuf>> {
    Ok(repo.worktrees()?.iter().filter(|tree| tree.open().is_some()).map(|tree| tree.path.join(file)).collect())
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("cannot read {} as Claude Code's settings: {cause}", path.display()))
        .hint("it was left as it is; mend it, and run this again")
}

fn read(path: &Path) -> Result<Settings> {
    let name = path.display().to_string();
    let bytes = files::read(path)?.unwrap_or_default();
    let text = decode_exactly(&name, &bytes)?;
    if text.trim().is_empty() {
        return Ok(Settings::new());
    }
    serde_json::from_str(&text).map_err(|cause| unreadable(path, cause))
}

/// Through a link, and with the same permissions, since settings can hold keys.
fn write(path: &Path, settings: Settings) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let before = fs::metadata(&path);
    files::replace(&path, format!("{:#}\n", Value::Object(settings)).as_bytes())?;
    before
        .map_or(Ok(()), |before| fs::set_permissions(&path, before.permissions()))
        .cannot(format_args!("keep the permissions of {}", path.display()))
}
