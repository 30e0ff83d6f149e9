//! Claude Code, kept from the hooks, instructions and servers of the repository under review.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Agent, Call, Failure, Reply, run};

const FLAGS: &str = "-p --output-format json --no-session-persistence --safe-mode --restricted \
                     --strict-mcp-config --disable-slash-commands --permission-mode dontAsk --tools Read,Grep,Glob";

#[derive(Deserialize)]
struct Answer {
    /// Set for a 401, an overload or a cut-off answer, though the exit status may be 0.
    #[serde(default)]
    is_error: bool,
    #[serde(default)]
    result: String,
    structured_output: Option<Value>,
    #[serde(default, rename = "modelUsage")]
    models: Map<String, Value>,
}

pub fn call(agent: &Agent, call: &Call<'_>) -> Result<Reply, Failure> {
    let command = agent.command(call)?.args(FLAGS.split_whitespace()).arg("--json-schema").arg(call.schema.to_string());
    let command = command.args(agent.entry.model.iter().flat_map(|model| ["--model", model]));
    // Without the first, `@path` in a diff makes it read that file into the prompt.
    let output =
        run(command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1").env("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "1"))?;
    let answer: Answer = serde_json::from_slice(&output.stdout).map_err(|_| Failure::Passing(output.complaint()))?;
    if answer.is_error || !output.status.success() {
        return Err(Failure::Final(format!("reported an error: {}", answer.result)));
    }
    let text = answer.structured_output.map_or(answer.result, |report| report.to_string());
    Ok(Reply { text, model: answer.models.keys().next().cloned() })
}
