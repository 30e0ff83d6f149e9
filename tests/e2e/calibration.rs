//! Second opinions, and each reviewer's track record.

use serde_json::json;

use crate::support::World;

#[test]
fn a_divergence_is_advice_and_is_shown_once() {
    let w = World::new();
    // The first reviewer is blind to the flaw, since it is shown an empty folder.
    let blind = w.scripted("one").replacen(
        "command = [",
        "command = ['sh', '-c', 'mkdir e; cd e; exec \"$@\"', '-', ",
        1,
    );
    let config = |percent: u8| {
        let roles = "[roles]\nadversary = 'one'\nsecond_opinion = 'two'\n";
        w.user_config(&format!(
            "{blind}{}{roles}[limits]\nsecond_opinion_percent = {percent}\n",
            w.scripted("two")
        ));
    };
    config(0);
    w.reviewed(&[("a.py", "a = 1\n")]);
    assert_eq!(w.sh("ls .git/redteam").all().matches("opinions").count(), 0);
    config(100);
    w.commit(&[("b.py", "FLAW[late]\n")]);
    w.rt("review").ok().says("two gives a second opinion");
    let wait = "import fcntl, sys; fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX)";
    w.sh(&format!("python3 -c '{wait}' .git/redteam/opinions/*.lock"))
        .ok();
    println!(
        "{}",
        w.rt("status")
            .ok()
            .says("two would have blocked")
            .says("flaw-late")
            .all()
    );
    assert!(!w.rt("status").ok().all().contains("flaw-late"));
    w.pushes("HEAD");
    assert_eq!(w.json("stats", 0)["reviewers"][0]["divergences"], 1);
}

#[test]
fn stats_count_findings_by_changed_lines() {
    let w = World::new();
    w.rt("stats").ok().says("warming up");
    w.plan(json!({"verifier": "refuted"}));
    w.reviewed(&[("a.py", "FLAW[one:major]\nb = 1\nc = 1\nd = 1\n")]);
    let reviewer = &w.json("stats", 0)["reviewers"][0];
    assert_eq!(
        (
            &reviewer["findings_per_100_lines"],
            &reviewer["refuted_share"]
        ),
        (&json!(25.0), &json!(1.0))
    );
    println!("{}", w.rt("stats").ok().says("scripted: warming up").all());
}
