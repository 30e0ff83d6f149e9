//! An agent's entry in the config, and the `kind` that picks its backend.

use std::borrow::Cow;
use std::fmt;
use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;

use super::command::AnyCommand;
use super::{BACKENDS, Backend};
use crate::base::display_as_json;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEntry {
    /// Without it: the agent's name if that is a kind, else `command`.
    pub kind: Option<AgentKind>,
    /// The program and its arguments. For an agent CLI, what to run in place of the one on PATH.
    pub command: Vec<String>,
    pub model: Option<String>,
    /// How hard the model thinks. Without it, what you chose in that agent's own config, or else `high`.
    pub effort: Option<Effort>,
    /// For one call. Without it, 900.
    pub timeout_secs: Option<NonZeroU64>,
    /// No brief is larger. Without it, 400000.
    pub max_input_bytes: Option<usize>,
    /// The agent to ask when this one fails.
    pub fallback: Option<String>,
    /// Where an HTTP API is. Without it, where the vendor's own SDK would look.
    pub url: Option<String>,
    /// The environment variable that holds the API's key.
    pub api_key_env: Option<String>,
    /// Requests to an API in one call, the report included. Without it, 20.
    pub max_turns: Option<NonZeroUsize>,
    /// For one answer of an API.
    pub max_output_tokens: Option<NonZeroUsize>,
    /// The model's context, which briefs and the results of tools are kept within.
    pub context_tokens: Option<NonZeroUsize>,
    /// False for a model that cannot call tools. True for a `command` that can search its folder, and so gets a shorter brief.
    pub tools: Option<bool>,
}

/// Not every vendor has every level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Minimal,
    Low,
    Medium,
    #[default]
    High,
    Xhigh,
    Max,
}

display_as_json!(Effort);

impl AgentEntry {
    /// The entry's effort, else what the user has `chosen` in the agent's own config, else the default.
    pub fn effort_or(&self, chosen: Option<&str>) -> String {
        match (self.effort, chosen) {
            (None, Some(chosen)) => chosen.to_owned(),
            (effort, _) => effort.unwrap_or_default().to_string(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum AgentKind {
    Backend(&'static dyn Backend),
    /// The built-in checks, and no model.
    Builtin,
    Caller,
}

impl AgentKind {
    pub const COMMAND: Self = Self::Backend(&AnyCommand);

    pub fn all() -> impl Iterator<Item = Self> {
        BACKENDS
            .iter()
            .copied()
            .map(Self::Backend)
            .chain([Self::Builtin, Self::Caller])
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Backend(backend) => backend.kind(),
            Self::Builtin => "builtin",
            Self::Caller => "caller",
        }
    }

    pub fn backend(self) -> Option<&'static dyn Backend> {
        match self {
            Self::Backend(backend) => Some(backend),
            Self::Builtin | Self::Caller => None,
        }
    }

    /// Whether it works by name, with no entry.
    pub fn is_ready_made(self) -> bool {
        self.backend().is_none_or(|backend| backend.cli().is_some())
    }

    fn description(self) -> Option<&'static str> {
        match self {
            Self::Backend(backend) => backend.description(),
            Self::Builtin => None,
            Self::Caller => Some("Whoever calls `brief` and `submit`."),
        }
    }
}

impl PartialEq for AgentKind {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for AgentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for AgentKind {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name())
    }
}

/// A wrong `kind` is an unknown variant, so that it is explained like any other wrong value.
impl<'de> Deserialize<'de> for AgentKind {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        static NAMES: LazyLock<Vec<&str>> =
            LazyLock::new(|| AgentKind::all().map(AgentKind::name).collect());
        let name = String::deserialize(input)?;
        Self::named(&name).ok_or_else(|| de::Error::unknown_variant(&name, &NAMES))
    }
}

impl JsonSchema for AgentKind {
    fn schema_name() -> Cow<'static, str> {
        "AgentKind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let plain: Vec<&str> = Self::all()
            .filter(|kind| kind.description().is_none())
            .map(Self::name)
            .collect();
        let mut choices = vec![json!({"type": "string", "enum": plain})];
        for kind in Self::all() {
            if let Some(description) = kind.description() {
                choices.push(
                    json!({"type": "string", "const": kind.name(), "description": description}),
                );
            }
        }
        json_schema!({"oneOf": choices})
    }
}
