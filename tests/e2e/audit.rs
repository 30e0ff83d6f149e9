//! Audits, and the refs that demand one.

use serde_json::json;

use crate::support::World;

fn calls(w: &World) -> [usize; 5] {
    let all = w.calls("");
    ["factcheck", "empiric", "invariant", "redteam", "meta"]
        .map(|part| all.iter().filter(|c| c["part"] == part).count())
}

#[test]
fn nothing_is_signed_off_until_every_part_ran_and_none_runs_twice() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("audit --reviewer builtin")
        .exits(3)
        .says("needs a model");
    w.write("plan.md", "Keep a.\n");
    w.plan(json!({"meta": "crash"}));
    w.rt("audit").exits(4);
    w.refused("HEAD");
    let tries = calls(&w)[4];
    w.plan(json!({}));
    w.rt("audit").ok().says("The audit ships");
    let audit = w.json("audit", 0);
    assert_eq!(
        (calls(&w), &audit["pass"]),
        ([1, 1, 1, 1, tries + 1], &json!(1))
    );
    assert!(
        w.read(audit["case_file"].as_str().unwrap())
            .contains("hostile-input: pass")
    );
    w.pushes("HEAD");
    let plan = w.json("audit --file plan.md", 0);
    assert_eq!(
        (&plan["outcome"], &plan["shipped"]),
        (&json!("clean"), &json!(true))
    );
    assert!(w.last_brief("factcheck").contains("Keep a."));
}

#[test]
fn a_fix_is_probed_as_a_delta_and_earlier_gaps_stay() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one]\n"), ("b.py", "untouched = 1\n")]);
    w.plan(json!({"report": {"empiric": {"unchecked": ["the upgrade"]}}}));
    w.rt("audit").exits(1).says("flaw-one");
    assert_eq!(calls(&w), [1, 1, 1, 0, 0]);
    w.commit(&[("a.py", "a = 1\n")]);
    w.plan(json!({}));
    let gap = w.json("audit", 1)["gaps"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        !w.last_brief("invariant").contains("untouched = 1")
            && w.last_brief("meta").contains("untouched = 1")
    );
    w.refused("HEAD").says("the upgrade");
    w.owner(&format!("accept {gap}")).ok();
    w.pushes("HEAD");
}

#[test]
fn a_stale_premise_and_rejected_evidence_stop_it() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.plan(json!({"report": {"factcheck": {"rubric": [{"id": "premises", "status": "fail", "note": "gone"}]}}}));
    let audit = w.json("audit", 3);
    assert_eq!(
        (&audit["reason"], calls(&w)),
        (&json!("stale"), [1, 0, 0, 0, 0])
    );
    w.owner(&format!(
        "accept {}",
        audit["gaps"][0]["id"].as_str().unwrap()
    ))
    .ok();
    w.refused("HEAD");
    let rubric =
        json!([{"id": "evidence", "status": "fail"}, {"id": "consistency", "status": "pass"}]);
    w.plan(json!({"report": {"meta": {"rubric": rubric}}}));
    assert_eq!(w.json("audit", 3)["reason"], "meta");
    w.refused("HEAD");
    w.plan(json!({}));
    w.rt("audit").ok();
    assert_eq!(calls(&w), [2; 5]);
}

#[test]
fn a_tag_of_a_published_commit_needs_an_audit_back_to_the_last_tag() {
    let w = World::new();
    w.clone_config("[gate]\naudit_refs = [\"refs/tags/v*\"]\n");
    w.git("tag v1");
    w.plan(json!({"adversary": "blind"}));
    w.reviewed(&[("a.py", "FLAW[one:major]\n")]);
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.pushes("HEAD");
    w.git("tag v2");
    w.rt("audit HEAD~1").ok();
    w.refused("v2").says("next: git redteam audit");
    w.rt("status v2")
        .exits(1)
        .says("asks for a shipped audit")
        .says("next: git redteam audit");
    w.rt("status").ok();
    w.plan(json!({"verifier": "unavailable", "arbiter": "unavailable"}));
    let audit = w.json("audit", 3);
    assert_eq!(audit["reason"], "undecidable");
    w.owner(&format!(
        "accept {}",
        audit["findings"][0]["id"].as_str().unwrap()
    ))
    .ok();
    w.refused("v2");
    w.rt("audit").ok();
    w.pushes("v2");
}

#[test]
fn an_audit_counts_for_a_ref_only_if_it_is_whole_and_left_nothing_open() {
    let w = World::new();
    let demanding = "[gate]\naudit_refs = ['refs/tags/v*']\n";
    w.clone_config(demanding);
    w.git("tag v1");
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.git("tag v2");
    w.rt("audit HEAD~1").ok();
    w.refused("v2");

    w.pushes("HEAD");
    w.plan(json!({"report": {"empiric": {"unchecked": ["the upgrade"]}}}));
    let gap = w.json("audit", 1)["gaps"][0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    w.refused("v2");
    w.owner(&format!("accept {gap}")).ok();
    w.rt("status v2").ok();

    w.clone_config(&format!("{demanding}assurance = ['human']\n"));
    w.rt("status v2").exits(1);
    w.clone_config(demanding);
    w.sh("cp -R . ../copy").ok();
    let copy = w.at("copy");
    copy.git("notes --ref=redteam show | grep -v '\"part\":\"redteam\",\"answers\"' >../note; git notes --ref=redteam add -f -F ../note");
    copy.sh("rm -r .git/redteam/journal.jsonl && git redteam status v2")
        .exits(1);

    // A finding on an earlier commit of the release, which is published and so would stop no other push.
    w.plan(json!({"report": {"adversary": {"findings": [{"title": "Late", "path": "a.py", "quote": "a = 1"}]}}, "verifier": "confirmed"}));
    w.rt("diff-from v1 --head HEAD~1");
    w.refused("v2");
}

#[test]
fn a_tag_that_is_not_published_shortens_no_audit() {
    let w = World::new();
    w.clone_config("[gate]\naudit_refs = ['refs/tags/v*']\n");
    for tag in ["v1", "v2"] {
        w.reviewed(&[("a.py", tag)]);
        w.git(&format!("tag {tag}"));
    }
    w.rt("audit v1").ok();
    w.refused("v2");
}

#[test]
fn a_failed_check_that_no_finding_stands_for_is_a_gap() {
    let failed = |id: &str| json!([{"id": id, "status": "fail", "note": "it does not hold"}]);
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one:major]\n")]);
    w.plan(json!({"report": {"factcheck": {"rubric": failed("premises")}}}));
    assert_eq!(w.json("audit", 3)["reason"], "stale");

    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("audit").ok();
    let ids = w
        .last_brief("redteam")
        .lines()
        .filter_map(|line| Some(line.strip_prefix("CHECK ")?.split(' ').next()?.to_owned()))
        .collect::<Vec<_>>();
    w.commit(&[("a.py", "a = 2\n")]);
    w.plan(json!({"report": {"redteam": {"rubric": Vec::from_iter(ids.iter().map(|id| failed(id)[0].clone()))}}}));
    w.rt("audit").exits(1).says("it does not hold");
}
