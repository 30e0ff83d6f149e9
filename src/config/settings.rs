//! Settings: which agents a person uses, in which roles, and how much they may spend.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

pub use crate::backend::{AgentEntry, AgentKind};
use crate::base::os;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub agents: BTreeMap<String, AgentEntry>,
    pub roles: Roles,
    pub limits: Limits,
    pub sandbox: SandboxSettings,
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
    /// The commit on which `test.setup` runs, with the network. Without it, `base`, and `test --save` asks.
    pub setup_on: Option<SetupOn>,
    /// On a Mac: let commands listen on ports, and so also reach this machine's own services.
    pub loopback: bool,
    /// More paths that can be read.
    #[serde(deserialize_with = "full_paths")]
    pub read: Vec<PathBuf>,
    /// More paths that can be written.
    #[serde(deserialize_with = "full_paths")]
    pub write: Vec<PathBuf>,
    /// The names of more environment variables to pass in.
    pub env: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SetupOn {
    /// The published commit that the change starts from.
    Base,
    /// The author's last commit, so that a dependency which it adds is installed. Never a fixer's edit.
    Change,
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    let whole = u8::deserialize(input)
        .ok()
        .filter(|&percent| percent <= 100);
    whole.ok_or_else(|| serde::de::Error::custom("expected a whole number from 0 to 100"))
}

fn full_paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
    let in_full = |path: PathBuf| match os::in_home(&path) {
        Some(full) => Ok(full),
        _ if path.is_absolute() => Ok(path),
        _ => Err(serde::de::Error::custom(format!(
            "`{}` must start with / or ~/",
            path.display()
        ))),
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

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, derive_more::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    #[display("bubblewrap")]
    Bubblewrap,
    Landlock,
    #[display("sandbox-exec (untested)")]
    SandboxExec,
    /// No walls at all. Only a person's own config can choose this.
    #[display("none, as your config asks")]
    None,
}
