//! The installed pre-push hook.

use crate::measure::{Timed, medians, report, report_memory};
use crate::support::World;

/// The hook as git runs it, for a push of HEAD to a new branch.
pub fn hook(world: &World) -> Timed<'_> {
    let head = world.git("rev-parse HEAD");
    let input = world.root.join(format!("push-{head}"));
    world.write(&input, format!("HEAD {head} refs/heads/pushed {}\n", "0".repeat(head.len())));
    let path = world.git("rev-parse --path-format=absolute --git-path hooks/pre-push");
    Timed { stdin: Some(input), ..Timed::new(world, &format!("{path} origin {}", world.remote.display())) }
}

pub fn signed_off() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    let [ours, git] = medians(300, [&hook(&w), &Timed::new(&w, "git rev-parse HEAD")]);
    report("on a signed-off commit", ours, "git rev-parse HEAD", git, 2.5);
    report_memory("on a signed-off commit", hook(&w).peak_megabytes(), 20.0);
}
