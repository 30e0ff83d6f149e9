//! opencode, as an agent of our own definition. Only the stripped snapshot keeps it from a repository's plugins.

mod config;

use serde_json::{Map, Value, json};
use std::path::Path;

use self::config::Effort;
use super::call::CUT_OFF;
use super::run_tool::{PATIENCE_SECS, SERVER, TOOL};
use super::{AgentEntry, Call, Cli, Failure, Project, Reply, Role, program};
use crate::rules::Usage;

/// With a title, it does not send the brief to a second model to make one up.
const FLAGS: &str = "run --pure --format json --title git-redteam";
pub const CLI: Cli = Cli {
    program: "opencode",
    help: "run --help",
    arguments: &[FLAGS, "--agent --model --variant"],
    instruction_files: &[".opencode", "opencode.json", "opencode.jsonc", "AGENTS.md"],
    // Without the project's config, which we hide, it falls back to a free hosted model that may train on its input.
    needs_model: true,
    check_tools: |_| Ok(()),
    destination,
    denied: config::denied,
    call,
};
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
/// Compaction would put a summary in place of the change under review.
const DISABLED: [&str; 4] = [
    "PROJECT_CONFIG",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
    "AUTOCOMPACT",
];

fn destination(entry: &AgentEntry, _project: &dyn Project) -> Result<String, Failure> {
    let provider = entry
        .model
        .as_deref()
        .unwrap_or_default()
        .split('/')
        .next()
        .unwrap_or_default();
    Ok(format!(
        "opencode's provider `{provider}`, as your own config of opencode has it; the project's is not read"
    ))
}

fn call(call: &Call<'_>) -> Result<Reply, Failure> {
    // An agent of the same name in the user's config would be merged into ours.
    let name = format!("redteam-{}", call.ticket);
    let mut command = program::command(call, CLI.program)?
        .args(FLAGS.split_whitespace())
        .args(["--agent", &name])
        .args(program::model_flag(call.entry))
        .env(
            CONFIG,
            config(
                std::env::var(CONFIG).ok().as_deref(),
                &name,
                call.role,
                call.runner.map(|runner| runner.program),
            )?,
        )
        .env("OPENCODE_DB", ":memory:")
        .without_env(|name| name == "OPENCODE_AUTO_SHARE");
    for what in DISABLED {
        command = command.env(format!("OPENCODE_DISABLE_{what}"), "1");
    }
    let effort = match config::effort(call.entry)? {
        Effort::Variant(name) => {
            command = command.args(["--variant", &name]);
            Some(name)
        }
        Effort::Chosen(name) => name,
    };
    let output = program::run_and_read(command, |printed| {
        for event in program::events(printed).filter(|event| event["type"] == "text") {
            call.transcript
                .add(event["part"]["text"].as_str().unwrap_or_default());
        }
    })?;

    let mut text = String::new();
    let mut reason = None;
    let mut error = None;
    for event in program::events(&output.text()) {
        let part = &event["part"];
        match event["type"].as_str() {
            Some("step_start") => (text, reason) = (String::new(), None),
            Some("text") => text.push_str(part["text"].as_str().unwrap_or_default()),
            Some("step_finish") => {
                call.meter.add(usage(part));
                reason = part["reason"].as_str().map(str::to_owned);
            }
            Some("error") => error = error.or_else(|| Some(failure(&event["error"]))),
            _ => {}
        }
    }
    if let Some(failure) = error {
        return Err(failure);
    }
    match reason.as_deref().filter(|_| output.status.success()) {
        Some("stop") => Ok(Reply {
            text,
            model: call.entry.model.clone(),
            effort,
        }),
        Some("length") => Err(Failure::Final(CUT_OFF.into())),
        Some(reason) => Err(Failure::Final(format!(
            "was stopped before it finished ({reason})"
        ))),
        None => Err(Failure::Transient(output.describe_failure())),
    }
}

/// Ours, over what the user has in the same variable: their provider may be there.
fn config(
    theirs: Option<&str>,
    name: &str,
    role: Role,
    runner: Option<&Path>,
) -> Result<String, Failure> {
    let mut config: Map<String, Value> =
        serde_json::from_str(theirs.filter(|text| !text.is_empty()).unwrap_or("{}")).map_err(
            |cause| Failure::Final(format!("needs {CONFIG} to be a plain JSON object: {cause}")),
        )?;
    // The last rule that matches wins, so `*` comes first.
    let edit = if role == Role::Fixer { "allow" } else { "deny" };
    let mut permission =
        json!({"*": "deny", "edit": edit, "glob": "allow", "grep": "allow", "read": "allow"});
    if let Some(program) = runner {
        permission[format!("{SERVER}_{TOOL}")] = "allow".into();
        let server = json!({"type": "local", "command": [program.to_string_lossy(), "--mcp"], "timeout": PATIENCE_SECS * 1000});
        config.insert("mcp".into(), json!({SERVER: server}));
    }
    let ours = [
        (
            "agent",
            json!({name: {"mode": "primary", "permission": permission}}),
        ),
        ("share", json!("disabled")),
        ("snapshot", json!(false)),
        // Formatters and language servers run code from the repository.
        ("formatter", json!(false)),
        ("lsp", json!(false)),
    ];
    config.extend(ours.map(|(key, value)| (key.to_owned(), value)));
    Ok(Value::Object(config).to_string())
}

fn usage(step: &Value) -> Usage {
    let input = ["/input", "/cache/read", "/cache/write"];
    // It says 0 where it knows no price.
    let dollars = step["cost"].as_f64().filter(|&dollars| dollars > 0.0);
    Usage {
        dollars,
        ..Usage::summed(&[&step["tokens"]], &input, &["/output", "/reasoning"])
    }
}

fn failure(error: &Value) -> Failure {
    let said = error["data"]["message"]
        .as_str()
        .map_or_else(|| error["name"].to_string(), str::to_owned);
    Failure::reported(error["data"]["statusCode"].as_u64(), &said)
}
