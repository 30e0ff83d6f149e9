//! Hooks folders of every kind, and `doctor`.

use crate::support::World;

const BY_NAME: &str =
    "#!/bin/sh\n. \"$(dirname \"$0\")/.lib\"\necho \"$(basename \"$0\") $LIB\" >> \"$HOME/ran\"\n";

fn own_hooks(w: &World, dir: &str) {
    w.write(format!("{dir}/.lib"), "LIB=found\n");
    for name in ["pre-push", "pre-commit"] {
        w.write(format!("{dir}/{name}"), BY_NAME);
        w.sh(&format!("chmod +x {dir}/{name}")).ok();
    }
}

#[test]
fn hooks_in_any_folder_still_run_under_their_own_names() {
    for (dir, config) in [
        (".git/hooks", "user.name Dev"),
        ("tracked", "core.hooksPath tracked"),
        ("../home/hooks", "--global core.hooksPath '~/hooks'"),
    ] {
        let w = World::without_hook(&[], &[]);
        own_hooks(&w, dir);
        w.git(&format!(
            "add . && git commit --allow-empty -nm Hooks && git config {config}"
        ));
        let before = w.git("config --list");
        w.rt("doctor").exits(1).says("does not call the gate");
        w.sh("git redteam init && git redteam init && git redteam doctor")
            .ok();
        assert_eq!(w.git("status --porcelain"), "");
        w.commit(&[("a.py", "a = 1\n")]);
        w.clears("main");
        assert_eq!(
            w.read("../home/ran"),
            "pre-commit found\npre-push found\n",
            "{dir}"
        );
        w.rt("init --uninstall").ok();
        assert_eq!(
            (w.git("config --list"), w.read(format!("{dir}/pre-push"))),
            (before, BY_NAME.into())
        );
    }
}

#[test]
fn a_relative_hooks_path_is_gated_in_a_new_worktree_and_after_a_move() {
    let w = World::without_hook(&[], &[]);
    w.git("config core.hooksPath absent && git redteam init && git worktree add ../second");
    w.at("second").commit(&[("a.py", "a = 1\n")]);
    w.at("second").refused("HEAD");
    w.at("").sh("mv repo moved").ok();
    w.at("moved").refused("second");
}

#[test]
fn a_review_puts_a_displaced_hook_back() {
    let w = World::new();
    w.git("config core.hooksPath elsewhere");
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.commit(&[("b.py", "b = 1\n")]);
    w.refused("HEAD");
}

#[test]
fn doctor_sees_a_swallowed_refusal_and_a_gate_that_only_warns() {
    let w = World::new();
    w.clone_config("[gate]\nmode = 'warn'\n");
    w.rt("doctor").exits(1).says("no push is refused");
    w.clone_config("");
    w.write(
        ".git/hooks/pre-push",
        "#!/bin/sh\ngit-redteam hook pre-push \"$@\"\ntrue\n",
    );
    let checkup = w.json("doctor", 1);
    w.sh(checkup["problems"][0]["cure"].as_str().unwrap()).ok();
    assert_eq!(w.json("doctor", 0)["reviewer"], "scripted");
}

#[test]
fn a_bare_clone_gets_tracking_refs() {
    let w = World::without_hook(&[], &[]);
    w.at("")
        .git("clone --bare remote.git bare.git && git -C bare.git worktree add ../tree");
    let tree = w.at("tree");
    tree.rt("doctor").exits(1).says("no fetch refspec");
    tree.sh(&tree.rt("init").ok().next_lines()[0]).ok();
    assert_eq!(tree.json("doctor", 0)["problems"], serde_json::json!([]));
    tree.pushes("HEAD");
}
