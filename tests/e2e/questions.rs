//! A fixer's question, from its asking to its answer.

use serde_json::json;

use crate::support::World;

const QUESTION: &str = "Round up or down?";

/// With the id of the finding that has the question.
fn asked() -> (World, String) {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    let report = json!({"status": "needs_decision", "summary": QUESTION, "out_of_scope": ["c.py leaks a handle"]});
    w.plan(json!({"report": {"fixer": report}}));
    let id = w.json("loop", 3)["findings"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    w.plan(json!({}));
    (w, id)
}

#[test]
fn it_is_shown_everywhere_and_paid_for_once_while_other_findings_are_fixed() {
    let (w, id) = asked();
    w.commit(&[("b.py", "FLAW[two]\n")]);
    let result = w.json("loop", 3);
    assert_eq!(
        (&result["reason"], &result["unreviewed"]),
        (&json!("needs-decision"), &json!([]))
    );
    assert_eq!(
        (w.read("b.py"), w.calls("fixer").len()),
        ("mended\n".into(), 2)
    );
    for command in [
        "fix",
        "status",
        "status --all",
        "show",
        "show --format markdown",
        "show --format sarif",
        "show --format html",
    ] {
        w.rt(command).says(QUESTION);
    }
    w.rt(&format!("show {id}"))
        .says("--answer")
        .says("c.py leaks a handle");
    assert_eq!(w.json("status", 1)["next_actor"], "owner");
    assert_eq!(w.calls("fixer").len(), 2);
}

#[test]
fn a_verifier_hears_the_answer_only_from_a_terminal() {
    for at_a_terminal in [false, true] {
        let (w, id) = asked();
        let answer = format!("fix {id} --answer Upwards");
        match at_a_terminal {
            true => w.at_terminal(&format!("git redteam {answer}"), "").ok(),
            false => w.rt(&answer).ok(),
        };
        let brief = w.last_brief("fixer");
        assert!(brief.contains(QUESTION) && brief.contains("Upwards"));
        assert_eq!(w.last_brief("verifier").contains("Upwards"), at_a_terminal);
        w.clears("HEAD");
        assert!(!w.last_brief("adversary").contains("Upwards"));
    }
}

#[test]
fn triage_asks_it() {
    let (w, _) = asked();
    w.at_terminal("git redteam show --triage", "f\nUpwards\n")
        .ok()
        .says(QUESTION);
    assert!(w.last_brief("fixer").contains("Upwards"));
}

#[test]
fn an_answer_needs_one_open_finding_and_some_text() {
    let (w, id) = asked();
    for (words, why) in [
        (format!("{id} --answer ' '"), "the answer is empty"),
        (format!("{id} {id} --answer Up"), "for one finding"),
        ("ffff --answer Up".into(), "no finding that is open here"),
    ] {
        w.rt(&format!("fix {words}")).exits(2).says(why);
    }
    w.rt("status").says(QUESTION);
}

#[test]
fn one_on_a_document_is_answered_for_the_next_loop() {
    let w = World::new();
    w.write("plan.md", "FLAW[one]\n");
    w.plan(json!({"report": {"fixer": {"status": "needs_decision", "summary": QUESTION}}}));
    let id = w.json("loop --file plan.md", 3)["findings"][0]["id"].clone();
    w.plan(json!({}));
    w.rt(&format!("fix {id} --answer Upwards"))
        .ok()
        .says("The answer is kept");
    w.rt("loop --file plan.md").exits(3).says("wait as a patch");
    assert!(w.last_brief("fixer").contains("Upwards"));
}

#[test]
fn it_does_not_hide_a_limit_that_cuts_the_line_short() {
    let (w, _) = asked();
    w.blocked(&[("b.py", "FLAW[two]\n")]);
    w.plan(json!({"mend": "FLAW[three:major]"}));
    w.clone_config("[limits]\nmax_calls = 5");
    assert_eq!(w.json("loop", 3)["reason"], "budget");
    assert_ne!(w.git("for-each-ref refs/redteam/lines"), "");
}
