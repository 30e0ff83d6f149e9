//! What to tell a coding agent that runs this program, when the agent's own sandbox or login is why it failed.

use std::env;

use crate::base::{Error, Kind};

const READ_ONLY_IN_CODEX: &str = "this ran inside Codex's sandbox, where .git is read-only. \
    Ask for the same command to be run outside the sandbox";
const OFFLINE_IN_CODEX: &str = "this ran inside Codex's sandbox, which has no network, so no reviewer can be reached. \
    Ask for the same command to be run outside the sandbox";
const CONFINED_IN_CLAUDE: &str = "this ran inside Claude Code's sandbox, which limits what can be written and reached. \
    Ask for the same command to be run outside the sandbox";
const NO_LOGIN_IN_CLAUDE: &str = "this ran inside Claude Code, which keeps its login token from the commands that it \
    runs. Ask the user to run the same command in a terminal of their own, or to run \
    `git redteam init --reviewer caller` once, after which you supply the reviewer through `git redteam brief`";
const ENDED_WITH_THE_COMMAND: &str = "a coding agent's sandbox ends a run in the background as soon as the command that \
    started it returns. Run the review again without --detach, or ask for it to be run outside the sandbox";

/// The same error, with the likely cause at the start of its hint.
pub fn explain(error: Error) -> Error {
    let Some(cause) = cause_of(&error) else {
        return error;
    };
    let hint = match &error.hint {
        Some(own) => format!("{cause}. Also: {own}"),
        None => cause.to_owned(),
    };
    error.hint(hint)
}

pub fn why_a_run_died() -> Option<&'static str> {
    (is_in_codex() || is_in_claude()).then_some(ENDED_WITH_THE_COMMAND)
}

fn cause_of(error: &Error) -> Option<&'static str> {
    let message = error.message.to_lowercase();
    // What the sandboxes of Linux and of macOS answer to a write.
    let was_refused =
        message.contains("read-only file system") || message.contains("operation not permitted");
    // A report that the caller handed in fails with the same kind, and no sandbox is at fault for that.
    let could_not_ask = error.kind == Kind::Agent && message.starts_with("agent ");
    if could_not_ask && is_set("CODEX_SANDBOX_NETWORK_DISABLED") {
        Some(OFFLINE_IN_CODEX)
    } else if was_refused && is_in_codex() {
        Some(READ_ONLY_IN_CODEX)
    } else if could_not_ask && is_in_claude() && message.contains("not logged in") {
        Some(NO_LOGIN_IN_CLAUDE)
    } else if (was_refused || could_not_ask) && is_in_claude() && is_set("SANDBOX_RUNTIME") {
        Some(CONFINED_IN_CLAUDE)
    } else {
        None
    }
}

/// A sandbox that allows the network sets only the last of these on Linux.
fn is_in_codex() -> bool {
    [
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_SANDBOX",
        "CODEX_THREAD_ID",
    ]
    .into_iter()
    .any(is_set)
}

fn is_in_claude() -> bool {
    is_set("CLAUDECODE")
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
