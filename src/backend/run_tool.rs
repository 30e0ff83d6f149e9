//! The one way in which an agent runs a command, and the forms in which it is offered.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The names under which an agent CLI knows our MCP server, and its one tool.
pub const SERVER: &str = "redteam";
pub const TOOL: &str = "run";
pub const PURPOSE: &str = "Run a shell `command` in a sandbox, on a fresh copy of your folder as it now stands. \
    With `before`, run it on the code as it was before the change; with `base`, where the story starts.";

/// What an agent CLI is told to wait for the tool. The runner has a shorter limit of its own.
pub const PATIENCE_SECS: u64 = 24 * 3600;

/// How a backend's agent reaches the runner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    /// As the program that `REDTEAM_RUN` names.
    Program,
    /// As a tool of the conversation.
    Tool,
    /// As the tool of an MCP server.
    Server,
}

#[derive(Serialize, Deserialize)]
pub struct RunRequest {
    pub command: String,
    #[serde(default)]
    pub before: Option<bool>,
    #[serde(default)]
    pub base: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct RunOutput {
    pub exit: i32,
    /// Masked and capped.
    pub output: String,
}

impl RunOutput {
    /// The code with which `timeout` and `env` say that they failed, and not the command.
    const NOT_RUN: i32 = 125;

    pub fn failed(printed: &str, why: impl fmt::Display) -> Self {
        Self {
            exit: Self::NOT_RUN,
            output: format!("{printed}[The command gave no result: {why}]\n"),
        }
    }
}

/// As the result of a tool.
impl fmt::Display for RunOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code: {}\n{}", self.exit, self.output)
    }
}

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub run: &'a dyn Fn(&RunRequest) -> RunOutput,
    /// It takes a command as its argument. With `--mcp`, it is the MCP server.
    pub program: &'a Path,
}
