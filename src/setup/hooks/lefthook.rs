//! lefthook replaces any hook each time it installs, so its personal config gets a script that calls the gate.

use std::path::{Path, PathBuf};

use super::{PRE_PUSH, is_ours, mentions, remove};
use crate::base::Result;
use crate::git::Repo;
use crate::setup::exclude::exclude;
use crate::store::files;

const CONFIG: &str = "lefthook-local.yml";
const SNIPPET: &str = include_str!("../../../.githooks-templates/lefthook/lefthook.yml");
const SCRIPTS: &str = ".lefthook-local/pre-push";

/// The config files in `top` that lefthook would know by `stem`.
fn configs(top: &Path, stem: &str) -> Vec<PathBuf> {
    let names = ["", ".", ".config/"].into_iter().flat_map(|prefix| {
        ["yml", "yaml", "toml", "json", "jsonc"].map(|ending| format!("{prefix}{stem}.{ending}"))
    });
    names
        .map(|name| top.join(name))
        .filter(|path| path.exists())
        .collect()
}

pub fn is_used(top: &Path) -> bool {
    !configs(top, "lefthook").is_empty()
}

/// Whether lefthook's own hook would call the gate.
pub fn calls_gate(top: &Path) -> bool {
    let named = ["lefthook", "lefthook-local"]
        .iter()
        .flat_map(|stem| configs(top, stem));
    let scripts = [
        top.join(SCRIPTS).join("redteam/pre-push"),
        top.join(".lefthook/pre-push/redteam/pre-push"),
    ];
    scripts.iter().any(|script| script.exists())
        && named
            .into_iter()
            .any(|file| mentions(&file, "redteam/pre-push"))
}

/// Returns the config file, if it wrote one. A person's own is left alone.
pub fn install(repo: &Repo) -> Result<Option<PathBuf>> {
    let top = repo.top();
    if !is_used(top) || calls_gate(top) {
        return Ok(None);
    }
    PRE_PUSH.install(&top.join(SCRIPTS).join("redteam"))?;
    exclude(repo, &format!("{SCRIPTS}/redteam/"))?;
    if !configs(top, "lefthook-local").is_empty() {
        return Ok(None);
    }
    exclude(repo, CONFIG)?;
    files::replace(&top.join(CONFIG), SNIPPET.as_bytes())?;
    Ok(Some(top.join(CONFIG)))
}

pub fn uninstall(repo: &Repo) -> Result<()> {
    let config = repo.top().join(CONFIG);
    let dir = repo.top().join(SCRIPTS).join("redteam");
    if !is_ours(&PRE_PUSH.path(&dir)) {
        return Ok(());
    }
    if files::read(&config)?.as_deref() == Some(SNIPPET.as_bytes()) {
        remove(&config)?;
    }
    PRE_PUSH.uninstall(&dir)?;
    // Only folders that are now empty go.
    let _ = dir.ancestors().take(3).try_for_each(std::fs::remove_dir);
    Ok(())
}
