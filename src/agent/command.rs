//! Any program that speaks the agent protocol.

use super::{Agent, Call, Failure, Reply, run};

pub fn call(agent: &Agent, call: &Call<'_>) -> Result<Reply, Failure> {
    let output = run(agent.command(call)?)?;
    if !output.status.success() {
        return Err(Failure::Passing(output.complaint()));
    }
    Ok(Reply { text: output.text(), model: agent.entry.model.clone() })
}
