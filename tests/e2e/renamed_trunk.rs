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

/// The push is refused for the lost trunk, and its `next:` line ends that.
fn follow(w: &World, refs: &str) {
    let refusal = w.refused(refs).says("which is gone");
    w.sh(&refusal.next_lines()[0]).ok();
    assert!(!w.rt("status").all().contains("which is gone"));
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
        let refs = format!("origin/keys:refs/heads/{name}");
        if fetch != "status" {
            follow(&w, &refs);
        }
        w.clears(&refs);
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
        for command in ["status", "review", "review --all", "loop", "story new S"] {
            w.rt(command).exits(2).says("git remote set-head origin");
        }
        assert!(w.calls("").is_empty());
        w.rt("init").ok();
        w.rt("sync").ok();
        w.sh(&cure(&w, 1)).ok();
        w.rt("review").exits(3);
        w.refused("HEAD");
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

#[test]
fn a_leftover_master_is_not_taken_for_the_trunk() {
    let w = renamed_to("trunk");
    w.at("remote.git").git("branch master keys");
    w.git("fetch --prune");
    follow(&w, "keys:trunk");
    w.refused("keys:trunk").says("keys.py");
}

#[test]
fn a_rename_is_remembered_until_a_fetch_finds_the_branch_again() {
    let w = renamed_to("trunk");
    w.git("fetch");
    w.rt("status").exits(2);
    w.git("fetch origin keys");
    w.refused("keys:trunk").says("which is gone");

    w.at("remote.git").git("branch -m trunk main");
    for fetch in ["fetch", "fetch origin keys"] {
        w.git(fetch);
        w.rt("status").ok();
    }
}

#[test]
fn the_cure_works_whatever_became_of_the_remote() {
    let anew = "rm -rf ../remote.git && git init -q --bare ../remote.git";
    for change in [
        "git update-ref -d refs/remotes/origin/main".into(),
        "git -C ../remote.git update-ref -d refs/heads/main && git fetch".into(),
        format!("{anew} && git fetch --prune"),
        format!("{anew} -b new && git push --no-verify origin main:new && git fetch --prune"),
        "git remote set-branches origin main && git -C ../remote.git branch -m main new && git remote prune origin".into(),
        "git remote set-branches origin keys && git update-ref -d refs/remotes/origin/main".into(),
    ] {
        let w = renamed_to("main");
        w.sh(&change).ok();
        w.commit(&[("a.py", "a = 1\n")]);
        cure(&w, 1);
        follow(&w, "HEAD");
        w.clears("HEAD");
    }
}

#[test]
fn a_fetch_that_never_asks_for_the_default_shows_no_rename() {
    let w = renamed_to("main");
    w.git("remote set-branches origin keys && git fetch");
    w.rt("status").ok();
}

#[test]
fn what_needs_no_verdict_goes_through_without_a_trunk() {
    let w = renamed_to("trunk");
    w.git("fetch --prune && git notes add -m Note");
    w.commit(&[("a.py", "a = 1\n")]);
    w.pushes(":keys refs/notes/commits");
    for own in ["exempt_refs = ['wip']", "mode = 'warn'"] {
        w.clone_config(&format!("[gate]\n{own}\n"));
        w.commit(&[("a.py", own)]);
        w.pushes("HEAD:wip");
    }
    w.clone_config("[gate]\ntrunk = 'origin/trunk'\n");
    w.clears("HEAD:trunk");
}

#[test]
fn a_teams_warn_mode_holds_but_one_branch_cannot_bring_it() {
    let warn = [(".redteam.toml", "[gate]\nmode = 'warn'\n")];
    let w = World::with(&[], &warn);
    w.at("remote.git").git("branch -m main trunk");
    w.git("fetch --prune");
    w.commit(&[("a.py", "a = 1\n")]);
    w.sh("git push origin HEAD").ok().says("set-head");

    let w = renamed_to("trunk");
    w.commit(&warn);
    w.git("push --no-verify origin HEAD:refs/heads/master && git fetch --prune");
    w.refused("HEAD:trunk");
}

#[test]
fn a_named_trunk_may_be_a_remotes_head() {
    let w = renamed_to("main");
    w.git("clone -q --bare ../remote.git ../up.git && git -C ../up.git branch -m main stable");
    w.git("remote add -f upstream ../up.git && git remote set-head upstream --auto");
    w.clone_config("[gate]\ntrunk = 'upstream/HEAD'\n");
    w.rt("doctor").ok();
    w.refused("keys:stable");

    w.at("up.git").git("branch -m stable next");
    w.sh(&cure(&w, 1)).ok();
    w.rt("doctor").ok();
}
