//! The coding agent's part of `init`, and the hooks that Claude Code calls.

use std::io::IsTerminal;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{CommandOutput, SubjectArgs};
use crate::base::{Context, Error, Result, some_of};
use crate::git::Repo;
use crate::setup::agent_hooks;
use crate::setup::agent_hooks::guard;

#[derive(Clone, Copy, clap::ValueEnum)]
enum CodingAgent {
    Claude,
}

#[derive(clap::Args)]
#[group(id = "coding-agent")]
pub struct Args {
    /// Also keep this coding agent from skipping the gate, or deciding for you
    #[arg(long, value_name = "AGENT")]
    agent_hooks: Option<CodingAgent>,
    /// With --agent-hooks: tell the agent of open findings when it is about to stop
    #[arg(long, requires = "agent_hooks", conflicts_with = "uninstall")]
    stop_hook: bool,
}

impl Args {
    /// `--uninstall --agent-hooks` leaves the gate as it is.
    pub fn is_all_to_do(&self, uninstall: bool) -> bool {
        uninstall && self.agent_hooks.is_some()
    }

    /// Returns the files that were changed, and a line on each.
    pub fn apply(&self, repo: &Repo, uninstall: bool) -> Result<(Vec<PathBuf>, String)> {
        let (paths, did) = match (uninstall, self.agent_hooks) {
            (true, _) => (agent_hooks::uninstall(repo)?, "Took our hooks out of"),
            (false, Some(CodingAgent::Claude)) => {
                (agent_hooks::install(repo, self.stop_hook)?, "Claude Code's hooks are in")
            }
            (false, None) => (Vec::new(), ""),
        };
        let lines = paths.iter().map(|path| format!("{did} {}\n", path.display())).collect();
        Ok((paths, lines))
    }
}

pub fn pre_tool_use() -> Result<CommandOutput> {
    let denial = event()?["tool_input"]["command"].as_str().and_then(|script| guard::check(script).err());
    // Silence, not "allow", which would skip the user's own permission prompt.
    answer(denial.map(|denial| {
        json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": format!("git-redteam: {}", denial.reason()),
        }})
    }))
}

pub fn stop() -> Result<CommandOutput> {
    let event = event()?;
    if event["stop_hook_active"] == true {
        return answer(None);
    }
    if let Some(dir) = event["cwd"].as_str() {
        std::env::set_current_dir(dir).cannot(format_args!("change to {dir}"))?;
    }
    // Outside a repository, or before its first commit, nothing is open.
    if Repo::discover().and_then(|repo| repo.head()).is_err() {
        return answer(None);
    }
    let subject = SubjectArgs::default().resolve()?;
    let verdict = subject.judge()?.verdict;
    // Only ids: a finding's own words are a model's, and here they would be read as instructions.
    let ids: Vec<_> = verdict.blocking().map(|state| state.finding.id.to_string()).collect();
    let report = format!("{} {}", event["session_id"], ids.join(" "));
    if ids.is_empty() || !agent_hooks::is_news(subject.gate.repo(), &report)? {
        return answer(None);
    }
    let reason = format!(
        "git-redteam: open findings block a push: {}. Read them with `git redteam show`. \
         Fix them, commit and run `git redteam review`, or tell the user that they are open.",
        some_of(&ids, 10)
    );
    answer(Some(json!({"decision": "block", "reason": reason})))
}

fn event() -> Result<Value> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Err(Error::usage("this hook reads an event from Claude Code, not from a terminal")
            .hint("`git redteam init --agent-hooks claude` installs it"));
    }
    serde_json::from_reader(stdin.lock()).cannot("read Claude Code's event as JSON")
}

fn answer(decision: Option<Value>) -> Result<CommandOutput> {
    let text = decision.as_ref().map(|decision| format!("{decision}\n")).unwrap_or_default();
    CommandOutput::new(0, &decision.unwrap_or(json!({})), text)
}
