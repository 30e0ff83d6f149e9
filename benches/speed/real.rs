//! Real history to measure on.

use crate::support::World;

/// A world whose clone and remote have git/git's history as `main`. Objects are shared with the source, not copied.
pub fn clone_of_git() -> Option<World> {
    let Ok(source) = std::env::var("REDTEAM_BENCH_GIT") else {
        println!("  passed over: REDTEAM_BENCH_GIT does not name a clone of git/git");
        return None;
    };
    let w = World::without_hook(&[], &[]);
    let in_source = |args: &str| w.git(&format!("-C '{source}' {args}"));
    let (objects, tip) = (
        in_source("rev-parse --path-format=absolute --git-path objects"),
        in_source("rev-parse HEAD"),
    );
    for git_dir in [w.repo.join(".git"), w.remote.clone()] {
        w.write(git_dir.join("objects/info/alternates"), &objects);
    }
    w.at(&w.remote)
        .git(&format!("update-ref refs/heads/main {tip}"));
    w.git("fetch -q origin && git reset -q --hard origin/main");
    w.rt("init").ok();
    Some(w)
}
