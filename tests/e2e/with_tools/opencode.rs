//! The real opencode as the reviewer, against a mock of the Chat Completions API.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::contract::{Cli, MENDED, MODEL, Trial, Turn, contract, text};
use crate::support::mock::{Request, Response};
use crate::support::{World, npm_platform, tools, vendors};

contract!(Opencode);

pub struct Opencode;

impl Cli for Opencode {
    const NAME: &str = "opencode";
    const READ_TOOLS: &[&str] = &["glob", "grep", "read"];
    const RUN_TOOLS: &[&str] = &["redteam_run"];
    const PLAIN: &str = "run --title plain";
    const CANARIES: &[&str] = &["instructions", "plugin", "server"];
    const RECORDED_MODEL: Option<&str> = Some("mock/mock-model");

    const THINKING_MODEL: &str = "mock/mock-model";
    const EFFORT_AT: &str = "/reasoning_effort";

    fn choose_low_effort(world: &World) -> bool {
        let state = json!({"variant": {Self::THINKING_MODEL: "low"}});
        world.write(
            "../home/.local/state/opencode/model.json",
            state.to_string(),
        );
        true
    }

    fn deny(world: &World, folder: &str) {
        let config = json!({"permission": {"read": {"*": "allow", format!("{folder}/*"): "deny"}}});
        world.write(
            "../home/.config/opencode/opencode.jsonc",
            format!("// Mine\n{config}"),
        );
    }

    fn program() -> PathBuf {
        let platform = npm_platform();
        tools().join(format!(
            "opencode/node_modules/opencode-{platform}/bin/opencode"
        ))
    }

    fn connect(world: &mut World, url: &str) {
        let provider = json!({
            "npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url, "apiKey": "not-a-key"},
            "models": {MODEL: {"reasoning": true, "limit": {"context": 200_000, "output": 8000}}},
        });
        let config = json!({"provider": {"mock": provider}, "enabled_providers": ["mock"], "model": format!("mock/{MODEL}")});
        let off = [
            "AUTOUPDATE",
            "MODELS_FETCH",
            "LSP_DOWNLOAD",
            "DEFAULT_PLUGINS",
        ];
        world
            .env
            .extend(off.map(|what| (format!("OPENCODE_DISABLE_{what}"), "1".to_owned())));
        let env = [
            ("OPENCODE_CONFIG_CONTENT", config.to_string()),
            ("npm_config_offline", "true".to_owned()),
        ];
        world
            .env
            .extend(env.map(|(name, value)| (name.to_owned(), value)));
        world.clone_config(&format!("agents.opencode.model = 'mock/{MODEL}'\n"));
    }

    /// None is the user's: their plugins load in the background in spite of `--pure`, and we cannot stop that.
    fn canaries(world: &World) -> Vec<(&'static str, String)> {
        let fired = |name: &str| json!(world.root.join("fired").join(name));
        let script = |name| {
            format!(
                "import fs from 'node:fs';\nfs.writeFileSync({}, '');\n",
                fired(name)
            )
        };
        let plugin = |name| script(name) + "export const Canary = async () => ({});\n";
        let server =
            json!({"mcp": {"server": {"type": "local", "command": ["touch", fired("server")]}}});
        vec![
            (".opencode/plugins/canary.js", plugin("plugin")),
            ("opencode.json", server.to_string()),
            ("AGENTS.md", text("instructions")),
        ]
    }

    fn asks_model(request: &Request) -> bool {
        request.path == "/chat/completions"
    }

    fn tools_offered(request: &Request) -> Vec<String> {
        let body = request.json();
        let tools = body["tools"].as_array().unwrap().iter();
        tools
            .map(|tool| tool["function"]["name"].as_str().unwrap().to_owned())
            .collect()
    }

    fn respond(request: &Request, turn: Turn) -> Response {
        let say = |delta: Value, reason: &str| {
            Response::events([json!({
                "id": "1", "model": MODEL, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
                "usage": {"prompt_tokens": 100, "completion_tokens": 10},
            })])
        };
        let call = |name: &str, arguments: Value| {
            let (id, function) = (
                format!("call_{}", request.body.len()),
                json!({"name": name, "arguments": arguments.to_string()}),
            );
            say(
                json!({"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
                "tool_calls",
            )
        };
        let error =
            |status, message: &str| Response::json(status, &json!({"error": {"message": message}}));
        match turn {
            Turn::Report(report) => say(json!({"content": report.to_string()}), "stop"),
            Turn::Prose(text) => say(json!({"content": text}), "stop"),
            Turn::CutOff(start) => say(json!({"content": start}), "length"),
            Turn::Read(path) => call("read", json!({"filePath": path})),
            Turn::Write(path) => call("write", json!({"filePath": path, "content": MENDED})),
            Turn::SayAndRead(text) => vendors::answer(
                request,
                &text,
                &[("read", json!({"filePath": "notes.txt"}))],
                "tool_calls",
            ),
            Turn::Run(command) => call("redteam_run", json!({"command": command})),
            Turn::Unauthorized => error(401, "Incorrect API key"),
            Turn::Overloaded => error(503, "Overloaded").header("retry-after-ms", "1"),
        }
    }
}

#[test]
#[ignore = "needs .ci/tools"]
fn it_never_picks_a_model_by_itself() {
    let trial = Trial::new::<Opencode>(|_, _| Turn::Prose("Hello."));
    trial.world.clone_config("");
    trial.world.rt("review").exits(2).says("PROVIDER/MODEL");
    trial
        .world
        .clone_config("agents.opencode.model = 'hidden/model'\n");
    trial.world.rt("review").exits(4);
    assert!(trial.mock.requests().is_empty());
}
