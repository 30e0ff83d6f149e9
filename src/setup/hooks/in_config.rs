//! The gate as a hook in git's config, which git 2.54 and later run and no hook manager touches. Older ones ignore it.

use crate::base::{Context, Result, shell_word};
use crate::git::Repo;

const KEYS: [&str; 2] = ["hook.redteam.command", "hook.redteam.event"];

/// It stands back while the script in the hooks folder is ours, so that a push is judged once.
pub fn install(repo: &Repo) -> Result<()> {
    let binary = std::env::current_exe().cannot("find this program's own path")?;
    let command = format!(
        "gate() {{ own=$(git rev-parse --git-path hooks/pre-push); \
         if test -x \"$own\" && grep -q '^# Installed by git-redteam' \"$own\"; then return; fi; \
         \"$(command -v git-redteam || echo {})\" hook pre-push \"$@\"; }}; gate",
        shell_word(&binary.to_string_lossy())
    );
    if repo.config_values(KEYS[0])? != [command.as_str()] {
        uninstall(repo)?;
        repo.add_config(KEYS[0], &command)?;
        repo.add_config(KEYS[1], "pre-push")?;
    }
    Ok(())
}

pub fn uninstall(repo: &Repo) -> Result<()> {
    for key in KEYS {
        repo.config_values(key)?
            .iter()
            .try_for_each(|value| repo.remove_config(key, value))?;
    }
    Ok(())
}
