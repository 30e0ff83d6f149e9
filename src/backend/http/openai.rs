//! OpenAI's Chat Completions, which llama.cpp, vLLM and OpenRouter also speak.

use serde_json::{Value, json};

use super::tools::Tool;
use super::{Ask, Failure, ToolCall, Turn, Usage, Vendor, cut_off, list, refused, string, unfinished};

pub struct OpenAi;

impl Vendor for OpenAi {
    const KIND: &str = "openai";
    const DESCRIPTION: Option<&str> = Some("Chat Completions, from OpenAI or any server that speaks it.");
    const DEFAULT_URL: &str = "https://api.openai.com/v1";
    const KEY_VARIABLE: Option<&str> = Some("OPENAI_API_KEY");
    const PATH: &str = "/chat/completions";

    fn request(&self, ask: &Ask<'_>) -> Value {
        let mut body = json!({"model": ask.entry.model, "messages": ask.messages});
        if let Some(most) = ask.entry.max_output_tokens {
            body["max_completion_tokens"] = json!(most);
        }
        // Never both: where a server makes a grammar of the schema, that grammar rules out any use of a tool.
        if ask.closing {
            let schema = json!({"name": "report", "strict": true, "schema": ask.schema});
            body["response_format"] = json!({"type": "json_schema", "json_schema": schema});
        } else {
            body["tools"] = functions(ask.tools);
        }
        body
    }

    fn usage(&self, answer: &Value) -> Usage {
        // OpenRouter's.
        let dollars = answer["usage"]["cost"].as_f64().filter(|cost| *cost >= 0.0);
        Usage { dollars, ..Usage::summed(&[&answer["usage"]], &["/prompt_tokens"], &["/completion_tokens"]) }
    }

    fn turn(&self, answer: &Value) -> Result<Turn, Failure> {
        if answer["system_fingerprint"] == "fp_ollama" {
            return Err(Failure::Final(
                "is Ollama's /v1, which silently drops what does not fit its context; set kind = \"ollama\", \
                 and take /v1 off the url"
                    .into(),
            ));
        }
        let message = &answer["choices"][0]["message"];
        let reason = &answer["choices"][0]["finish_reason"];
        let refusal = string(&message["refusal"]);
        match reason.as_str() {
            _ if !refusal.is_empty() => Err(refused(&refusal)),
            Some("content_filter") => Err(refused("a content filter stopped it")),
            Some("length") => Err(cut_off()),
            Some("stop" | "tool_calls") => Ok(turn(message)),
            _ => Err(unfinished(reason)),
        }
    }

    fn results(&self, results: Vec<(ToolCall, String)>) -> Vec<Value> {
        let message = |(call, text): (ToolCall, _)| json!({"role": "tool", "tool_call_id": call.id, "content": text});
        results.into_iter().map(message).collect()
    }
}

pub fn functions(tools: &[Tool]) -> Value {
    let function = |tool: &Tool| json!({"name": tool.name, "description": tool.purpose, "parameters": tool.schema()});
    tools.iter().map(|tool| json!({"type": "function", "function": function(tool)})).collect()
}

pub fn turn(message: &Value) -> Turn {
    let call = |call: &Value| ToolCall {
        id: call["id"].clone(),
        name: string(&call["function"]["name"]),
        arguments: match &call["function"]["arguments"] {
            Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
            object => object.clone(),
        },
    };
    let calls = list(&message["tool_calls"]).iter().map(call).collect();
    Turn { message: message.clone(), text: string(&message["content"]), calls }
}
