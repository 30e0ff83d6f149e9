//! One config file: its keys, and errors that say where a mistake is.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Table;

use super::settings::AgentEntry;
use super::{Limits, Roles, SandboxSettings, Settings};
use crate::base::{Context, Error, Result, decode_input, nearest, require_valid};
use crate::rules::profile::{Overrides, Profile};
use crate::rules::{
    FixPolicy, GatePolicy, OraclePolicy, Policy, ProfileName, ReviewPolicy, TestPolicy,
};

const VERSION: i64 = 1;
/// Each word in the wrong case costs a reading of the whole file.
const MOST_RESPELT: usize = 200;

/// A config file of git-redteam. A committed one cannot hold `agents`, `roles`, `limits` or `sandbox`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    /// The version of this format. Without it, 1.
    version: Option<u32>,
    profile: ProfileName,
    agents: BTreeMap<String, AgentEntry>,
    roles: Roles,
    limits: Limits,
    sandbox: SandboxSettings,
    review: ReviewPolicy,
    gate: GatePolicy,
    rounds: Overrides,
    test: TestPolicy,
    fix: FixPolicy,
    oracle: OraclePolicy,
}

impl File {
    /// `table` is merged from files that `parse` has accepted.
    pub fn of(table: Table) -> Result<Self> {
        table.try_into().cannot("merge the config files")
    }

    pub fn split(self) -> (Settings, Policy) {
        let Self {
            agents,
            roles,
            limits,
            sandbox,
            review,
            gate,
            test,
            fix,
            oracle,
            ..
        } = self;
        let profile = Profile::with(self.profile, &self.rounds);
        (
            Settings {
                agents,
                roles,
                limits,
                sandbox,
            },
            Policy {
                profile,
                review,
                gate,
                test,
                fix,
                oracle,
            },
        )
    }
}

/// Checks a file, and returns only the keys that it sets.
pub fn parse(name: &str, bytes: &[u8]) -> Result<Table> {
    Ok(read(name, bytes)?.1)
}

/// The text of a sound file with our own words in lower case, for editing.
pub fn respelt(name: &str, bytes: &[u8]) -> Result<String> {
    Ok(read(name, bytes)?.0)
}

fn read(name: &str, bytes: &[u8]) -> Result<(String, Table)> {
    let mut text = decode_input(name, bytes)?;
    if let Err(invalid) = require_valid(name, bytes) {
        // A stray byte is harmless in a comment, and only there does its spelling make no difference.
        let spelled = toml::from_str::<Table>(&text).ok();
        if spelled.is_none() || spelled != toml::from_str(&String::from_utf8_lossy(bytes)).ok() {
            return Err(invalid);
        }
    }
    let mut respelt = 0;
    loop {
        let table: Table = toml::from_str(&text).map_err(|error| explain(name, &text, &error))?;
        if let Some(version) = table
            .get("version")
            .and_then(toml::Value::as_integer)
            .filter(|&v| v != VERSION)
        {
            return Err(Error::usage(format!(
                "{name}: it has version {version}, and this program reads {VERSION}"
            ))
            .hint("upgrade git-redteam"));
        }
        let Err(error) = toml::from_str::<File>(&text) else {
            return Ok((text, table));
        };
        // Only the parser knows which words are ours, and which are names and paths whose case matters.
        let is_ours = Unknown::of(&error)
            .is_some_and(|word| word.known.contains(&&*word.typed.to_ascii_lowercase()));
        match error.span().and_then(|span| text.get_mut(span)) {
            Some(word) if is_ours && respelt < MOST_RESPELT => word.make_ascii_lowercase(),
            _ => return Err(explain(name, &text, &error)),
        }
        respelt += 1;
    }
}

/// A key or a value that is none of those allowed in its place.
struct Unknown<'e> {
    what: &'static str,
    typed: &'e str,
    known: Vec<&'e str>,
}

impl<'e> Unknown<'e> {
    /// serde words these as: unknown field `typed`, expected one of `a`, `b`
    fn of(error: &'e toml::de::Error) -> Option<Self> {
        let kinds = [("unknown field", "key"), ("unknown variant", "value")];
        let (_, what) = kinds
            .into_iter()
            .find(|(start, _)| error.message().starts_with(start))?;
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        Some(Self {
            what,
            typed: quoted.next()?,
            known: quoted.collect(),
        })
    }
}

fn explain(name: &str, text: &str, error: &toml::de::Error) -> Error {
    let before = error
        .span()
        .and_then(|span| text.get(..span.start))
        .unwrap_or_default();
    let place = format!("{name}:{}", before.matches('\n').count() + 1);
    let Some(Unknown { what, typed, known }) = Unknown::of(error) else {
        return Error::usage(format!("{place}: {}", error.message().trim()))
            .hint("correct that line, then try again");
    };
    let hint = match nearest(typed, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the {what}s allowed there are: {}", known.join(", ")),
    };
    Error::usage(format!("{place}: unknown {what} `{typed}`")).hint(hint)
}
