//! A clock that jumps, by libfaketime.

use crate::support::World;

#[test]
#[ignore = "needs .ci/tools"]
fn no_verdict_rests_on_the_time_of_a_record() {
    let w = World::new();
    let at = |offset: &str, args: &str| {
        w.sh(&format!(
            "DONT_FAKE_MONOTONIC=1 faketime -f {offset} git redteam {args}"
        ))
    };
    w.commit(&[("a.py", "FLAW[one]\n")]);
    at("+9y", "review").exits(1);
    // The fix and its review seem older than the finding, and the next finding older still.
    at("-5y", "loop").ok();
    w.rt("status").ok();
    w.commit(&[("a.py", "FLAW[two]\n")]);
    at("-9y", "review").exits(1);
    at("+20y", "status").exits(1);
    w.refused("HEAD").says("flaw-two");
    w.pushes("HEAD~1:refs/heads/work");

    let records = w.json("log --all", 0);
    let years = records["records"]
        .as_array()
        .unwrap()
        .iter()
        .map(|record| &record["event"]["at"].as_str().unwrap()[..4]);
    assert_eq!(
        years.collect::<std::collections::HashSet<_>>().len(),
        3,
        "the clock did not jump"
    );
}
