//! `loop`, and what each profile asks of a sign-off.

use serde_json::{Value, json};

use crate::support::World;

fn under(profile: &str) -> World {
    World::with(
        &[],
        &[(".redteam.toml", &format!("profile = '{profile}'\n"))],
    )
}

fn scores(result: &Value) -> Vec<u64> {
    result["rounds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|round| round["score"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_loop_that_was_cut_short_resumes_and_leaves_its_ledgers() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n"), ("guide.md", "FLAW[two:major]\n")]);
    w.plan(json!({"fixer": "crash"}));
    w.rt("loop").exits(4);
    w.plan(json!({}));
    let result = w.json("loop", 0);
    assert_eq!(
        (scores(&result), w.calls("adversary").len()),
        (vec![4, 0], 2)
    );
    let dir = ".git/redteam/cycles/work/adversarial-reviews";
    assert!(
        w.read(format!("{dir}/round-1-ledger.md"))
            .contains("| 1 | 1 | 0 | 2 | 4 |")
    );
    assert!(
        w.read(format!("{dir}/pass-2.md"))
            .ends_with("Trajectory of the score: 4 → 0\n\nCONVERGENCE_REACHED\n")
    );
    let run: Value =
        serde_json::from_str(&w.read("../home/.local/state/git-redteam/runs.jsonl")).unwrap();
    assert_eq!(
        (&run["outcome"], run["id"].as_str().unwrap().as_bytes()[14]),
        (&json!("signed-off"), b'7')
    );
    w.pushes("HEAD");

    w.commit(&[("b.py", "FLAW[three]\n")]);
    w.sh("rm -r ../home/.local/state/git-redteam && touch ../home/.local/state/git-redteam")
        .ok();
    assert_eq!(
        scores(
            &w.rt("loop --json")
                .ok()
                .says("the run was not logged")
                .json()
        ),
        [3, 0]
    );
}

#[test]
fn no_progress_stops_the_loop_until_a_grant_but_stops_no_review_by_hand() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.plan(json!({"mend": "FLAW[two]"}));
    w.rt("loop")
        .exits(3)
        .says("withheld")
        .says("git redteam grant");
    w.plan(json!({}));
    assert_eq!(
        (&w.json("loop", 3)["reason"], w.calls("fixer").len()),
        (&json!("stagnation"), 1)
    );
    w.rt("grant --reason Mine").exits(3);
    w.owner("grant").ok();
    assert_eq!(scores(&w.json("loop", 0)), [3, 0]);
}

#[test]
fn progress_reviews_the_whole_range_cold_and_asks_one_question() {
    let w = under("progress");
    w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "untouched = 1\n")]);
    w.plan(json!({"mend": "FLAW[two:major]"}));
    w.rt("review").exits(1);
    w.rt("review").exits(1).says("next: git redteam loop");
    assert_eq!(w.calls("adversary").len(), 1);
    w.rt("fix").ok();
    w.plan(json!({}));
    let run = w
        .rt("loop")
        .ok()
        .says("few new findings. There is no terminal");
    assert_eq!(run.stderr.matches("After ").count(), 1);
    assert!(
        w.last_brief("adversary").contains("untouched")
            && !w.last_brief("adversary").contains("flaw-")
    );
}

#[test]
fn converge_needs_three_passes_whatever_profile_a_command_names() {
    let w = under("converge");
    w.commit(&[("a.py", "a = 1\n")]);
    w.plan(json!({"report": {"adversary": {"invariants": ["a is never zero"]}}}));
    assert_eq!(
        w.json("diff-from main --profile standard", 0)["outcome"],
        "clean"
    );
    w.refused("HEAD")
        .says("needs 3 clean passes in a row, and there are 1");
    w.clears("HEAD");
    assert!(
        w.calls("adversary").len() == 3 && w.last_brief("adversary").contains("a is never zero")
    );
}

#[test]
fn skeptic_remembers_titles_and_reviews_a_fix_of_prose_alone() {
    let w = under("skeptic");
    w.blocked(&[
        ("a.py", "code = 1\nFLAW[one:major]\n"),
        ("guide.md", "FLAW[two:major]\n"),
    ]);
    w.blocked(&[("a.py", "code = 1\n")]);
    let brief = w.last_brief("adversary");
    assert!(
        brief.contains("flaw-one")
            && brief.contains("+ code = 1")
            && !brief.contains("It goes wrong")
    );
    w.reviewed(&[("guide.md", "Mended.\n")]);
    assert!(!w.last_brief("adversary").contains("+ code = 1"));
    w.pushes("HEAD");
}

#[test]
fn a_value_can_be_set_alone() {
    let w = World::new();
    w.clone_config("[rounds]\nmax_rounds = 1\ncap_by_hand = true\n");
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.blocked(&[("a.py", "FLAW[two]\n")]);
    w.commit(&[("a.py", "a = 1\n")]);
    assert_eq!(
        w.json("diff-from main --cycle afresh", 3)["reason"],
        "round-cap"
    );
}
