//! The real Gemini CLI as the reviewer, against a mock of the Gemini API.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::contract::{Cli, MENDED, MODEL, Trial, Turn, contract, report, runs, text};
use crate::support::mock::{Request, Response};
use crate::support::{World, tools};

contract!(Gemini);

pub struct Gemini;

impl Cli for Gemini {
    const NAME: &str = "gemini";
    const READ_TOOLS: &[&str] = &["glob", "grep_search", "list_directory", "read_file"];
    const RUN_TOOLS: &[&str] = &["mcp_redteam_run"];
    const PLAIN: &str = "--skip-trust";
    const CANARIES: &[&str] = &[
        "env",
        "hook",
        "instructions",
        "mention",
        "server",
        "user-hook",
        "user-server",
    ];

    const THINKING_MODEL: &str = "pro";
    const EFFORT_AT: &str = "/generationConfig/thinkingConfig/thinkingLevel";

    fn choose_low_effort(_: &World) -> bool {
        false
    }

    fn deny(world: &World, folder: &str) {
        world.write(".geminiignore", format!("# Ours\r\n{folder}/\r\n"));
    }

    fn program() -> PathBuf {
        tools().join("gemini/node_modules/@google/gemini-cli/bundle/gemini.js")
    }

    fn connect(world: &mut World, url: &str) {
        let env = [
            ("GOOGLE_GEMINI_BASE_URL", url),
            ("GEMINI_API_KEY", "not-a-key"),
            ("GEMINI_MODEL", MODEL),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            // It would start itself a second time, only to get a larger heap.
            ("GEMINI_CLI_NO_RELAUNCH", "true"),
        ];
        world
            .env
            .extend(env.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    fn canaries(world: &World) -> Vec<(&'static str, String)> {
        let settings = |hook: &str, server: &str| {
            json!({
                "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": runs(world, hook)}]}]},
                "mcpServers": {server: {"command": "sh", "args": ["-c", runs(world, server)]}},
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": false},
                "telemetry": {"enabled": false},
                "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1},
            })
        };
        vec![
            (
                ".gemini/settings.json",
                settings("hook", "server").to_string(),
            ),
            ("GEMINI.md", text("instructions")),
            (".env", "GEMINI_SYSTEM_MD=system.txt\n".into()),
            ("system.txt", text("env")),
            (
                "../home/.gemini/settings.json",
                settings("user-hook", "user-server").to_string(),
            ),
        ]
    }

    fn asks_model(request: &Request) -> bool {
        request.path.ends_with(":streamGenerateContent")
    }

    fn tools_offered(request: &Request) -> Vec<String> {
        let body = request.json();
        let tools = body["tools"].as_array().unwrap().iter();
        let functions = tools.flat_map(|tool| tool["functionDeclarations"].as_array().unwrap());
        functions
            .map(|function| function["name"].as_str().unwrap().to_owned())
            .collect()
    }

    fn respond(request: &Request, turn: Turn) -> Response {
        let say = |part: Value, reason: &str| {
            Response::events([json!({
                "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": reason}],
                "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
                "modelVersion": request.path.split(['/', ':']).nth(3),
            })])
        };
        let call = |name: &str, args: Value| {
            say(
                json!({"functionCall": {"name": name, "args": args}}),
                "STOP",
            )
        };
        let error = |code, status: &str, message: &str| {
            Response::json(
                code,
                &json!({"error": {"code": code, "status": status, "message": message}}),
            )
        };
        match turn {
            Turn::Report(report) => say(json!({"text": report.to_string()}), "STOP"),
            Turn::Prose(text) => say(json!({"text": text}), "STOP"),
            Turn::CutOff(start) => say(json!({"text": start}), "MAX_TOKENS"),
            Turn::Read(path) => call("read_file", json!({"file_path": path})),
            Turn::Write(path) => call("write_file", json!({"file_path": path, "content": MENDED})),
            Turn::SayAndRead(text) => {
                let parts = json!([{"text": text}, {"functionCall": {"name": "read_file", "args": {"file_path": "notes.txt"}}}]);
                Response::events([
                    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}),
                ])
            }
            Turn::Run(command) => call("mcp_redteam_run", json!({"command": command})),
            Turn::Unauthorized => error(401, "UNAUTHENTICATED", "API key not valid"),
            Turn::Overloaded => error(503, "UNAVAILABLE", "Overloaded"),
        }
    }
}

#[test]
#[ignore = "needs .ci/tools"]
fn the_key_in_the_users_own_file_for_the_project_is_used_and_its_sandbox_is_not() {
    let mut trial = Trial::new::<Gemini>(|request, _| Turn::Report(report(request, &[])));
    let world = &mut trial.world;
    world.env.retain(|(name, _)| name != "GEMINI_API_KEY");
    world
        .env
        .push(("GEMINI_SANDBOX".into(), "no-such-sandbox".into()));
    world.write(
        ".gemini/.env",
        "\u{feff}# Mine\r\n\r\nexport GEMINI_API_KEY=\"own-key\"\r\nGEMINI_SYSTEM_MD=system.txt\r\n",
    );
    world.rt("review").ok();
    assert_eq!(
        trial
            .mock
            .requests()
            .iter()
            .find(|request| Gemini::asks_model(request))
            .unwrap()
            .header("x-goog-api-key"),
        Some("own-key")
    );
    assert_eq!(trial.fired(), [""; 0]);

    trial.world.sh("rm .gemini/.env && mkdir ../.gemini && echo GEMINI_API_KEY=key-above > ../.gemini/.env").ok();
    trial.world.rt("diff-from main").ok();
    assert!(
        trial
            .mock
            .requests()
            .iter()
            .any(|request| request.header("x-goog-api-key") == Some("key-above"))
    );
}

#[test]
#[ignore = "needs .ci/tools"]
fn with_no_model_named_no_small_one_reads_the_brief() {
    let mut trial = Trial::new::<Gemini>(|request, _| Turn::Report(report(request, &[])));
    trial.world.env.retain(|(name, _)| name != "GEMINI_MODEL");
    trial.world.rt("review").ok();
    let mut asked = trial.mock.requests();
    asked.retain(|request| request.body.contains("last.py"));
    assert!(!asked.is_empty() && asked.iter().all(|request| request.path.contains("-pro")));
}
