//! Any program that speaks the agent protocol.

use super::{Agent, Call, Failure, Reply, report, run};

pub fn call(agent: &Agent, call: &Call<'_>) -> Result<Reply, Failure> {
    let output = run(agent.command(call)?)?;
    call.meter.add(report::usage_in(&output.text()));
    if !output.status.success() {
        return Err(Failure::Transient(output.describe_failure()));
    }
    Ok(Reply { text: output.text(), model: agent.entry.model.clone() })
}
