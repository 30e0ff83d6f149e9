//! Agents that run commands.

use serde_json::{Value, json};

use crate::support::{World, fake_secret};

fn ran(w: &World, part: &str) -> Vec<(i64, String)> {
    serde_json::from_value(w.calls(part)[0]["ran"].clone()).unwrap()
}

#[test]
fn a_verifier_runs_on_the_change_or_before_it_with_the_setup_done_and_leaves_nothing() {
    let w = World::with(&[], &[("a.py", "old\n"), ("key.txt", &fake_secret())]);
    w.clone_config("[test]\nsetup = 'echo installed > dep'\ncommand = 'true'");
    let escape = format!("touch left; touch {}/escaped; exit 7", w.repo.display());
    let commands = json!([
        ["cat a.py dep"],
        ["--before", "cat a.py"],
        [escape],
        ["ls left"],
        ["cat key.txt"],
        ["seq 100000"]
    ]);
    w.plan(json!({"runs": {"verifier": commands, "adversary": [["true"]]}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    let ran = ran(&w, "verifier");
    assert_eq!(
        ran[..2],
        [(0, "FLAW[one]\ninstalled\n".into()), (0, "old\n".into())]
    );
    assert!(ran[2].0 == 7 && ran[3].0 != 0 && !w.repo.join("escaped").exists());
    assert!(ran[4].1.contains("[masked:") && !ran[4].1.contains(&fake_secret()));
    assert!(
        ran[5].1.len() < 17_000 && ran[5].1.starts_with("1\n") && ran[5].1.ends_with("100000\n")
    );
    assert_eq!(w.calls("adversary")[0]["ran"], Value::Null);
}

#[test]
fn commands_are_limited_in_time_and_number() {
    let w = World::new();
    w.clone_config("[test]\ntimeout_secs = 1");
    let mut commands = vec![["true"]; 31];
    commands[0] = ["echo begun; sleep 60"];
    w.plan(json!({"runs": {"verifier": commands}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    let ran = ran(&w, "verifier");
    assert!(
        ran[0].0 == 125 && ran[0].1.starts_with("begun") && ran[0].1.contains("within 1 s"),
        "{ran:?}"
    );
    assert_eq!((ran[29].0, ran[30].0), (0, 125));
}

#[test]
fn a_fixer_sees_its_own_edit_and_what_its_commands_write_is_not_committed() {
    let w = World::new();
    w.plan(json!({"runs": {"fixer": [["cat a.py; touch junk"]]}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.rt("loop").ok();
    assert_eq!(ran(&w, "fixer"), [(0, "mended\n".into())]);
    assert_eq!(w.git("show --format= --name-only"), "a.py");
}

#[test]
fn the_parts_of_an_audit_can_run() {
    let w = World::new();
    w.plan(json!({"runs": {"empiric": [["cat a.py"], ["--before", "cat a.py"]]}}));
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("audit").ok();
    let ran = ran(&w, "empiric");
    assert_eq!((&ran[0], ran[1].0), (&(0, "a = 1\n".into()), 1));
}

#[test]
fn with_no_sandbox_there_is_no_runner_and_the_result_says_so() {
    let w = World::new();
    w.clone_config("[sandbox]\noff = true");
    w.plan(json!({"proof": "python3 a.py"}));
    w.commit(&[("a.py", "FLAW[one]\n")]);
    let review = w.json("review", 1);
    assert_eq!(
        (
            &review["no_runner"],
            &review["findings"][0]["evidence_kind"]
        ),
        (&json!("sandbox.off is set"), &json!("read"))
    );
    assert!(
        w.calls("verifier")[0]["env"]["REDTEAM_RUN"].is_null()
            && w.last_brief("verifier").contains("cannot run anything")
    );
    w.commit(&[("b.py", "FLAW[two]\n")]);
    w.rt("review")
        .exits(1)
        .says("The agents could run no command, and only read: sandbox.off is set.");
}

#[test]
fn a_callers_verifier_gets_a_program_that_ends_with_its_ticket() {
    let w = World::new();
    w.rt("init --reviewer caller").ok();
    w.commit(&[("a.py", "raise SystemExit('wrong')\n")]);
    let submit = |handout: &Value, mut report: Value, exit| {
        report["ticket"] = handout["ticket"].clone();
        w.write("../report.json", report.to_string());
        w.json("submit ../report.json", exit)
    };
    let first = w.json("brief", 0);
    assert!(first["run"].is_null());
    let finding = json!({"title": "It exits", "path": "a.py", "quote": "raise SystemExit"});
    submit(
        &first,
        json!({"summary": "Read.", "findings": [finding]}),
        3,
    );
    let second = w.json("brief", 0);
    let run = format!("{} 'python3 a.py'", second["run"].as_str().unwrap());
    w.at("").sh(&run).exits(1).says("wrong");
    let done = submit(
        &second,
        json!({"result": "confirmed", "repro": "python3 a.py"}),
        1,
    );
    assert_eq!(done["findings"][0]["evidence_kind"], "ran");
    w.sh(&run).exits(127);
}

#[test]
fn a_late_review_of_a_published_commit_compares_it_with_where_the_range_starts() {
    let w = World::with(&[], &[("a.py", "pass\n")]);
    w.commit(&[("a.py", "FLAW[one]\n")]);
    w.git("push --no-verify origin HEAD:main");
    w.plan(json!({"runs": {"verifier": [["--before", "cat a.py"]]}, "proof": "python3 -IS a.py"}));
    let review = w.json("diff-from HEAD~1", 1);
    assert_eq!(ran(&w, "verifier"), [(0, "pass\n".into())]);
    assert_eq!(review["findings"][0]["evidence_kind"], "ran");
}
