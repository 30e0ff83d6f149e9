//! How a command ends: a result in both its forms, or an error.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::{Context, Error, Kind, Result};
use crate::checks;

#[derive(Serialize, Deserialize)]
pub struct CommandOutput {
    pub exit: u8,
    pub json: Value,
    pub text: String,
}

/// What any command prints when it cannot do its job.
#[derive(Serialize, JsonSchema)]
pub struct Failed<'a> {
    /// `error`, or `escalated` where a person must decide.
    outcome: &'static str,
    reason: String,
    message: String,
    hint: Option<&'a str>,
}

impl CommandOutput {
    pub fn new(exit: u8, json: &impl Serialize, text: String) -> Result<Self> {
        Ok(Self {
            exit,
            json: serde_json::to_value(json).cannot("write the result as JSON")?,
            text,
        })
    }

    /// Its text has gone to standard error.
    pub fn failed(error: &Error) -> Self {
        let (outcome, reason) = match error.kind {
            Kind::Escalated(reason) => ("escalated", reason.to_string()),
            Kind::Usage => ("error", "usage".into()),
            Kind::Io => ("error", "io".into()),
            Kind::Preflight => ("error", "preflight".into()),
            Kind::Agent | Kind::Overflow => ("error", "agent".into()),
            Kind::Interrupted => ("error", "interrupted".into()),
        };
        let message = checks::mask(&error.message).into_owned();
        let hint = error.hint.as_deref();
        Self {
            exit: error.exit_code(),
            json: json!(Failed {
                outcome,
                reason,
                message,
                hint
            }),
            text: String::new(),
        }
    }
}
