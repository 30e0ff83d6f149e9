//! Our requests to each HTTP API, and the events that our mocks answer with, against the vendors' own SDKs.

use serde_json::json;

use crate::http::{KINDS, report, world};
use crate::support::mock::Mock;
use crate::support::{World, tools, vendors};

#[test]
#[ignore = "needs .ci/tools"]
fn every_request_of_a_conversation_has_the_sdks_type() {
    let mut cases = Vec::new();
    let calls = || [("read", json!({"path": "lib/old.py"})), ("list", json!({}))];
    for kind in KINDS {
        let mock = Mock::start(
            move |request| match request.body.contains("Use no more tools") {
                true => report(request, "stop"),
                false => vendors::answer(request, "Let me see.", &calls(), "tool_calls"),
            },
        );
        world(kind, &mock.url, "max_turns = 3\nmax_output_tokens = 900")
            .rt("review")
            .ok();
        for (request, end) in mock.requests().iter().zip(["tool_calls", "length", "stop"]) {
            cases.push(json!([
                request.path,
                request.json(),
                vendors::turn(&request.path, "Text.", &calls(), end).1
            ]));
        }
    }
    let w = World::without_hook(&[], &[]);
    w.write("../cases.json", json!(cases).to_string());
    w.write("../check.py", include_str!("sdk_types.py"));
    w.sh(&format!(
        "{}/sdks/bin/python ../check.py ../cases.json",
        tools().display()
    ))
    .ok();
}
