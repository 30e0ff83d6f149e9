//! The remote renames its default branch, and git leaves the clone's `origin/HEAD` as it was.

use crate::support::World;

/// A colleague has pushed `keys` with no review. Nothing has been fetched since the rename.
fn renamed_to(name: &str) -> World {
    let w = World::new();
    w.git("switch -qc keys");
    w.commit(&[("keys.py", "k = 1\n")]);
    w.git("push --no-verify origin keys && git switch -q work");
    w.at("remote.git").git(&format!("branch -m main {name}"));
    w
}

fn cure(w: &World, exit: i32) -> String {
    let problems = &w.json("doctor", exit)["problems"];
    let mut cures = problems.as_array().unwrap().iter();
    let cure = cures.find_map(|own| {
        own["cure"]
            .as_str()
            .filter(|cure| cure.contains("set-head"))
    });
    cure.expect("a cure").to_owned()
}

#[test]
fn the_new_trunk_is_guarded_however_it_was_fetched() {
    for (name, fetch) in [
        ("master", "status"),
        ("master", "fetch"),
        ("master", "fetch --prune"),
        ("trunk", "fetch"),
        ("trunk", "fetch --prune"),
    ] {
        let w = renamed_to(name);
        // FETCH_HEAD has this name for `remote.git`.
        w.git("init -q ../remote");
        w.git(fetch);
        w.clears(&format!("origin/keys:refs/heads/{name}"));
        assert!(
            w.last_brief("adversary").contains("keys.py"),
            "{name}, {fetch}"
        );
    }
}

#[test]
fn the_policy_is_the_new_trunks() {
    for fetch in ["fetch", "fetch --prune"] {
        let w = renamed_to("master");
        w.advance_main(&[(".redteam.toml", "[gate]\nassurance = ['human']\n")]);
        w.git(fetch);
        w.commit(&[("a.py", "a = 1\n")]);
        w.rt("review").exits(3).says("git remote set-head origin");
        w.refused("HEAD");
        w.sh(&cure(&w, 0)).ok();
        assert!(!w.rt("doctor").ok().all().contains("set-head"));
    }
}

#[test]
fn a_fetch_of_some_branches_or_of_another_remote_shows_no_rename() {
    let w = renamed_to("main");
    w.git("init -q --bare ../other.git && git remote add other ../other.git && git push --no-verify other keys");
    for fetch in ["fetch origin keys", "fetch other", "fetch --all"] {
        w.git(fetch);
        assert!(!w.rt("status").ok().all().contains("set-head"), "{fetch}");
    }
}

#[test]
fn doctor_asks_the_remote_and_its_cure_works() {
    for on_the_remote in [
        "branch -m main trunk",
        "branch next main && git symbolic-ref HEAD refs/heads/next",
    ] {
        let w = World::new();
        w.at("remote.git").git(on_the_remote);
        w.sh(&cure(&w, 1)).ok();
        w.rt("doctor").ok();
    }
    let w = renamed_to("trunk");
    w.git("remote set-branches origin keys");
    w.sh(&cure(&w, 1)).ok();
    w.rt("doctor").ok();

    w.clone_config("[gate]\ntrunk = 'origin/main'\n");
    w.rt("doctor").exits(1).says("gate.trunk names origin/main");
}

#[test]
fn a_server_whose_head_dangles_keeps_its_policy() {
    let w = World::with(&[], &[(".redteam.toml", "[gate]\nassurance = ['human']\n")]);
    w.at("remote.git")
        .git("symbolic-ref HEAD refs/heads/master && git redteam init --server");
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("review").exits(3);
    w.rt("sync").ok();
    w.sh("git push --no-verify origin HEAD").exits(1);
}
