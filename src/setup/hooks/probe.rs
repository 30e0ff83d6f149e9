//! Whether a push from a worktree reaches the gate, found by running its hook with nothing to push.

use std::path::Path;
use std::time::Duration;

use super::{PRE_PUSH, is_ours, lefthook, mentions};
use crate::base::{Command, Result, os};
use crate::git::Repo;

/// With this set, the gate gives `ANSWER` and refuses.
pub const VARIABLE: &str = "REDTEAM_PROBE";
pub const ANSWER: &str = "the gate was reached, and refuses because REDTEAM_PROBE is set";

pub enum Probe {
    Ran,
    /// lefthook's config names the gate. Running it would start the team's other jobs as well.
    Configured,
    /// Why not.
    Missed(String),
}

pub fn run(repo: &Repo) -> Result<Probe> {
    let dir = repo.hooks_dir()?;
    let hook = dir.join("pre-push");
    let missed = |why: &str| Ok(Probe::Missed(format!("{} {why}", hook.display())));
    match hook.metadata() {
        Err(_) => return missed("does not exist"),
        Ok(metadata) if !os::is_executable(&metadata) => return missed("is not executable"),
        Ok(_) => {}
    }
    if mentions(&hook, "call_lefthook") && lefthook::calls_gate(repo.top()) {
        return Ok(Probe::Configured);
    }
    // Another tool's hook may do anything, so it is run only when it has a way to the gate.
    let under_husky = dir.ends_with("_").then(|| dir.with_file_name("pre-push"));
    let calls = |script: &Path| mentions(script, "redteam hook pre-push");
    if !is_ours(&PRE_PUSH.path(&dir)) && !calls(&hook) && !under_husky.as_deref().is_some_and(calls)
    {
        return missed("does not call the gate");
    }
    let remote = repo
        .push_remote(repo.branch().as_deref())
        .unwrap_or_else(|| "origin".into());
    // Through a shell, as git does for a script with no `#!` line.
    let command = Command::new("sh", repo.top())
        .args(["-c", r#""$0" "$@""#])
        .arg(&hook)
        .args([&remote, &remote]);
    match command
        .env(VARIABLE, "1")
        .bounded(Duration::from_secs(30), 1 << 20)
        .run()
    {
        Err(failure) => missed(&failure.to_string()),
        Ok(output)
            if !String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat())
                .contains(ANSWER) =>
        {
            missed(&format!(
                "did not reach the gate: it {}",
                output.describe_failure()
            ))
        }
        Ok(output) if output.status.success() => missed("ignores the gate's refusal"),
        Ok(_) => Ok(Probe::Ran),
    }
}
