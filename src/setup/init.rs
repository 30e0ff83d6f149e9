//! `init`: a reviewer, a hook, and on request the team's files.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use toml::Value;

use super::config_file;
use super::hooks::in_config;
use super::hooks::{Installed, PRE_PUSH, forward, lefthook};
use crate::agent::Agent;
use crate::base::{Error, Result};
use crate::config;
use crate::config::Personal;
use crate::git::Repo;
use crate::rules::{Assurance, policy};
use crate::snapshot;
use crate::store::files;

const SHARED: [(&str, &str, bool); 2] = [
    (
        policy::FILE,
        include_str!("../../.githooks-templates/redteam.toml"),
        false,
    ),
    (
        ".githooks/pre-push",
        include_str!("../../.githooks-templates/githooks/pre-push"),
        true,
    ),
];

/// What `init` did.
#[derive(Default, Serialize, JsonSchema)]
pub struct Setup {
    pub hook: Option<PathBuf>,
    /// The hook that was there before, which still runs; after `--uninstall`, which was put back.
    pub kept_hook: Option<PathBuf>,
    pub reviewer: Option<String>,
    pub written: Vec<PathBuf>,
    /// Shared files that were there already, and were left alone.
    pub unchanged: Vec<PathBuf>,
    /// The hooks folder that git was using, whose hooks now run by way of ours.
    pub forwards_to: Option<String>,
    /// Remotes that had no fetch refspec and were given one. Until they are fetched, nothing counts as published.
    pub to_fetch: Vec<String>,
    pub post_commit_hook: Option<PathBuf>,
    /// The files of a coding agent that were changed.
    pub agent_settings: Vec<PathBuf>,
    /// The manual page that `git redteam --help` shows.
    pub manual: Option<PathBuf>,
}

impl Setup {
    pub fn of(hook: Option<Installed>) -> Self {
        hook.map_or_else(Self::default, |hook| Self {
            hook: Some(hook.path),
            kept_hook: hook.kept,
            ..Self::default()
        })
    }
}

pub fn install(repo: &Repo, reviewer: Option<&str>, shared: bool) -> Result<Setup> {
    let personal = Personal::load(&repo.state_dir())?;
    let mut setup = Setup::default();
    let agent = match reviewer.or(personal
        .settings
        .roles
        .adversary
        .first()
        .map(String::as_str))
    {
        Some(name) => Some(Agent::named(&personal.settings, name)?),
        None => Agent::discover(&personal.settings)?,
    };
    if shared {
        let top = repo.workdir().ok_or_else(|| {
            Error::usage("a bare repository has no place for the team's files")
                .hint("run this in a worktree")
        })?;
        for (name, content, executable) in SHARED {
            let path = top.join(name);
            if path.symlink_metadata().is_ok() {
                setup.unchanged.push(path);
            } else {
                files::replace_as(&path, content.as_bytes(), executable)?;
                setup.written.push(path);
            }
        }
    }
    if let (Some(agent), Some(_)) = (&agent, reviewer) {
        let path = config::clone_file(&repo.state_dir());
        choose_reviewer(&path, agent, &personal)?;
        setup.written.push(path);
    }
    let installed = place(repo)?;
    for worktree in repo.open_worktrees()? {
        setup.written.extend(lefthook::install(&worktree)?);
    }
    setup.forwards_to = forward::target(repo)?;
    for remote in repo
        .remotes()
        .into_iter()
        .filter(|remote| repo.config(&format!("remote.{remote}.fetch")).is_none())
    {
        // A remote that only the user's own config speaks of is none of this clone's.
        if repo.config(&format!("remote.{remote}.url")).is_some() {
            repo.add_config(
                &format!("remote.{remote}.fetch"),
                &format!("+refs/heads/*:refs/remotes/{remote}/*"),
            )?;
            setup.to_fetch.push(remote);
        }
    }
    let kept_hook = installed.kept.filter(|_| setup.forwards_to.is_none());
    Ok(Setup {
        hook: Some(installed.path),
        kept_hook,
        reviewer: agent.map(|agent| agent.name),
        ..setup
    })
}

/// Makes sure that the hook runs in this worktree.
pub fn ensure(repo: &Repo) -> Result<()> {
    place(repo)?;
    lefthook::install(repo).map(drop)
}

/// Puts the hook back where another tool has displaced it since `init`. Says whether it had to.
pub fn mend(repo: &Repo) -> Result<bool> {
    if !marker(repo).exists() {
        return Ok(false);
    }
    // Every command comes this way, and asking git takes as long as many of them do.
    let dir = match repo.config("core.hooksPath") {
        Some(_) => repo.hooks_dir()?,
        None => repo.common_dir().join("hooks"),
    };
    let hook = PRE_PUSH.path(&dir);
    let runs = hook
        .metadata()
        .is_ok_and(|file| crate::base::os::is_executable(&file));
    let displaced = !(runs && super::hooks::is_ours(&hook));
    if displaced || dir.to_string_lossy().contains(forward::OLD_FOLDERS) {
        ensure(repo)?;
    }
    Ok(displaced)
}

pub fn warning_of_jj(repo: &Repo) -> Option<&'static str> {
    repo.top()
        .join(".jj")
        .is_dir()
        .then_some("`jj git push` runs no hook, so the gate does not see it")
}

/// There from `init` until `init --uninstall`.
fn marker(repo: &Repo) -> PathBuf {
    repo.state_dir().join("installed")
}

fn place(repo: &Repo) -> Result<Installed> {
    if forward::is_needed(repo)? {
        forward::install(repo)?;
    }
    let installed = PRE_PUSH.install(&repo.hooks_dir()?)?;
    in_config::install(repo)?;
    files::replace(&marker(repo), b"")?;
    Ok(installed)
}

/// Records and config stay.
pub fn uninstall(repo: &Repo) -> Result<Setup> {
    super::hooks::remove(&marker(repo))?;
    snapshot::disk::clear(repo)?;
    in_config::uninstall(repo)?;
    for worktree in repo.open_worktrees()? {
        lefthook::uninstall(&worktree)?;
    }
    let forwarding = forward::uninstall(repo)?.map(|path| Installed { path, kept: None });
    let in_use = PRE_PUSH.uninstall(&repo.hooks_dir()?)?;
    let removed = forwarding
        .or(in_use)
        .or(PRE_PUSH.uninstall(&repo.common_dir().join("hooks"))?);
    Ok(Setup::of(removed))
}

fn choose_reviewer(path: &Path, agent: &Agent, personal: &Personal) -> Result<()> {
    let mut entries = vec![(
        "roles",
        "adversary",
        Some(Value::from(vec![agent.name.as_str()])),
    )];
    let earlier = personal
        .settings
        .roles
        .adversary
        .first()
        .and_then(|name| Agent::named(&personal.settings, name).ok())
        .map(|agent| agent.assurance());
    let counted = &personal.policy.gate.assurance;
    if agent.assurance() != Assurance::Adversarial && !counted.contains(&agent.assurance()) {
        let own = agent.assurance();
        entries.push((
            "gate",
            "assurance",
            Some(
                counted
                    .iter()
                    .chain([&own])
                    .map(Assurance::to_string)
                    .collect::<Vec<_>>()
                    .into(),
            ),
        ));
    } else if let Some(weaker) =
        earlier.filter(|&earlier| earlier < Assurance::Human && earlier != agent.assurance())
    {
        // It counted for that reviewer's sake.
        entries.push((
            "gate",
            "assurance",
            Some(
                counted
                    .iter()
                    .filter(|&&own| own != weaker)
                    .map(Assurance::to_string)
                    .collect::<Vec<_>>()
                    .into(),
            ),
        ));
    }
    config_file::set(path, entries)
}
