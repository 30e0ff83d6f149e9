//! Installing and removing the gate.

use crate::support::World;

#[test]
fn an_existing_hook_is_kept_fed_and_restored() {
    let w = World::without_hook(&[], &[]);
    let own = "#!/bin/sh\ncat > ../fed\n";
    w.write(".git/hooks/pre-push", own);
    w.sh("chmod +x .git/hooks/pre-push && git redteam init && git redteam init")
        .ok();
    let head = w.commit(&[("a.py", "a = 1\n")]);
    w.clears("main");
    assert!(w.read("../fed").contains(&head));
    w.rt("init --uninstall").ok();
    assert_eq!(w.read(".git/hooks/pre-push"), own);
}

#[test]
fn the_shared_files_gate_a_push_and_are_never_overwritten() {
    let w = World::without_hook(&[], &[]);
    w.rt("init --shared").ok();
    w.git("add . && git commit -m Share && git config core.hooksPath .githooks");
    w.clears("main");
    w.reviewed(&[(".redteam.toml", "# Ours.\n")]);
    w.git("config --unset core.hooksPath && git redteam init --shared");
    assert_eq!(w.read(".redteam.toml"), "# Ours.\n");
}

#[test]
fn the_built_in_checks_sign_off_only_once_chosen() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    assert_eq!(
        w.json("diff-from main --reviewer builtin", 0)["outcome"],
        "clean"
    );
    w.refused("HEAD");
    w.rt("init --reviewer builtin").ok();
    assert_eq!(w.json("review", 0)["assurance"], "checks");
    w.pushes("HEAD");
}

#[test]
fn a_missing_binary_refuses_the_push() {
    let w = World::without_hook(&[], &[]);
    w.sh("cp ../bin/git-redteam ../moved && ../moved init && rm ../moved ../bin/git-redteam")
        .ok();
    w.commit(&[("a.py", "a = 1\n")]);
    w.sh("git push").exits(1).says("the gate cannot run");
}
