//! Models behind an HTTP API, against a loopback mock of each vendor.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::World;
use crate::support::mock::{Mock, Request, Response};

const KEY: &str = "made-up-key-1234";
const KINDS: [&str; 3] = ["openai", "anthropic", "ollama"];

/// With a change to review, and the API at `url` as its reviewer.
pub fn world(kind: &str, url: &str, settings: &str) -> World {
    let mut world = World::with(&[], &[("lib/old.py", "first = 1\nneedle = 2\n")]);
    world.user_config(&format!(
        "[roles]\nadversary = 'api'\n[agents.api]\nkind = '{kind}'\nurl = '{url}'\nmodel = 'm'\napi_key_env = 'MY_KEY'\n{settings}"
    ));
    world.env.push(("MY_KEY".into(), KEY.into()));
    world.commit(&[("a.py", "shown = 1\n")]);
    world
}

/// `end` is OpenAI's word for why the turn ended.
fn answer(kind: &str, text: &str, calls: &[(&str, Value)], end: &str) -> Response {
    let functions = |arguments: fn(&Value) -> Value| -> Value {
        calls
            .iter()
            .map(|(name, input)| json!({"id": "c", "function": {"name": name, "arguments": arguments(input)}}))
            .collect()
    };
    let uses = calls.iter().map(|(name, input)| json!({"type": "tool_use", "id": "c", "name": name, "input": input}));
    let body = match kind {
        "openai" => json!({"usage": {"prompt_tokens": 100, "completion_tokens": 7}, "choices": [{"finish_reason": end,
            "message": {"role": "assistant", "content": text, "tool_calls": functions(|input| input.to_string().into())}}]}),
        "ollama" => json!({"prompt_eval_count": 100, "eval_count": 7, "done_reason": end.replace("tool_calls", "stop"),
            "message": {"role": "assistant", "content": text, "tool_calls": functions(Value::clone)}}),
        _ => json!({"usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7},
            "stop_reason": match end { "stop" => "end_turn", "length" => "max_tokens", "tool_calls" => "tool_use", _ => "refusal" },
            "content": uses.chain([json!({"type": "text", "text": text})]).collect::<Value>()}),
    };
    Response::json(200, &body)
}

/// A clean report, which echoes the key.
pub fn report(kind: &str, request: &Request, end: &str) -> Response {
    let report = json!({"ticket": request.ticket(), "summary": format!("Sound. {KEY}"), "findings": []});
    answer(kind, &report.to_string(), &[], end)
}

fn error(status: u16, message: &str, kind: &str) -> Response {
    Response::json(status, &json!({"error": {"message": message, "type": kind}})).header("retry-after", "0")
}

#[test]
fn tools_see_only_the_snapshot_and_turns_are_bounded_and_paid_for() {
    for (kind, path) in KINDS.into_iter().zip(["/chat/completions", "/v1/messages", "/api/chat"]) {
        let outside = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&outside, "private words").unwrap();
        let calls = [
            ("read", json!({"path": "lib/old.py"})),
            ("search", json!({"text": "needle"})),
            ("list", json!({})),
            ("read", json!({"path": outside.path()})),
            ("read", json!({"path": "link"})),
            ("write", json!({"path": "a.py", "content": ""})),
        ];
        let mock = Mock::start(move |request| match request.body.contains("Use no more tools") {
            true => report(kind, request, "stop"),
            false => answer(kind, "", &calls, "tool_calls"),
        });
        let world = world(kind, &mock.url, "max_turns = 3");
        world.sh(&format!("ln -s {} link && git add link && git commit -m link", outside.path().display())).ok();
        let said = world.rt("review -v").ok().says("300 tokens in and 21 out").all();
        world.pushes("work");

        let requests = mock.requests();
        assert_eq!((requests.len(), requests[0].path.as_str()), (3, path));
        assert!(requests[0].header("authorization").or(requests[0].header("x-api-key")).unwrap().ends_with(KEY));
        assert!(requests[2].body.contains("additionalProperties"), "{kind} was given no schema");
        for result in [r"1\tfirst = 1", "lib/old.py:2: needle", r"a.py\nlib/", "outside the repository", "no such tool"]
        {
            assert!(mock.heard(result), "{kind}: {result}");
        }
        assert!(!mock.heard("private words") && !said.contains(KEY));
        world.sh(&format!("grep -r {KEY} .git || git cat-file --batch-all-objects --batch | grep {KEY}")).exits(1);
    }
}

#[test]
fn a_whole_report_is_no_answer_if_it_was_cut_off_or_refused() {
    let ends = KINDS.map(|kind| (kind, "length", "cut off"));
    for (kind, end, why) in
        ends.into_iter().chain(["openai", "anthropic"].map(|kind| (kind, "content_filter", "refused")))
    {
        let mock = Mock::start(move |request| report(kind, request, end));
        let world = world(kind, &mock.url, "tools = false");
        assert!(!world.rt("review").exits(4).says(why).all().contains(KEY));
        assert!(mock.requests().len() == 1 && mock.requests()[0].json()["tools"].is_null());
        world.refused("work");
    }
}

#[test]
fn only_what_may_pass_is_retried_and_no_error_shows_the_key() {
    let elsewhere = Mock::start(|request| report("openai", request, "stop"));
    let cases = [
        (error(529, KEY, "overloaded_error"), 4, "tried 4 times"),
        (error(429, "pay up", "insufficient_quota"), 1, "pay up"),
        (error(500, "no", "").header("x-should-retry", "false"), 1, "HTTP 500"),
        (error(429, "later", "").header("retry-after-ms", "9000000"), 1, "would pass its deadline"),
        (error(401, &format!("bad key {KEY}"), ""), 1, "bad key [key]"),
        (error(400, "too long", "exceed_context_size_error"), 1, "ran out of context"),
        (error(307, "moved", "").header("location", &elsewhere.url), 1, "redirect"),
        (Response::json(200, &json!({"system_fingerprint": "fp_ollama"})), 1, "silently drops"),
        (Response::new(200, "application/json", vec![b' '; 33 << 20]), 1, "more than 32 MB"),
    ];
    for (response, tries, why) in cases {
        let mut response = Some(response);
        let mock = Mock::start(move |_| response.take().unwrap_or_else(|| error(529, KEY, "overloaded_error")));
        let said = world("openai", &mock.url, "").rt("review -v").exits(4).says(why).all();
        assert!(mock.requests().len() == tries && !said.contains(KEY), "{said}");
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_silent_server_is_left_at_the_deadline_and_on_ctrl_c() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let waiting = world("ollama", &url, "");
    let mut review = waiting.command("exec git-redteam review").stderr(Stdio::null()).spawn().unwrap();
    let _held = silent.accept().unwrap();
    waiting.sh(&format!("kill -INT {}", review.id())).ok();
    assert_eq!(review.wait().unwrap().code(), Some(130));
    world("ollama", &url, "timeout_secs = 1").rt("review").exits(4).says("timeout_secs");
}

#[test]
fn a_local_model_is_not_proxied_and_gets_no_key_that_was_not_named() {
    let (mock, proxy) = (Mock::start(|request| report("openai", request, "stop")), Mock::start(|_| error(403, "", "")));
    let world = world("openai", &mock.url, "");
    world.sh("MY_KEY= git redteam review").exits(4).says("MY_KEY, which is not set");
    world.user_config(&format!("[agents.openai]\nurl = '{}/v1/'\nmodel = 'm'", mock.url));
    world.sh(&format!("OPENAI_API_KEY={KEY} http_proxy={} git redteam review --reviewer openai", proxy.url)).ok();
    let request = &mock.requests()[0];
    assert_eq!((request.path.as_str(), request.header("authorization")), ("/v1/chat/completions", None));
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_limit_on_tokens_ends_a_conversation_between_turns() {
    let mock = Mock::start(|_| {
        let call = json!({"id": "c", "function": {"name": "list", "arguments": "{}"}});
        let choice = json!({"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}});
        Response::json(200, &json!({"usage": {"prompt_tokens": 4000, "completion_tokens": 7}, "choices": [choice]}))
    });
    let world = world("openai", &mock.url, "[limits]\nmax_tokens = 10000");
    let stopped = world.json("review", 3);
    assert_eq!((&stopped["reason"], &stopped["cost"]["input_tokens"]), (&json!("budget"), &json!(12000)));
    assert_eq!(mock.requests().len(), 3);
    world.refused("work");
}

#[test]
fn a_verifier_has_a_tool_that_runs_commands_and_an_adversary_has_none() {
    for kind in KINDS {
        let mock = Mock::start(move |request| {
            let ticket = request.ticket();
            let report = if !request.body.contains("Is this defect real?") {
                json!({"ticket": ticket, "summary": "Read.", "findings": [{"title": "Wrong", "path": "a.py", "quote": "shown = 1"}]})
            } else if request.body.contains("exit code: 3") {
                json!({"ticket": ticket, "result": "confirmed"})
            } else {
                return answer(kind, "", &[("run", json!({"command": "echo $((6 * 7))th; exit 3"}))], "tool_calls");
            };
            answer(kind, &report.to_string(), &[], "stop")
        });
        world(kind, &mock.url, "").rt("review").exits(1);
        assert!(mock.heard("42th") && !mock.requests()[0].body.contains(r#""name":"run""#), "{kind}");
    }
}
