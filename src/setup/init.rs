//! `init`: a reviewer, a hook, and on request the team's files.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use toml_edit::{Array, DocumentMut, Item, table, value};

use super::hooks::PRE_PUSH;
use crate::agent::Agent;
use crate::config::{self, Personal};
use crate::model::error::{Context, Error, Result};
use crate::model::event::Assurance;
use crate::model::policy;
use crate::model::text::decode_lossy;
use crate::repo::Repo;
use crate::store::files;

const SHARED: [(&str, &str, bool); 2] = [
    (policy::FILE, include_str!("../../.githooks-templates/redteam.toml"), false),
    (".githooks/pre-push", include_str!("../../.githooks-templates/githooks/pre-push"), true),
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
}

pub fn install(repo: &Repo, reviewer: Option<&str>, shared: bool) -> Result<Setup> {
    let (personal, mut setup) = (Personal::load(&repo.state_dir())?, Setup::default());
    let agent = match reviewer.or(personal.settings.roles.adversary.first().map(String::as_str)) {
        Some(name) => Some(Agent::named(&personal.settings, name)?),
        None => Agent::discover(&personal.settings)?,
    };
    if shared {
        let top = repo.workdir().ok_or_else(|| {
            Error::usage("a bare repository has no place for the team's files").hint("run this in a worktree")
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
    let installed = PRE_PUSH.install(&repo.hooks_dir()?)?;
    Ok(Setup {
        hook: Some(installed.path),
        kept_hook: installed.kept,
        reviewer: agent.map(|agent| agent.name),
        ..setup
    })
}

/// Makes sure that the hook runs in this worktree.
pub fn ensure(repo: &Repo) -> Result<()> {
    PRE_PUSH.install(&repo.hooks_dir()?).map(drop)
}

/// Records and config stay.
pub fn uninstall(repo: &Repo) -> Result<Setup> {
    let removed = PRE_PUSH.uninstall(&repo.hooks_dir()?)?;
    Ok(removed.map_or_else(Setup::default, |removed| Setup {
        hook: Some(removed.path),
        kept_hook: removed.kept,
        ..Setup::default()
    }))
}

/// Edits the clone's config in place, comments and all.
fn choose_reviewer(path: &Path, agent: &Agent, personal: &Personal) -> Result<()> {
    let text = files::read(path)?.map_or_else(|| "version = 1\n".into(), |bytes| decode_lossy(&bytes));
    let mut document: DocumentMut = text.parse().cannot(format_args!("read {}", path.display()))?;
    let mut set = |section: &str, key: &str, words: Vec<String>| {
        let section: &mut Item = document.entry(section).or_insert_with(table);
        section[key] = value(Array::from_iter(words));
    };
    set("roles", "adversary", vec![agent.name.clone()]);
    let counted = &personal.policy.gate.assurance;
    if agent.assurance() != Assurance::Adversarial && !counted.contains(&agent.assurance()) {
        set("gate", "assurance", counted.iter().chain([&agent.assurance()]).map(Assurance::to_string).collect());
    }
    files::replace(path, document.to_string().as_bytes())
}
