//! Ollama's own API. Unlike its `/v1`, it can be told to refuse a prompt that does not fit.

use serde_json::{Value, json};

use super::{Ask, Failure, ToolCall, Turn, Usage, Vendor, cut_off, openai, unfinished};

/// Its own default, 4k on a small machine, holds little more than the instructions.
const CONTEXT_TOKENS: usize = 32_768;
/// Its own default is no limit, and a small model may repeat itself for ever.
const OUTPUT_TOKENS: usize = 8192;

pub struct Ollama;

impl Vendor for Ollama {
    const KIND: &str = "ollama";
    const CONTEXT_TOKENS: Option<usize> = Some(CONTEXT_TOKENS);
    const DEFAULT_URL: &str = "http://127.0.0.1:11434";
    const KEY_VARIABLE: Option<&str> = None;
    const PATH: &str = "/api/chat";

    fn request(&self, ask: &Ask<'_>) -> Value {
        let options = json!({
            "num_ctx": ask.entry.context_tokens.map_or(CONTEXT_TOKENS, usize::from),
            "num_predict": ask.entry.max_output_tokens.map_or(OUTPUT_TOKENS, usize::from),
        });
        // With `truncate` or `shift`, it makes room by forgetting part of the change.
        let mut body = json!({
            "model": ask.entry.model, "messages": ask.messages, "options": options,
            "stream": false, "truncate": false, "shift": false,
        });
        if ask.closing {
            body["format"] = ask.schema.clone();
        } else {
            body["tools"] = openai::functions(ask.tools);
        }
        body
    }

    fn usage(&self, answer: &Value) -> Usage {
        Usage::summed(&[answer], &["/prompt_eval_count"], &["/eval_count"])
    }

    fn turn(&self, answer: &Value) -> Result<Turn, Failure> {
        match answer["done_reason"].as_str() {
            Some("stop") => Ok(openai::turn(&answer["message"])),
            Some("length") => Err(cut_off()),
            _ => Err(unfinished(&answer["done_reason"])),
        }
    }

    fn results(&self, results: Vec<(ToolCall, String)>) -> Vec<Value> {
        let message = |(call, text): (ToolCall, _)| json!({"role": "tool", "tool_name": call.name, "content": text});
        results.into_iter().map(message).collect()
    }
}
