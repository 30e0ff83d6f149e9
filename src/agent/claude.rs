//! Claude Code, kept from the hooks, instructions and servers of the repository under review.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Agent, Call, Failure, Reply, run};
use crate::model::cost::Usage;

const FLAGS: &str = "-p --output-format json --no-session-persistence --safe-mode --restricted \
                     --strict-mcp-config --disable-slash-commands --permission-mode dontAsk --tools Read,Grep,Glob";

#[derive(Deserialize)]
struct Answer {
    /// Set for a 401, an overload or a cut-off answer, though the exit status may be 0.
    #[serde(default)]
    is_error: bool,
    #[serde(default)]
    result: String,
    /// Stands in for `result` when it gives up by itself.
    #[serde(default)]
    errors: Vec<String>,
    api_error_status: Option<u16>,
    stop_reason: Option<String>,
    total_cost_usd: Option<f64>,
    structured_output: Option<Value>,
    #[serde(default, rename = "modelUsage")]
    models: Map<String, Value>,
}

impl Answer {
    fn cause(&self) -> String {
        if self.stop_reason.as_deref() == Some("max_tokens") {
            return "was cut off at its limit on output; raise CLAUDE_CODE_MAX_OUTPUT_TOKENS".into();
        }
        let said = if self.result.is_empty() { self.errors.join("; ") } else { self.result.clone() };
        match self.api_error_status {
            Some(status) => format!("got HTTP {status}: {said}"),
            None => format!("reported an error: {said}"),
        }
    }

    fn usage(&self) -> Usage {
        let sum = |keys: &[&str]| {
            self.models
                .values()
                .flat_map(|usage| keys.iter().filter_map(|key| usage[key].as_u64()))
                .reduce(u64::saturating_add)
        };
        let input_tokens = sum(&["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]);
        Usage { input_tokens, output_tokens: sum(&["outputTokens"]), dollars: self.total_cost_usd }
    }

    /// Side jobs may go to a smaller model, which is listed too. The reviewer is the one that wrote most.
    fn model(&self) -> Option<String> {
        self.models.iter().max_by_key(|(_, usage)| usage["outputTokens"].as_u64()).map(|(name, _)| name.clone())
    }
}

pub fn call(agent: &Agent, call: &Call<'_>) -> Result<Reply, Failure> {
    let command = agent.command(call)?.args(FLAGS.split_whitespace()).arg("--json-schema").arg(call.schema.to_string());
    let command = command.args(agent.entry.model.iter().flat_map(|model| ["--model", model]));
    // Without the first, `@path` in a diff makes it read that file into the prompt.
    let output =
        run(command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1").env("CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "1"))?;
    let answer: Answer = serde_json::from_slice(&output.stdout).map_err(|_| Failure::Passing(output.complaint()))?;
    call.meter.add(answer.usage());
    if answer.is_error || !output.status.success() {
        return Err(Failure::Final(answer.cause()));
    }
    let model = answer.model();
    let text = answer.structured_output.map_or(answer.result, |report| report.to_string());
    Ok(Reply { text, model })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_is_the_one_that_wrote_most() {
        let usage = r#"{"a": {"outputTokens": 9}, "b": {"outputTokens": 800}, "c": {}}"#;
        let answer: Answer = serde_json::from_str(&format!(r#"{{"modelUsage": {usage}}}"#)).unwrap();
        assert_eq!(answer.model().as_deref(), Some("b"));
    }

    #[test]
    fn an_error_with_no_result_has_a_cause() {
        let answer: Answer = serde_json::from_str(r#"{"is_error": true, "errors": ["Gave up"]}"#).unwrap();
        assert_eq!(answer.cause(), "reported an error: Gave up");
    }
}
