//! `brief` and `submit`.

use serde_json::{Value, json};

use crate::support::{Run, World, lines};

fn world() -> World {
    let w = World::new();
    w.user_config("[agents.caller]\nmax_input_bytes = 20000\n");
    w.rt("init --reviewer caller").ok();
    w
}

fn submit(w: &World, handout: &Value, mut report: Value) -> Run {
    report["ticket"] = handout["ticket"].clone();
    w.write(
        "../report.json",
        format!("\u{feff}Here:\r\n```json\r\n{report}\r\n```\r\n"),
    );
    w.rt("submit ../report.json --json")
}

fn clean() -> Value {
    json!({"summary": "Fine.", "findings": []})
}

#[test]
fn a_finding_its_fix_and_the_check_of_it_all_go_through_the_caller() {
    let w = world();
    w.commit(&[("a.py", "a = 1 / 0\n")]);
    w.rt("review").exits(3).says("next: git redteam brief");
    let first = w.json("brief", 0);
    let copy = format!("{}/a.py", first["snapshot"].as_str().unwrap());
    assert_eq!(
        (w.read(&copy).as_str(), &w.json("brief", 0)["ticket"]),
        ("a = 1 / 0\n", &first["ticket"])
    );
    submit(&w, &first, json!({"summary": "Cut short."}))
        .exits(4)
        .says("the ticket is still good");
    let found = json!({"summary": "Bad.", "findings": [{"title": "Divides by zero", "path": copy, "quote": "1 / 0"}]});
    let mut result = submit(&w, &first, found);
    while result.code == Some(3) {
        result = submit(&w, &w.json("brief", 0), json!({"result": "confirmed"}));
    }
    assert_eq!(result.exits(1).json()["findings"][0]["path"], "a.py");
    submit(&w, &first, clean()).exits(2).says("has been used");
    assert!(!std::path::Path::new(&copy).exists());

    w.commit(&[("a.py", "a = 1\n")]);
    submit(&w, &w.json("brief", 0), clean()).exits(3);
    let check = w.json("brief", 0);
    assert_eq!(check["role"], "verifier");
    assert_eq!(
        submit(&w, &check, json!({"result": "refuted"})).ok().json()["assurance"],
        "submitted"
    );
    w.pushes("HEAD");
}

#[test]
fn every_part_must_be_answered_and_a_report_covers_only_its_own_commit() {
    let w = world();
    w.commit(&[("a.py", &lines("a", 1500))]);
    let briefs = w.json("brief", 0);
    w.commit(&[("later.py", "later = 1\n")]);
    assert!(!briefs["more"].as_array().unwrap().is_empty());
    for other in briefs["more"].as_array().unwrap() {
        submit(&w, other, clean()).exits(3);
    }
    w.refused("HEAD~1:refs/heads/work");
    submit(&w, &briefs, clean()).ok();
    w.refused("HEAD");
    w.pushes("HEAD~1:refs/heads/work");
}

#[test]
fn a_submitted_report_counts_only_where_the_policy_says_so() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    submit(&w, &w.json("brief", 0), clean()).exits(3);
    w.refused("HEAD").says("its assurance is submitted");
}
