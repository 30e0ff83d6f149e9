//! Any program that speaks the agent protocol.

use std::time::Duration;

use super::{AgentEntry, Backend, Call, Failure, Project, Reply, program, report};
use crate::base::{Error, Result};

pub struct AnyCommand;

impl Backend for AnyCommand {
    fn kind(&self) -> &'static str {
        "command"
    }

    fn validate(&self, name: &str, entry: &AgentEntry) -> Result<()> {
        if entry.command.is_empty() {
            return Err(Error::usage(format!("agent `{name}` has no command"))
                .hint(format!("add `command = [\"PROGRAM\"]` to [agents.{name}]")));
        }
        Ok(())
    }

    fn check_installed(
        &self,
        _name: &str,
        entry: &AgentEntry,
        _deadline: Duration,
    ) -> Result<(), Failure> {
        program::find(entry, self.kind()).map(drop)
    }

    fn destination(&self, entry: &AgentEntry, _project: &dyn Project) -> Result<String, Failure> {
        Ok(format!(
            "wherever {} sends it",
            program::find(entry, self.kind())?.display()
        ))
    }

    fn call(&self, call: &Call<'_>) -> Result<Reply, Failure> {
        let mut command = program::command(call, self.kind())?;
        if let Some(effort) = call.entry.effort {
            command = command.env("REDTEAM_EFFORT", effort.to_string());
        }
        if let Some(runner) = call.runner {
            command = command.env("REDTEAM_RUN", runner.program);
        }
        let output = program::run_and_read(command, |text| call.transcript.add(text))?;
        let text = output.text();
        call.meter.add(report::usage_in(&text));
        if !output.status.success() {
            return Err(Failure::Transient(output.describe_failure()));
        }
        Ok(Reply {
            text,
            model: call.entry.model.clone(),
            effort: call.entry.effort.map(|effort| effort.to_string()),
        })
    }
}
