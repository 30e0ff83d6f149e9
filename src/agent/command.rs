//! Any program that speaks the agent protocol.

use super::{Agent, Call, Failure, Reply, run};
use crate::model::report;

pub fn call(agent: &Agent, call: &Call<'_>) -> Result<Reply, Failure> {
    let output = run(agent.command(call)?)?;
    call.meter.add(report::usage_in(&output.text()));
    if !output.status.success() {
        return Err(Failure::Passing(output.complaint()));
    }
    Ok(Reply { text: output.text(), model: agent.entry.model.clone() })
}
