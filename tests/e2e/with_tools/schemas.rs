//! What the commands print and read, against their own schemas, by Python's jsonschema.

use serde_json::{Value, json};

use crate::reports::story;
use crate::support::{World, tools};

/// With no field left undeclared.
const CHECK: &str = "import json, sys, jsonschema
for name, schema, value, fits in json.load(open(sys.argv[1])):
    validator = jsonschema.validators.validator_for(schema)
    validator.check_schema(schema)
    errors = list(validator(schema | {'unevaluatedProperties': False}).iter_errors(value))
    assert (not errors) == fits, (name, errors and jsonschema.exceptions.best_match(errors))
";

fn check(w: &World, cases: &[Value]) {
    w.write("../cases.json", json!(cases).to_string());
    w.write("../check.py", CHECK);
    w.sh(&format!(
        "{}/jsonschema/bin/python ../check.py ../cases.json",
        tools().display()
    ))
    .ok();
}

#[test]
#[ignore = "needs .ci/tools"]
fn every_output_fits_its_schema() {
    let w = story();
    let schema = |name: &str| w.json(&format!("schema {name}"), 0);
    let id = w.json("show", 0)["findings"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    w.write("../failures", "t/a.py::test_a\n");
    w.commit(&[("c.py", "FLAW[late]\n"), ("d.py", "\0")]);
    w.plan(json!({}));
    let lines = format!(
        "init --agent-hooks claude,review --dry-run,brief,diff-from HEAD~1,status,status --all,fix,loop,show,\
         show {id},show --format html,log,grant --reason x,sync,verify HEAD --base main,identity,story new s,story list,\
         story done s,cycle new c,cycle list,eval --dry-run,stats,doctor,ingest ../failures,audit,completions fish,man ../man,\
         hook pre-push origin,hook post-commit,review --reviewer nobody"
    );
    let printed = |line: &str| {
        json!([
            line,
            schema(line.split(' ').next().unwrap()),
            w.rt(&format!("{line} --json")).json(),
            true
        ])
    };
    let mut cases = Vec::from_iter(lines.split(',').map(printed));
    let record = schema("record");
    cases.extend(
        w.read(".git/redteam/journal.jsonl")
            .lines()
            .map(|line| json!(["record", record, line.parse::<Value>().unwrap(), true])),
    );
    cases.extend([
        json!(["a stray field", schema("stats"), {"reviewers": [], "trunk": null, "escapes": [], "older_bugs": 0, "stray": 1}, false]),
        json!(["config", schema("config"), {"roles": {"adversary": "mine"}, "gate": {"mode": "warn"}}, true]),
        json!(["a typo", schema("config"), {"gate": {"mdoe": "warn"}}, false]),
        json!(["a report", schema("adversary"), {"ticket": "t", "summary": "s", "findings": [{"title": "x"}]}, true]),
        json!(["no ticket", schema("verifier"), {"result": "refuted"}, false]),
    ]);
    check(&w, &cases);
}
