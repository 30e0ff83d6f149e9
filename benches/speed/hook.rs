//! The installed pre-push hook.

use crate::measure::{Timed, medians, report, report_memory};
use crate::support::World;

/// The hook as git runs it, for a push of HEAD to a new branch.
pub fn hook(world: &World) -> Timed<'_> {
    let head = world.git("rev-parse HEAD");
    let input = world.root.join(format!("push-{head}"));
    world.write(
        &input,
        format!("HEAD {head} refs/heads/pushed {}\n", "0".repeat(head.len())),
    );
    let path = world.git("rev-parse --path-format=absolute --git-path hooks/pre-push");
    Timed {
        stdin: Some(input),
        ..Timed::new(world, &format!("{path} origin {}", world.remote.display()))
    }
}

pub fn signed_off() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    let [ours, git] = medians(300, [&hook(&w), &Timed::new(&w, "git rev-parse HEAD")]);
    report(
        "on a signed-off commit",
        ours,
        "git rev-parse HEAD",
        git,
        2.5,
    );
    report_memory("on a signed-off commit", hook(&w).peak_megabytes(), 20.0);
}

/// Each manager's own pre-push hook, with no job to run. They come from `.ci/tools`.
pub fn beside_managers() {
    let ours = World::new();
    ours.reviewed(&[("a.py", "a = 1\n")]);
    // prek refuses a config with no hook, so there is one that no file calls for.
    let no_hooks = (
        ".pre-commit-config.yaml",
        "repos: [{repo: local, hooks: [{id: a, name: a, language: fail, entry: a, files: ^$}]}]\n",
    );
    for (name, config, install) in [
        ("husky", (".husky/pre-push", "\n"), "husky"),
        ("prek", no_hooks, "prek install -t pre-push"),
        (
            "lefthook",
            ("lefthook.yml", "pre-push:\n  commands: {}\n"),
            "lefthook install",
        ),
        ("pre-commit", no_hooks, "pre-commit install -t pre-push"),
    ] {
        let theirs = World::with_hook_managers(&[config]);
        theirs.sh(install).ok();
        theirs.commit(&[("a.py", "a = 1\n")]);
        let [ours, theirs] = medians(
            if name == "husky" { 200 } else { 20 },
            [&hook(&ours), &hook(&theirs)],
        );
        report("the hook", ours, name, theirs, 1.0);
    }
}
