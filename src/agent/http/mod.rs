//! Models behind an HTTP API. We hold the conversation and run the tools; a vendor's file only translates.

mod anthropic;
mod client;
mod ollama;
mod openai;
mod tools;
mod transport;

use serde_json::{Value, json};
use tools::{Tool, Tools};
use transport::Transport;

use super::{Agent, Call, Failure, Reply};
use crate::base::error::{Error, Result};
use crate::config::settings::{AgentEntry, AgentKind};
use crate::rules::cost::Usage;

const TURNS: usize = 20;
/// What tools may add to a conversation whose context is of unknown size.
const TOOL_BYTES: usize = 300_000;
const CLOSING: &str = "Use no more tools. Give your report now, as the JSON object that the brief asks for. \
                       Say in it what you did not get to.";

trait Vendor {
    /// Its usual URL, and the variable that holds the key for that URL.
    fn home(&self) -> (&'static str, Option<&'static str>);
    fn path(&self) -> &'static str;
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

struct Ask<'a> {
    entry: &'a AgentEntry,
    messages: &'a [Value],
    tools: &'a [Tool],
    schema: &'a Value,
    /// The answer must be the report, and no use of a tool.
    closing: bool,
}

struct Turn {
    /// As it is to be sent back.
    message: Value,
    text: String,
    calls: Vec<ToolCall>,
}

struct ToolCall {
    id: Value,
    name: String,
    arguments: Value,
}

fn vendor(kind: AgentKind) -> &'static dyn Vendor {
    match kind {
        AgentKind::Anthropic => &anthropic::Anthropic,
        AgentKind::Ollama => &ollama::Ollama,
        _ => &openai::OpenAi,
    }
}

/// Finds the faults of an entry before anything is paid for.
pub fn validate(agent: &Agent) -> Result<()> {
    let name = &agent.name;
    if agent.entry.model.as_deref().is_none_or(|model| model.trim().is_empty()) {
        return Err(Error::usage(format!("agent `{name}` has no model"))
            .hint(format!("add `model = \"NAME\"` to [agents.{name}]")));
    }
    if agent.entry.url.as_deref().is_some_and(|url| !client::is_plain_url(url)) {
        return Err(Error::usage(format!("agent `{name}` has a url that we cannot use")).hint(format!(
            "write one like {}, with no password or query; a key goes in the variable that api_key_env names",
            vendor(agent.kind).home().0
        )));
    }
    // It is not repeated, as it may well be the key itself.
    let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if agent.entry.api_key_env.as_deref().is_some_and(|name| !is_variable(name)) {
        return Err(Error::usage(format!("agent `{name}` has an api_key_env that is no variable's name"))
            .hint("put the key in an environment variable, and give that variable's name, with no `$`"));
    }
    Ok(())
}

pub fn context_tokens(agent: &Agent) -> Option<usize> {
    let usual = (agent.kind == AgentKind::Ollama).then_some(ollama::CONTEXT_TOKENS);
    agent.entry.context_tokens.map(usize::from).or(usual)
}

pub fn call(agent: &Agent, call: &Call<'_>) -> Result<Reply, Failure> {
    let vendor = vendor(agent.kind);
    let transport = Transport::new(vendor, &agent.entry, call.deadline)?;
    let hide = |text: String| transport.without_key(text);
    match converse(vendor, &transport, agent, call) {
        Ok(reply) => Ok(Reply { text: hide(reply.text), model: reply.model.map(hide) }),
        Err(Failure::Transient(why)) => Err(Failure::Transient(hide(why))),
        Err(Failure::Final(why)) => Err(Failure::Final(hide(why))),
        Err(other) => Err(other),
    }
}

fn converse(vendor: &dyn Vendor, transport: &Transport, agent: &Agent, call: &Call<'_>) -> Result<Reply, Failure> {
    let entry = &agent.entry;
    // At three bytes a token or more, this leaves room for the report.
    let room =
        context_tokens(agent).map_or(TOOL_BYTES, |tokens| tokens.saturating_mul(3).saturating_sub(call.brief.len()));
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
        messages.extend(closing.then(|| user(CLOSING)));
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
