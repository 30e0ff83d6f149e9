//! Carrying a review in git/git: how long it takes, and whether it agrees with git on real merges.

use crate::hook::hook;
use crate::measure::{Timed, medians, report};
use crate::real;

pub fn rebased() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    w.git("switch -qc work HEAD~50");
    let base = w.git("rev-parse HEAD");
    let busiest = w.git("diff --name-only --diff-filter=M HEAD origin/main -- '*.c'");
    let edited: Vec<(&str, String)> = busiest
        .lines()
        .take(10)
        .map(|path| (path, w.read(path) + "\n/* One more line. */\n"))
        .collect();
    let head = w.reviewed(
        &edited
            .iter()
            .map(|(path, text)| (*path, text.as_str()))
            .collect::<Vec<_>>(),
    );
    let plain = hook(&w);
    w.git("rebase -q origin/main");
    let merge = Timed::new(
        &w,
        &format!("git merge-tree --write-tree --merge-base={base} origin/main {head}"),
    );
    let [carried, plain, merge] = medians(50, [&hook(&w), &plain, &merge]);
    println!("  the plain gate: {plain:.1} ms; git merge-tree: {merge:.1} ms");
    report(
        "10 files, rebased over 50 merges",
        carried,
        "twice git merge-tree, plus the plain gate",
        2.0 * merge + plain,
        1.0,
    );
}

/// With both parents published, a merge passes exactly when our own merge gives its tree.
pub fn real_merges() {
    let Some(w) = real::clone_of_git() else {
        return;
    };
    let [
        mut clean,
        mut by_hand,
        mut refused_wrongly,
        mut passed_wrongly,
    ] = [0; 4];
    for line in w
        .git("log --min-parents=2 --max-parents=2 -n 400 '--format=%H %T %P'")
        .lines()
    {
        let [merge, tree, one, other] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let by_git = w.sh(&format!("git merge-tree --write-tree {one} {other}"));
        let is_gits = by_git.code == Some(0) && by_git.stdout.trim() == tree;
        let passes = w
            .rt(&format!(
                "status {merge} --remote none --since {one} --since {other}"
            ))
            .code
            == Some(0);
        *match (is_gits, passes) {
            (true, true) => &mut clean,
            (false, false) => &mut by_hand,
            (true, false) => &mut refused_wrongly,
            (false, true) => &mut passed_wrongly,
        } += 1;
        if is_gits != passes {
            println!(
                "  {merge}: git merge-tree {}",
                if is_gits {
                    "gives its tree, and we refuse"
                } else {
                    "does not give its tree, and we PASS"
                }
            );
        }
    }
    println!(
        "  agreed: {clean} clean, {by_hand} with a conflict or an edit; we alone refuse {refused_wrongly}; we alone pass {passed_wrongly}"
    );
}
