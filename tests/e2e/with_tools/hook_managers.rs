//! Real pushes under the real hook managers, installed before and after us.

use crate::support::World;

const MARK: &str = "sh -c 'echo ran >> $HOME/ran'";

/// The gate sees the second ref of a push too, and the manager's own job runs.
fn both_run(w: &World) {
    w.rt("doctor").ok();
    assert_eq!(w.git("status --porcelain"), "");
    w.git("switch -c first");
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.git("switch -c second");
    w.commit(&[("b.py", "b = 1\n")]);
    w.git("switch first");
    w.refused("first second");
    w.sh("rm -f ~/ran").ok();
    w.pushes("first");
    assert_eq!(w.read(w.root.join("home/ran")), "ran\n");
}

fn in_every_order(files: &[(&str, &str)], install: &str) {
    for order in [
        "THEM && US",
        "US && THEM",
        "THEM && US && THEM",
        "THEM && US && THEM && US && THEM",
    ] {
        let w = World::with_hook_managers(files);
        let steps = order
            .replace("THEM", install)
            .replace("US", "git redteam init");
        w.sh(&steps).ok();
        // Before any review, which would mend a displaced hook.
        w.git("switch -c unreviewed");
        w.commit(&[("c.py", "c = 1\n")]);
        w.git("switch main");
        w.refused("unreviewed");
        both_run(&w);
        w.sh("git redteam init --uninstall && rm ~/ran && git switch second")
            .ok();
        w.pushes("second");
        assert_eq!(w.read("../home/ran"), "ran\n", "{steps}");
    }
}

fn pre_commit_config() -> String {
    let hook = format!(
        "{{id: own, name: own, language: system, always_run: true, stages: [pre-push], entry: {MARK:?}}}"
    );
    format!("repos:\n- repo: local\n  hooks:\n  - {hook}\n")
}

#[test]
#[ignore = "needs .ci/tools"]
fn pre_commit() {
    in_every_order(
        &[(".pre-commit-config.yaml", &pre_commit_config())],
        "pre-commit install -t pre-push",
    );
}

#[test]
#[ignore = "needs .ci/tools"]
fn prek() {
    in_every_order(
        &[(".pre-commit-config.yaml", &pre_commit_config())],
        "prek install -t pre-push",
    );
}

#[test]
#[ignore = "needs .ci/tools"]
fn lefthook() {
    let config = format!("pre-push:\n  commands:\n    own:\n      run: {MARK}\n");
    in_every_order(&[("lefthook.yml", &config)], "lefthook install");
}

#[test]
#[ignore = "needs .ci/tools"]
fn husky() {
    let files = [(".husky/pre-push", MARK)];
    in_every_order(&files, "husky");
    let w = World::with_hook_managers(&files);
    w.sh("husky && git redteam init && git worktree add ../new")
        .ok();
    both_run(&w.at("new"));
}

#[test]
#[ignore = "needs .ci/tools"]
fn git_lfs() {
    for steps in [
        "git lfs install && git redteam init",
        "git redteam init && git lfs install --skip-repo",
    ] {
        let w = World::with_hook_managers(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
        w.sh(steps).ok();
        w.commit(&[("large.bin", "Large.\n")]);
        let uploaded = || {
            w.sh("find ../remote.git/lfs/objects -type f")
                .stdout
                .lines()
                .count()
        };
        w.refused("main");
        assert_eq!(uploaded(), 0);
        w.clears("main");
        assert_eq!(uploaded(), 1, "{steps}");
    }
}
