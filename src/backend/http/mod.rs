//! Models behind an HTTP API. We hold the conversation and run the tools; a vendor's file only translates.

pub mod anthropic;
mod client;
pub mod ollama;
pub mod openai;
mod tools;
mod transport;

use serde_json::{Value, json};
use tools::{Tool, Tools};
use transport::Transport;

use super::Offer;
use super::{AgentEntry, Backend, Call, Failure, Reply};
use crate::base::{Error, Result};
use crate::rules::Usage;

const TURNS: usize = 20;
/// What tools may add to a conversation whose context is of unknown size.
const TOOL_BYTES: usize = 300_000;
const CLOSING: &str = "Use no more tools. Give your report now, as the JSON object that the brief asks for. \
                       Say in it what you did not get to.";

/// The backend for a vendor's API.
pub struct Http<V>(pub V);

pub trait Vendor: Sync {
    /// Its `kind` in the config.
    const KIND: &str;
    /// What the config's schema says of it, where the name is not enough.
    const DESCRIPTION: Option<&str> = None;
    /// The model's context, where the entry gives none.
    const CONTEXT_TOKENS: Option<usize> = None;
    const DEFAULT_URL: &str;
    /// The variable that holds the key for `DEFAULT_URL`.
    const KEY_VARIABLE: Option<&str>;
    /// Added to the URL.
    const PATH: &str;

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
    }
    fn request(&self, ask: &Ask<'_>) -> Value;
    fn usage(&self, answer: &Value) -> Usage;
    /// Fails unless the model finished its turn.
    fn turn(&self, answer: &Value) -> Result<Turn, Failure>;
    /// The messages that hand back what tools gave.
    fn results(&self, results: Vec<(ToolCall, String)>) -> Vec<Value>;
}

pub struct Ask<'a> {
    entry: &'a AgentEntry,
    messages: &'a [Value],
    tools: &'a [Tool],
    schema: &'a Value,
    /// The answer must be the report, and no use of a tool.
    closing: bool,
}

pub struct Turn {
    /// As it is to be sent back.
    message: Value,
    text: String,
    calls: Vec<ToolCall>,
}

pub struct ToolCall {
    id: Value,
    name: String,
    arguments: Value,
}

impl<V: Vendor> Backend for Http<V> {
    fn kind(&self) -> &'static str {
        V::KIND
    }

    fn description(&self) -> Option<&'static str> {
        V::DESCRIPTION
    }

    fn default_context_tokens(&self) -> Option<usize> {
        V::CONTEXT_TOKENS
    }

    fn offer(&self, entry: &AgentEntry) -> Option<Offer> {
        self.can_search(entry).then_some(Offer::Tool)
    }

    fn can_search(&self, entry: &AgentEntry) -> bool {
        entry.tools != Some(false)
    }

    fn validate(&self, name: &str, entry: &AgentEntry) -> Result<()> {
        if entry.model.as_deref().is_none_or(|model| model.trim().is_empty()) {
            return Err(Error::usage(format!("agent `{name}` has no model"))
                .hint(format!("add `model = \"NAME\"` to [agents.{name}]")));
        }
        if entry.url.as_deref().is_some_and(|url| !client::is_plain_url(url)) {
            return Err(Error::usage(format!("agent `{name}` has a url that we cannot use")).hint(format!(
                "write one like {}, with no password or query; a key goes in the variable that api_key_env names",
                V::DEFAULT_URL
            )));
        }
        // It is not repeated, as it may well be the key itself.
        let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if entry.api_key_env.as_deref().is_some_and(|name| !is_variable(name)) {
            return Err(Error::usage(format!("agent `{name}` has an api_key_env that is no variable's name"))
                .hint("put the key in an environment variable, and give that variable's name, with no `$`"));
        }
        Ok(())
    }

    fn call(&self, call: &Call<'_>) -> Result<Reply, Failure> {
        let transport = Transport::new(&self.0, call.entry, call.deadline, call.excused)?;
        let hide = |text: String| transport.without_key(text);
        match converse(&self.0, &transport, call) {
            Ok(reply) => Ok(Reply { text: hide(reply.text), model: reply.model.map(hide) }),
            Err(Failure::Transient(why)) => Err(Failure::Transient(hide(why))),
            Err(Failure::Final(why)) => Err(Failure::Final(hide(why))),
            Err(other) => Err(other),
        }
    }
}

fn converse<V: Vendor>(vendor: &V, transport: &Transport, call: &Call<'_>) -> Result<Reply, Failure> {
    let entry = call.entry;
    let context = entry.context_tokens.map(usize::from).or(V::CONTEXT_TOKENS);
    // At three bytes a token or more, this leaves room for the report.
    let room = context.map_or(TOOL_BYTES, |tokens| tokens.saturating_mul(3).saturating_sub(call.brief.len()));
    let mut tools = Tools::new(call, room)?;
    let offered = if entry.tools == Some(false) { Vec::new() } else { tools.offered() };
    let mut turns_left = entry.max_turns.map_or(TURNS, usize::from);
    let mut closing = offered.is_empty() || turns_left == 1;
    let mut messages = vec![user(call.brief)];
    loop {
        let ask = Ask { entry, messages: &messages, tools: &offered, schema: call.schema, closing };
        let answer = transport.post(&vendor.request(&ask))?;
        call.meter.add(vendor.usage(&answer));
        let turn = vendor.turn(&answer)?;
        if turn.calls.is_empty() && (closing || is_report(&turn.text, call.schema)) {
            return Ok(Reply { text: turn.text, model: answer["model"].as_str().map(str::to_owned) });
        }
        if closing {
            return Err(Failure::Transient("asked for tools when its report was due".into()));
        }
        if call.meter.is_spent() {
            return Err(Failure::OverBudget);
        }
        tracing::info!(tools = turn.calls.len(), "took a turn");
        turns_left -= 1;
        closing = turn.calls.is_empty() || turns_left == 1;
        if !turn.calls.is_empty() || !turn.text.trim().is_empty() {
            messages.push(turn.message);
        }
        let mut results = Vec::new();
        for wanted in turn.calls {
            transport.time_left()?;
            let result = tools.run(&wanted.name, &wanted.arguments);
            results.push((wanted, result));
        }
        messages.extend(vendor.results(results));
        closing |= tools.are_spent();
        if closing {
            messages.push(user(CLOSING));
        }
    }
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

/// Whether an answer has the report's shape already, so that no turn is spent on restating it.
fn is_report(text: &str, schema: &Value) -> bool {
    let object = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
    let Some(Ok(Value::Object(fields))) = object.map(serde_json::from_str) else { return false };
    fields.contains_key("ticket") && fields.keys().filter(|name| schema["properties"].get(name).is_some()).count() > 1
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn cut_off() -> Failure {
    Failure::Final("was cut off before its report was whole; raise its max_output_tokens, or its context".into())
}

fn refused(said: &str) -> Failure {
    Failure::Final(format!("refused to answer: {}", if said.is_empty() { "it gave no reason" } else { said }))
}

fn overflow(said: &str) -> Failure {
    Failure::Final(format!(
        "ran out of context; give the model more, or set context_tokens to what it has, or lower max_input_bytes ({said})"
    ))
}

fn unfinished(reason: &Value) -> Failure {
    match reason.as_str() {
        Some(reason) => Failure::Transient(format!("stopped for the reason `{reason}`, with no report")),
        None => Failure::Transient("gave no finished answer in the form of its kind; check its url and kind".into()),
    }
}
