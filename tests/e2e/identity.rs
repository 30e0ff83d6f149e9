//! Which commit of which worktree is meant.

use crate::support::World;

#[test]
fn a_story_finds_its_worktree_and_no_other() {
    let w = World::new();
    w.git("worktree add ../S-12.08-login && git worktree add ../S-12.088");
    let story = w.at("S-12.08-login");
    let head = story.commit(&[("a.py", "a = 1\n")]);
    let tuple = w
        .rt("identity --story s-12.08")
        .ok()
        .says(&format!("feature-HEAD-SHA: {head}"));
    let tuple = tuple.says(&format!("worktree-abs-path: {}", story.repo.display()));
    let tuple = tuple.says(&format!("canonical-repo-root: {}", w.repo.display()));
    w.rt(&format!("review --story s-12.08 --expect-head {head}"))
        .ok();
    assert!(w.last_brief("adversary").contains(&tuple.stdout));
    w.pushes("S-12.08-login");
    w.git("worktree add ../S-12.08-again");
    w.rt("identity --story S-12.08")
        .exits(2)
        .says("dispatch-error:");
}

#[test]
fn a_failed_preflight_dispatches_nothing() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    for flags in [
        "--expect-head HEAD",
        "--expect-head $(git rev-parse main)",
        "--story S-9",
    ] {
        w.rt(&format!("review {flags}"))
            .exits(2)
            .says("dispatch-error:");
    }
    assert!(w.calls("").is_empty());
}
