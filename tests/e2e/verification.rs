//! Verifying new findings, and panels.

use serde_json::json;

use crate::support::World;

#[test]
fn a_clean_change_costs_one_call_and_a_refuted_major_stays_visible() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    assert_eq!(w.calls("").len(), 1);
    w.commit(&[("a.py", "FLAW[one:major]\n")]);
    w.plan(json!({"verifier": "refuted"}));
    w.rt("review")
        .ok()
        .says("flaw-one")
        .says("Ruled refuted by the verifier: I read the file.");
    w.pushes("HEAD");
}

#[test]
fn a_critical_is_refuted_only_with_the_arbiter_even_across_a_crash() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"verifier": "refuted", "arbiter": "crash"}));
    w.rt("review").exits(4);
    w.refused("HEAD").says("1 critical finding is open");
    w.plan(json!({"verifier": "refuted", "report": {"arbiter": {"ground": "contract"}}}));
    w.rt("review")
        .ok()
        .says("by the arbiter: On the ground of contract");
    assert_eq!(
        (
            w.calls("adversary").len(),
            w.calls("")
                .iter()
                .filter(|call| call["part"] == "verifier")
                .count()
        ),
        (1, 1)
    );
    assert!(
        w.last_brief("arbiter")
            .contains("the verifier says refuted")
    );

    w.commit(&[("b.py", "FLAW[two]\n")]);
    w.plan(json!({"verifier": "refuted", "arbiter": "confirmed"}));
    w.rt("review").exits(1);
    let calls = w.calls("").len();
    w.plan(json!({"verifier": "refuted"}));
    w.rt("review").exits(1);
    assert_eq!(w.calls("").len(), calls);
}

#[test]
fn fix_asks_the_arbiter_about_what_nobody_confirmed() {
    for (arbiter, fixers) in [("unavailable", 0), ("confirmed", 1)] {
        let w = World::new();
        w.plan(json!({"verifier": "unavailable"}));
        w.blocked(&[("a.py", "FLAW[one]\n")]);
        w.plan(json!({"arbiter": arbiter}));
        w.rt("fix").exits(1 - fixers);
        assert_eq!(
            (w.calls("arbiter").len(), w.calls("fixer").len()),
            (1, fixers as usize)
        );
    }
}

#[test]
fn two_who_find_it_have_verified_it_and_an_adviser_never_blocks() {
    let w = World::new();
    let agents = ["one", "two", "adviser"]
        .map(|name| w.scripted(name))
        .concat()
        + "[agents.broken]\ncommand = ['false']\n";
    w.user_config(&format!("{agents}[roles]\nadversary = ['one', 'two']\n"));
    w.commit(&[("a.py", "FLAW[one]\n")]);
    let findings = &w.json("review", 1)["findings"];
    assert_eq!(
        (
            findings.as_array().unwrap().len(),
            &findings[0]["ruling"]["by"],
            w.calls("").len()
        ),
        (1, &json!("panel"), 2)
    );

    w.git("reset --hard main");
    w.user_config(&format!(
        "{agents}[roles]\nadversary = 'builtin'\nadvisory = ['broken', 'adviser']\n[gate]\nassurance = ['checks']\n"
    ));
    w.commit(&[("b.py", "FLAW[two]\n")]);
    w.rt("review")
        .ok()
        .says("no advice from broken")
        .says("It is advice")
        .says("assurance: checks");
    w.pushes("HEAD");
}

#[test]
fn a_shallow_report_brings_one_second_reviewer() {
    let w = World::new();
    w.plan(json!({"report": {"adversary": {"dimensions": ["Fatal flaws", "fragility", "assumptions"]}}}));
    w.reviewed(&[("guide.md", "Prose.\n")]);
    assert_eq!(w.calls("").len(), 1);
    w.reviewed(&[("a.py", "a = 1\n")]);
    assert!(
        w.calls("").len() == 3
            && w.last_brief("adversary")
                .contains("did not examine hidden-risks, completeness, alternatives")
    );
}

#[test]
fn two_passes_with_no_finding_come_with_a_note_of_what_was_read() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    let result = w.json("review --profile converge", 0);
    assert!(
        w.last_brief("adversary")
            .contains("name in `summary` each file")
    );
    assert!(
        w.read(result["pass_file"].as_str().unwrap())
            .contains("found nothing\n\n- scripted: I read the change.")
    );
}

#[test]
fn a_confirmed_finding_is_not_put_to_a_second_verifier() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one:major]\n")]);
    w.plan(json!({"verifier": "refuted"}));
    w.rt("diff-from main").exits(1);
    assert_eq!(w.calls("verifier").len(), 1);
}
