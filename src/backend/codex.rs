//! Codex, in its own sandbox and kept from hooks, plugins, servers and the repository's instructions.

use serde_json::Value;
use toml::Table;

use super::call::CUT_OFF;
use super::runner::{PATIENCE_SECS, SERVER};
use super::{Call, Cli, Failure, Reply, Role, own_config, program};
use crate::base::Command;
use crate::rules::Usage;

const FLAGS: &str = "exec --json --ephemeral --skip-git-repo-check --ignore-user-config --ignore-rules \
    --disable hooks --disable multi_agent --disable plugins --disable apps --disable goals \
    -c project_doc_max_bytes=0 -c skills.include_instructions=false -c web_search=\"disabled\" \
    -c approval_policy=\"never\" -c shell_environment_policy.inherit=\"core\"";
const REVIEWER: &str = "--sandbox read-only";
/// The temporary folders hold other snapshots.
const FIXER: &str = "--sandbox workspace-write -c sandbox_workspace_write.exclude_slash_tmp=true \
    -c sandbox_workspace_write.exclude_tmpdir_env_var=true";
pub const CLI: Cli = Cli {
    program: "codex",
    help: "exec --help",
    arguments: &[FLAGS, REVIEWER, FIXER, "--output-schema"],
    instruction_files: &[".codex", ".agents", "AGENTS.md", "AGENTS.override.md"],
    call,
};

/// What we pass on from the user's config, besides the provider: who is asked, as whom, and who else is told.
const KEPT: &str = "model model_provider model_reasoning_effort openai_base_url chatgpt_base_url \
    cli_auth_credentials_store analytics feedback check_for_update_on_startup";

fn call(call: &Call<'_>) -> Result<Reply, Failure> {
    let schema = call.scratch_file("schema.json", &call.schema.to_string())?;
    let mode = if call.role == Role::Fixer { FIXER } else { REVIEWER };
    let command = program::command(call, CLI.program)?.args(FLAGS.split_whitespace()).args(mode.split_whitespace());
    let mut command = with_own_config(command)?.args(program::model_flag(call.entry));
    if let Some(runner) = call.runner {
        let program = runner.program.to_string_lossy().into_owned();
        let patience = PATIENCE_SECS as i64;
        let server = toml::toml! {
        command = program
        args = ["--mcp"]
        required = true
        tool_timeout_sec = patience
        default_tools_approval_mode = "approve"
        };
        command = command.arg("-c").arg(format!("mcp_servers.{SERVER}={}", toml::Value::Table(server)));
    }

    let output = program::run(command.arg("--output-schema").arg(schema).arg("-"))?;

    let mut text = String::new();
    let mut completed = false;
    for event in output.text().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let item = &event["item"];

        match event["type"].as_str() {
            Some("item.completed") if item["type"] == "agent_message" => {
                item["text"].as_str().unwrap_or_default().clone_into(&mut text);
            }
            Some("turn.completed") => {
                completed = true;
                call.meter.add(Usage::summed(&[&event["usage"]], &["/input_tokens"], &["/output_tokens"]));
            }
            Some("turn.failed") => return Err(failure(&event["error"])),
            _ => {}
        }
    }
    if !completed || !output.status.success() {
        return Err(Failure::Transient(output.describe_failure()));
    }
    Ok(Reply { text, model: None })
}

fn failure(error: &Value) -> Failure {
    let said = error["message"].as_str().unwrap_or("no cause given");
    if said.contains("max_output_tokens") { Failure::Final(CUT_OFF.into()) } else { Failure::reported(None, said) }
}

fn with_own_config(mut command: Command) -> Result<Command, Failure> {
    // The whole error would quote the line, which may hold a key.
    let parse = |text: &str| text.parse::<Table>().map_err(|error| error.message().to_owned());
    let config = own_config::read("CODEX_HOME", ".codex", "config.toml", parse)?;
    for (key, value) in KEPT.split_whitespace().filter_map(|key| config.get_key_value(key)) {
        command = command.arg("-c").arg(format!("{key}={value}"));
    }
    let chosen = || {
        let name = config.get("model_provider")?.as_str()?;
        Some((name, config.get("model_providers")?.get(name)?.as_table()?.clone()))
    };
    let Some((name, mut provider)) = chosen() else { return Ok(command) };
    // Every user of the machine can read arguments, so what may be secret travels in the environment.
    if let Some(toml::Value::String(token)) = provider.remove("experimental_bearer_token") {
        command = command.env("REDTEAM_CODEX_TOKEN", token);
        provider.entry("env_key").or_insert("REDTEAM_CODEX_TOKEN".into());
    }
    if let Some(toml::Value::Table(headers)) = provider.remove("http_headers")
        && let toml::Value::Table(variables) = provider.entry("env_http_headers").or_insert(Table::new().into())
    {
        for (index, (header, value)) in headers.iter().enumerate() {
            let variable = format!("REDTEAM_CODEX_HEADER_{index}");
            command = command.env(&variable, value.as_str().unwrap_or_default());
            variables.entry(header).or_insert(variable.into());
        }
    }
    let providers = toml::Value::Table(Table::from_iter([(name.to_owned(), provider.into())]));
    Ok(command.arg("-c").arg(format!("model_providers={providers}")))
}
