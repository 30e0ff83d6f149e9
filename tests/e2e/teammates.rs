//! Under `gate.sync`, nobody pays for a review that the remote has.

use crate::support::World;

const POLICY: (&str, &str) = (".redteam.toml", "[gate]\nsync = true\n");

/// A clone with no records, and a squash of the branch `work` on its `main`.
fn squashed_by(w: &World, name: &str) -> World {
    w.at("")
        .git(&format!("clone -q --no-local remote.git {name}"));
    let mate = w.at(name);
    mate.rt("init").ok();
    mate.git("merge --squash origin/work && git commit -m 'All of it'");
    mate
}

#[test]
fn each_command_takes_in_the_remotes_records_first() {
    let w = World::with(&[], &[POLICY]);
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.pushes("HEAD");
    w.advance_main(&[("c.py", "c = 1\n")]);
    let commands = [
        "status",
        "story list",
        "review",
        "review --all",
        "loop",
        "brief",
    ];
    for (at, command) in commands.iter().enumerate() {
        let mate = squashed_by(&w, &format!("mate-{at}"));
        mate.rt(command).ok().says("signed off");
    }
    squashed_by(&w, "pusher").pushes("HEAD");
    assert_eq!(w.calls("").len(), 2);
}

#[test]
fn a_finding_that_arrives_blocks_with_or_without_a_review_of_ones_own() {
    let w = World::with(&[], &[POLICY]);
    w.commit(&[("a.py", "a = 1  # FLAW[a]\n")]);
    w.pushes("--no-verify HEAD");
    let (idle, eager) = (squashed_by(&w, "idle"), squashed_by(&w, "eager"));
    w.plan(serde_json::json!({"adversary": "blind"}));
    eager.rt("review").ok();
    w.plan(serde_json::json!({}));
    w.rt("review --to main").exits(1);
    w.rt("sync").ok();
    for mate in [idle, eager] {
        mate.refused("HEAD").says("flaw-a");
    }
}

#[test]
fn a_refused_push_sends_no_records() {
    let w = World::with(&[], &[POLICY]);
    w.blocked(&[("a.py", "a = 1  # FLAW[a]\n")]);
    w.refused("HEAD");
    assert_eq!(w.git("ls-remote origin 'refs/notes/*'"), "");
}

#[test]
fn a_remote_that_is_out_of_reach_holds_nothing_up() {
    let w = World::with(&[], &[POLICY]);
    w.commit(&[("a.py", "a = 1\n")]);
    w.sh("mv ../remote.git ../away.git").ok();
    w.rt("status").exits(1).says("going on without");
    w.rt("review").ok().says("going on without");
    w.sh("mv ../away.git ../remote.git").ok();
    w.pushes("HEAD");
}

#[test]
fn a_fetch_that_stalls_or_waits_for_its_turn_is_given_up() {
    let w = World::with(&[], &[POLICY]);
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.pushes("HEAD");
    let mate = squashed_by(&w, "mate");

    let turn = std::fs::File::create(w.root.join("mate/.git/redteam/incoming.lock")).unwrap();
    turn.lock().unwrap();
    mate.rt("status").exits(1).says("still fetching");
    drop(turn);

    mate.git("config --global uploadpack.packObjectsHook 'sleep 600;'");
    mate.rt("status").exits(1).says("going on without");
    mate.git("config --global --unset uploadpack.packObjectsHook");
    mate.rt("status").ok();
}
