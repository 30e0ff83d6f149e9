//! Settings: which agents a person uses, in which roles, and how much they may spend.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::rules::finding::display_as_json;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub agents: BTreeMap<String, AgentEntry>,
    pub roles: Roles,
    pub limits: Limits,
    pub sandbox: SandboxSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AgentKind {
    Command,
    Claude,
    Codex,
    Gemini,
    Opencode,
    /// Chat Completions, from OpenAI or any server that speaks it.
    Openai,
    Anthropic,
    Ollama,
    Builtin,
    /// Whoever calls `brief` and `submit`.
    Caller,
}

display_as_json!(AgentKind);

impl AgentKind {
    /// The agent CLIs, in the order in which PATH is searched for them.
    pub const CLIS: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode];

    /// The kinds that we reach over HTTP.
    pub const APIS: [Self; 3] = [Self::Openai, Self::Anthropic, Self::Ollama];

    /// The kinds that work by name, with no entry.
    pub fn ready_made() -> impl Iterator<Item = Self> {
        Self::CLIS.into_iter().chain([Self::Builtin, Self::Caller])
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEntry {
    /// Without it: the agent's name if that is a kind, else `command`.
    pub kind: Option<AgentKind>,
    /// The program and its arguments. For an agent CLI, what to run in place of the one on PATH.
    pub command: Vec<String>,
    pub model: Option<String>,
    /// For one call. Without it, 900.
    pub timeout_secs: Option<NonZeroU64>,
    /// No brief is larger. Without it, 400000.
    pub max_input_bytes: Option<usize>,
    /// The agent to ask when this one fails.
    pub fallback: Option<String>,
    /// Where an HTTP API is. Without it, the vendor's usual address.
    pub url: Option<String>,
    /// The environment variable that holds the API's key.
    pub api_key_env: Option<String>,
    /// Requests to an API in one call, the report included. Without it, 20.
    pub max_turns: Option<NonZeroUsize>,
    /// For one answer of an API.
    pub max_output_tokens: Option<NonZeroUsize>,
    /// The model's context, which briefs and the results of tools are kept within.
    pub context_tokens: Option<NonZeroUsize>,
    /// False for an API or a model that cannot call tools.
    pub tools: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub adversary: Vec<String>,
    /// Reviewers whose findings are shown and never block.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub advisory: Vec<String>,
    /// Without it, the verifier, started afresh.
    pub arbiter: Option<String>,
    /// Without it, the first adversary, started afresh.
    pub verifier: Option<String>,
    /// Without it, the first adversary, started afresh.
    pub fixer: Option<String>,
    /// Another agent, who reviews a sample of sign-offs again. Without it, nobody does.
    pub second_opinion: Option<String>,
}

/// For one command.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_calls: usize,
    /// In and out together. Where an agent reports none, four bytes of a brief count as one.
    pub max_tokens: Option<u64>,
    /// Only what agents report counts.
    pub max_dollars: Option<f64>,
    pub max_secs: Option<u64>,
    /// Agents at work at once, in all the worktrees of a repository together.
    pub max_parallel: NonZeroUsize,
    /// The share of sign-offs that `roles.second_opinion` sees.
    #[serde(deserialize_with = "percent")]
    pub second_opinion_percent: u8,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_calls: 200,
            max_tokens: None,
            max_dollars: None,
            max_secs: None,
            second_opinion_percent: 5,
            max_parallel: NonZeroUsize::new(4).unwrap_or(NonZeroUsize::MIN),
        }
    }
}

/// Where repros and tests run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Without it, the best that works here. `none` runs a model's code with all your rights.
    pub mechanism: Option<Mechanism>,
    /// Run no repro and no test at all.
    pub off: bool,
    /// More paths that can be read.
    #[serde(deserialize_with = "full_paths")]
    pub read: Vec<PathBuf>,
    /// More paths that can be written.
    #[serde(deserialize_with = "full_paths")]
    pub write: Vec<PathBuf>,
    /// The names of more environment variables to pass in.
    pub env: Vec<String>,
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    let whole = u8::deserialize(input).ok().filter(|&percent| percent <= 100);
    whole.ok_or_else(|| serde::de::Error::custom("expected a whole number from 0 to 100"))
}

fn full_paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
    let in_full = |path: PathBuf| match super::in_home(&path) {
        Some(full) => Ok(full),
        _ if path.is_absolute() => Ok(path),
        _ => Err(serde::de::Error::custom(format!("`{}` must start with / or ~/", path.display()))),
    };
    Vec::deserialize(input)?.into_iter().map(in_full).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an agent's name, or a list of names")]
enum Names {
    One(String),
    Many(Vec<String>),
}

fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Ok(match Names::deserialize(input)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    Bubblewrap,
    Landlock,
    SandboxExec,
    /// No walls at all. Only a person's own config can choose this.
    None,
}
