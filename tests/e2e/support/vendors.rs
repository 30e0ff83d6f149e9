//! What a model's turn looks like in each HTTP API, streamed if the request asks for that.

use serde_json::{Value, json};

use super::mock::{Request, Response};

/// A tool's name and its arguments.
pub type Use<'a> = (&'a str, Value);

/// In the API that the request's path names. `end` is Chat Completions' word for why the turn ended.
pub fn answer(request: &Request, text: &str, calls: &[Use<'_>], end: &str) -> Response {
    let (whole, events) = turn(&request.path, text, calls, end);
    match request.json()["stream"].as_bool() {
        Some(true) if request.path.ends_with("/api/chat") => Response::new(
            200,
            "application/x-ndjson",
            String::from_iter(events.iter().map(|event| format!("{event}\n"))),
        ),
        Some(true) => Response::events(events),
        _ => Response::json(200, &whole),
    }
}

/// The whole answer, and the same as events.
pub fn turn(path: &str, text: &str, calls: &[Use<'_>], end: &str) -> (Value, Vec<Value>) {
    match path.rsplit('/').next().unwrap() {
        "completions" => chat(text, calls, end),
        "responses" => responses(text, calls, end),
        "messages" => messages(text, calls, end),
        _ => ollama(text, calls, end),
    }
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

fn chat(text: &str, calls: &[Use<'_>], end: &str) -> (Value, Vec<Value>) {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107});
    let chunk = |choices: Value| json!({"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices});
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
    let mut events =
        Vec::from(halves(text).map(|half| delta(json!({"role": "assistant", "content": half}))));
    let mut whole = Vec::new();
    for (index, (name, input)) in calls.iter().enumerate() {
        let (id, input) = (format!("call_{index}"), input.to_string());
        let [first, second] = halves(&input);
        let opening = json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": first}});
        events.push(delta(json!({"tool_calls": [opening]})));
        events.push(delta(
            json!({"tool_calls": [{"index": index, "function": {"arguments": second}}]}),
        ));
        whole.push(
            json!({"id": id, "type": "function", "function": {"name": name, "arguments": input}}),
        );
    }
    events.push(chunk(
        json!([{"index": 0, "delta": {}, "finish_reason": end}]),
    ));
    events.push(chunk(json!([])));
    events.last_mut().unwrap()["usage"] = usage.clone();
    let message = json!({"role": "assistant", "content": text, "tool_calls": whole});
    (
        json!({"model": "m", "usage": usage, "choices": [{"finish_reason": end, "message": message}]}),
        events,
    )
}

fn responses(text: &str, calls: &[Use<'_>], end: &str) -> (Value, Vec<Value>) {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    let mut output = vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed-thought"}),
        json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}),
    ];
    for (index, (name, input)) in calls.iter().enumerate() {
        output.push(json!({"type": "function_call", "call_id": format!("call_{index}"), "name": name, "arguments": input.to_string()}));
    }
    let (status, details) = match end {
        "length" => ("incomplete", json!({"reason": "max_output_tokens"})),
        "content_filter" => ("incomplete", json!({"reason": end})),
        _ => ("completed", Value::Null),
    };
    let response = |status: &str, output: &[Value]| {
        json!({
            "id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": status, "output": output,
            "error": null, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        })
    };
    let mut whole = response(status, &output);
    whole["incomplete_details"] = details;
    whole["usage"] = json!({
        "input_tokens": 100, "output_tokens": 7, "total_tokens": 107,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
    });
    let mut events =
        vec![json!({"type": "response.created", "response": response("in_progress", &[])})];
    for (index, item) in output.iter().enumerate() {
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    events.push(json!({"type": format!("response.{status}"), "response": whole}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    (whole, events)
}

fn messages(text: &str, calls: &[Use<'_>], end: &str) -> (Value, Vec<Value>) {
    let reason = match end {
        "stop" => "end_turn",
        "length" => "max_tokens",
        "tool_calls" => "tool_use",
        _ => "refusal",
    };
    let thinking = [
        json!({"type": "thinking_delta", "thinking": "Hm."}),
        json!({"type": "signature_delta", "signature": "sealed-thought"}),
    ];
    let mut blocks = vec![
        (
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            thinking,
        ),
        (
            json!({"type": "text", "text": ""}),
            halves(text).map(|half| json!({"type": "text_delta", "text": half})),
        ),
    ];
    let mut content = vec![json!({"type": "text", "text": text})];
    for (index, (name, input)) in calls.iter().enumerate() {
        let block = |input: &Value| json!({"type": "tool_use", "id": format!("toolu_{index}"), "name": name, "input": input});
        let deltas = halves(&input.to_string())
            .map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        blocks.push((block(&json!({})), deltas));
        content.push(block(input));
    }
    let message = |content: &[Value], reason: Option<&str>, output: u32| {
        let usage =
            json!({"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": output});
        json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": content, "stop_reason": reason, "usage": usage})
    };
    let mut events = vec![json!({"type": "message_start", "message": message(&[], None, 1)})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7, "input_tokens": null}}));
    events.push(json!({"type": "message_stop"}));
    (message(&content, Some(reason), 7), events)
}

fn ollama(text: &str, calls: &[Use<'_>], end: &str) -> (Value, Vec<Value>) {
    let calls = Vec::from_iter(
        calls
            .iter()
            .map(|(name, input)| json!({"function": {"name": name, "arguments": input}})),
    );
    let piece = |text: &str, calls: &[Value]| json!({"model": "m", "done": false, "message": {"role": "assistant", "content": text, "tool_calls": calls}});
    let last = |mut piece: Value| {
        piece["done"] = json!(true);
        piece["done_reason"] = json!(end.replace("tool_calls", "stop"));
        piece["prompt_eval_count"] = json!(100);
        piece["eval_count"] = json!(7);
        piece
    };
    let [first, second] = halves(text);
    (
        last(piece(text, &calls)),
        vec![
            piece(first, &[]),
            piece(second, &calls),
            last(piece("", &[])),
        ],
    )
}
