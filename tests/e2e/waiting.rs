//! Reviews in the background.

use serde_json::json;

use crate::support::{World, eventually, is_running};

#[test]
fn a_detached_review_is_seen_at_once_and_can_be_waited_for() {
    let world = World::new();
    let tree = world.at(world.json("story new S-1", 0)["path"].as_str().unwrap());
    tree.commit(&[("a.py", "a = 1\n")]);
    world.plan(json!({"adversary": "wait"}));
    let started = world.at("").json("-C repo review --story S-1 --detach", 0);
    let (status, push) = (tree.rt("status"), tree.sh("git push origin HEAD"));
    let (board, done) = (world.rt("story list"), world.rt("story done S-1"));
    world.write("../calls/go", "");
    status.exits(1).says("is running");
    board.ok().says("running");
    done.exits(2).says("a review is running");
    assert_eq!(
        push.exits(1).says("is running").next_lines(),
        ["git redteam status --wait"]
    );
    tree.rt("status --wait").ok();
    assert!(
        world
            .read(started["log"].as_str().unwrap())
            .contains("signed-off")
    );
    tree.pushes("HEAD");
}

#[test]
fn a_detached_review_that_fails_signs_nothing_off() {
    let world = World::new();
    world.commit(&[("a.py", "a = 1\n")]);
    world.plan(json!({"adversary": "crash"}));
    world.rt("diff-from main --detach").ok();
    world
        .rt("status --wait")
        .exits(1)
        .says("ended without covering it");
}

#[test]
fn a_commit_starts_a_review_and_drops_the_stale_one() {
    let world = World::new();
    world.rt("init --post-commit").ok();
    world.plan(json!({"adversary": "hang"}));
    world.commit(&[("a.py", "a = 1\n")]);
    eventually("the reviewer starts", || {
        world.root.join("calls/child").exists()
    });
    world.plan(json!({}));
    world.commit(&[("b.py", "b = 1\n")]);
    world.rt("status --wait").ok();
    eventually("the stale reviewer ends", || {
        !is_running(&world.read("../calls/child"))
    });

    let rebase = world
        .sh("git rebase main --exec 'echo x >> c.py && git add c.py && git commit -m More'")
        .ok();
    assert!(!rebase.all().contains("background"), "{}", rebase.all());
    world.rt("status --wait").exits(1);
    assert_eq!(world.calls("adversary").len(), 2);
    world.rt("init --uninstall").ok();
    assert!(!world.repo.join(".git/hooks/post-commit").exists());
}
