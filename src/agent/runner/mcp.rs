//! The runner as an MCP server on standard input and output: JSON-RPC, a message a line.
//!
//! It has one tool and no state, so it is not built on the MCP SDK, which would bring an async runtime.

use std::io::{self, BufRead, Write};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::backend::run_tool::{PURPOSE, SERVER, TOOL};
use crate::backend::{RunOutput, RunRequest};

/// The latest first. Tools are listed and called alike in all of them.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

pub fn serve(
    input: impl BufRead,
    mut output: impl Write,
    run: impl Fn(&RunRequest) -> RunOutput,
) -> io::Result<()> {
    for line in input.lines() {
        let message: Value = serde_json::from_str(&line?).unwrap_or_default();
        // A notification has no id, and gets no answer.
        let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
            continue;
        };
        let answer = match result_of(method, &message["params"], &run) {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err((code, why)) => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": why}})
            }
        };
        writeln!(output, "{answer}")?;
        output.flush()?;
    }
    Ok(())
}

fn result_of(
    method: &str,
    params: &Value,
    run: impl Fn(&RunRequest) -> RunOutput,
) -> Result<Value, (i32, String)> {
    match method {
        "initialize" => Ok(json!({
            "protocolVersion": VERSIONS.into_iter().find(|own| params["protocolVersion"] == *own).unwrap_or(VERSIONS[0]),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": SERVER, "version": env!("CARGO_PKG_VERSION")},
        })),
        "ping" => Ok(json!({})),
        "tools/list" => {
            let fields = json!({"command": {"type": "string"}, "before": {"type": "boolean"}, "base": {"type": "boolean"}});
            let schema = json!({"type": "object", "properties": fields, "required": ["command"]});
            Ok(json!({"tools": [{"name": TOOL, "description": PURPOSE, "inputSchema": schema}]}))
        }
        "tools/call" if params["name"] == TOOL => {
            let request = RunRequest::deserialize(&params["arguments"])
                .map_err(|why| (INVALID_PARAMS, why.to_string()))?;
            Ok(json!({"content": [{"type": "text", "text": run(&request).to_string()}]}))
        }
        "tools/call" => Err((INVALID_PARAMS, format!("the only tool is `{TOOL}`"))),
        _ => Err((METHOD_NOT_FOUND, format!("there is no method `{method}`"))),
    }
}
