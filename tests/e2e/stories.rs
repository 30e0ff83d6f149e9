//! A worktree for each story: made, listed, and removed only when nothing is lost.

use crate::support::World;

pub fn story(world: &World, id: &str) -> World {
    world.at(world.json(&format!("story new {id}"), 0)["path"]
        .as_str()
        .unwrap())
}

#[test]
fn a_story_starts_on_the_trunk_is_gated_and_leaves_its_records() {
    let world = World::without_hook(&[], &[]);
    let trunk = world.git("rev-parse HEAD");
    world.commit(&[("local.py", "x = 1\n")]);
    let tree = story(&world, "S-7");
    assert_eq!(tree.git("rev-parse HEAD"), trunk);
    world
        .rt("story new s-7")
        .exits(2)
        .says("has a worktree already");
    world
        .rt("story new ../x")
        .exits(2)
        .says("cannot be a story's id");
    tree.commit(&[("a.py", "a = 1\n")]);
    story(&world, "S-8").blocked(&[("b.py", "b = 1 # FLAW[b]\n")]);

    let board = world.json("status --all", 0);
    let row = |id: &str| {
        board["stories"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["story"] == id)
            .unwrap()
    };
    assert_eq!(row("S-7")["verdict"], "unreviewed");
    assert_eq!(row("S-8")["open_findings"], 1);
    world
        .rt("story done S-7")
        .exits(2)
        .says("1 unpushed commit");
    world.rt("story done").exits(2).says("main worktree");
    tree.clears("HEAD");
    tree.rt("story done").ok();
    assert!(!tree.repo.exists());
    world.rt("log --all").ok().says("S-7");
    world
        .rt("story new S-7")
        .ok()
        .says("existing branch story/S-7");
}

#[test]
fn nothing_is_lost_with_a_worktree() {
    let world = World::with(&[], &[(".gitignore", ".env\n.factory/\ntarget/\n")]);
    let tree = story(&world, "S-1");
    for (make, said, undo) in [
        ("echo x > draft", "uncommitted change (draft)", "rm draft"),
        (
            "mkdir .factory && echo x > .factory/spec",
            ".factory/",
            "rm -r .factory",
        ),
        (
            "git update-index --assume-unchanged README.md",
            "unwatched file",
            "git update-index --no-assume-unchanged README.md",
        ),
        (
            "git switch --detach && git commit --allow-empty -m x",
            "detached HEAD",
            "git switch story/S-1",
        ),
        (
            "GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD",
            "rebase is in progress",
            "git rebase --abort",
        ),
    ] {
        tree.sh(make).ok();
        world
            .rt("story done S-1 --discard-ignored")
            .exits(2)
            .says(said);
        tree.sh(undo).ok();
    }
    tree.write(".env", "A=1\n");
    tree.write("target/CACHEDIR.TAG", "");
    world
        .rt("story done S-1")
        .exits(2)
        .says("1 ignored path (.env)");
    world.rt("story done S-1 --discard-ignored").ok();
}

#[test]
fn a_squashed_story_is_done_though_the_trunk_has_moved_on() {
    let world = World::new();
    let tree = story(&world, "S-1");
    tree.commit(&[("a.py", "a = 1\n")]);
    tree.commit(&[("a.py", "a = 2\n")]);
    world.advance_main(&[("a.py", "a = 2\n")]);
    world.advance_main(&[("a.py", "a = 3\n")]);
    tree.commit(&[("b.py", "b = 1\n")]);
    world.rt("story done S-1").exits(2).says("unpushed");
    tree.git("reset --hard HEAD~1");
    world
        .rt("story done S-1")
        .ok()
        .says("the branch story/S-1 stay");
}

#[test]
fn a_story_is_done_though_its_squash_was_reverted() {
    let world = World::with(&[], &[("a.py", "a = 1\n")]);
    story(&world, "S-1").commit(&[("a.py", "a = 2\n")]);
    world.advance_main(&[("a.py", "a = 2\n"), ("b.py", "")]);
    world.advance_main(&[("a.py", "a = 1\n")]);
    world.rt("story done S-1").ok();
}
