//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::tools::Tool;
use super::{Ask, Failure, ToolCall, Turn, Usage, Vendor, cut_off, list, overflow, refused, string, unfinished};

/// It wants a limit in every request.
const OUTPUT_TOKENS: usize = 16_000;

pub struct Anthropic;

impl Vendor for Anthropic {
    const KIND: &str = "anthropic";
    const DEFAULT_URL: &str = "https://api.anthropic.com";
    const KEY_VARIABLE: Option<&str> = Some("ANTHROPIC_API_KEY");
    const PATH: &str = "/v1/messages";

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key.to_owned()));
        key.into_iter().chain([("anthropic-version", "2023-06-01".to_owned())]).collect()
    }

    fn request(&self, ask: &Ask<'_>) -> Value {
        let mut body = json!({
            "model": ask.entry.model,
            "max_tokens": ask.entry.max_output_tokens.map_or(OUTPUT_TOKENS, usize::from),
            "messages": ask.messages,
            "output_config": {"format": {"type": "json_schema", "schema": ask.schema}},
        });
        // A conversation that has used tools must go on declaring them.
        if !ask.tools.is_empty() {
            let declared =
                |own: &Tool| json!({"name": own.name, "description": own.purpose, "input_schema": own.schema()});
            body["tools"] = ask.tools.iter().map(declared).collect();
            body["tool_choice"] = json!({"type": if ask.closing { "none" } else { "auto" }});
            // Each turn sends the brief again, which is cheap only from the cache.
            body["cache_control"] = json!({"type": "ephemeral"});
        }
        body
    }

    fn usage(&self, answer: &Value) -> Usage {
        let input = ["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"];
        Usage::summed(&[&answer["usage"]], &input, &["/output_tokens"])
    }

    fn turn(&self, answer: &Value) -> Result<Turn, Failure> {
        let blocks = |kind: &'static str| list(&answer["content"]).iter().filter(move |block| block["type"] == kind);
        let text: String = blocks("text").map(|block| string(&block["text"])).collect();
        let call = |block: &Value| ToolCall {
            id: block["id"].clone(),
            name: string(&block["name"]),
            arguments: block["input"].clone(),
        };
        match answer["stop_reason"].as_str() {
            Some("end_turn" | "tool_use") => Ok(Turn {
                message: json!({"role": "assistant", "content": answer["content"]}),
                text,
                calls: blocks("tool_use").map(call).collect(),
            }),
            Some("refusal") => Err(refused(answer["stop_details"]["explanation"].as_str().unwrap_or(&text))),
            Some("max_tokens") => Err(cut_off()),
            Some(reason @ "model_context_window_exceeded") => Err(overflow(reason)),
            _ => Err(unfinished(&answer["stop_reason"])),
        }
    }

    fn results(&self, results: Vec<(ToolCall, String)>) -> Vec<Value> {
        let block =
            |(call, text): (ToolCall, String)| json!({"type": "tool_result", "tool_use_id": call.id, "content": text});
        let blocks: Vec<Value> = results.into_iter().map(block).collect();
        if blocks.is_empty() { Vec::new() } else { vec![json!({"role": "user", "content": blocks})] }
    }
}
