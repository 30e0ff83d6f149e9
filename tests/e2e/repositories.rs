//! The gate in every kind of repository, and under each policy for what is published.

use crate::support::{World, lines};

/// A finding blocks, its fix is reviewed, and a new message is carried.
#[track_caller]
fn gates(w: &World, branch: &str) {
    let to = format!("HEAD:refs/heads/{branch}");
    w.blocked(&[("a.py", &(lines("a", 20) + &format!("FLAW[{branch}]\n")))]);
    w.refused(&to);
    w.commit(&[("a.py", &(lines("a", 20) + &format!("{branch} = 1\n")))]);
    w.sh(&w.refused(&to).next_lines()[0]).ok();
    w.git("commit --amend -m Reworded");
    w.pushes(&to);
}

fn cloned(w: &World, flags: &str, name: &str) -> World {
    w.git(&format!(
        "clone -q {flags} 'file://{}' '../{name}'",
        w.remote.display()
    ));
    let clone = w.at(name);
    clone.rt("init").ok();
    clone
}

#[test]
fn reftable_and_sha256() {
    let reftable = World::new()
        .sh("git init --ref-format=reftable ../probe")
        .code
        == Some(0);
    for flag in ["--object-format=sha256"]
        .into_iter()
        .chain(reftable.then_some("--ref-format=reftable"))
    {
        let w = World::with(&[flag], &[]);
        gates(&w, "one");
        w.git("worktree add -b linked ../linked main");
        gates(&w.at("linked"), "two");
        assert_eq!(
            w.json("identity --story linked", 0)["head"],
            w.git("rev-parse linked")
        );
        assert!(
            w.git("notes --ref=redteam list").lines().count() >= 4,
            "{flag}"
        );
        w.git("fsck --no-dangling");
    }
}

#[test]
fn shallow_blobless_treeless_and_sparse_clones() {
    let w = World::new();
    w.advance_main(&[
        ("a.py", &lines("a", 20)),
        ("docs/far.md", "Not checked out.\n"),
    ]);
    w.at("remote.git").git("config uploadpack.allowFilter true");
    for (name, flags) in [
        ("shallow", "--depth=1"),
        ("blobless", "--filter=blob:none --sparse"),
        ("treeless", "--filter=tree:0"),
    ] {
        let clone = cloned(&w, flags, name);
        clone.git("sparse-checkout set --sparse-index none");
        gates(&clone, name);
        assert_eq!(
            w.calls("").last().unwrap()["files"]["docs/far.md"],
            "Not checked out.\n"
        );
        clone.reviewed(&[("a.py", &(lines("a", 20) + "more = 1\n"))]);
        w.advance_main(&[
            ("docs/far.md", "Changed.\n"),
            ("a.py", &format!("{name} = 0\n{}", lines("a", 20))),
        ]);
        clone.git("pull -q --rebase origin main");
        clone.pushes(&format!("--force HEAD:refs/heads/{name}"));
        w.advance_main(&[
            ("a.py", &lines("a", 20)),
            ("docs/far.md", "Not checked out.\n"),
        ]);
    }
}

#[test]
fn a_submodule_is_gated_on_its_own_and_its_pointer_is_skipped() {
    let w = World::new();
    w.git(&format!(
        "-c protocol.file.allow=always submodule add {} sub && git commit -m Add",
        w.remote.display()
    ));
    assert_eq!(
        w.json("review", 0)["coverage"]["skipped"][0]["reason"],
        "submodule"
    );
    w.pushes("HEAD");
    let sub = w.at("repo/sub");
    sub.rt("init").ok();
    assert_eq!(
        sub.json("identity", 0)["canonical_root"],
        sub.repo.to_str().unwrap()
    );
    gates(&sub, "inner");
}

#[test]
fn a_worktree_of_a_bare_clone_and_one_that_was_moved_to_a_path_with_spaces() {
    let w = World::new();
    w.git("clone -q --bare ../remote.git ../bare.git");
    w.at("bare.git").git("config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*' && git fetch -q && git worktree add -b one ../tree");
    w.at("tree").rt("init").ok();
    gates(&w.at("tree"), "one");
    w.git("worktree add -b two ../second main && mv ../second '../it'\\''s moved'");
    let moved = w.at("it's moved");
    gates(&moved, "two");
    assert_eq!(
        moved.json("identity --story two", 0)["worktree"],
        moved.repo.to_str().unwrap()
    );
}

#[test]
fn a_detached_head_and_a_rebase_in_progress() {
    let w = World::new();
    w.commit(&[("b.py", "b = 1\n")]);
    w.sh("git rebase --exec false main").exits(1);
    assert_eq!(w.json("identity", 0)["story"], "work");
    gates(&w, "during");
    w.git("rebase --abort && git switch --detach main");
    assert_eq!(w.json("identity", 0)["story"], "repo");
    gates(&w, "detached");
}

#[test]
fn a_fork_counts_its_upstream_as_published_but_never_a_local_branch() {
    let w = World::new();
    w.git(
        "clone -q --bare ../remote.git ../upstream.git && git remote add upstream ../upstream.git",
    );
    w.commit(&[("theirs.py", "upstream_work = 1\n")]);
    w.git("push -q --no-verify upstream HEAD:main");
    w.clone_config("[gate]\ntrunk = 'work'\n");
    w.refused("HEAD")
        .says("gate.trunk names work, which is no tracking ref");
    w.clone_config("[gate]\ntrunk = 'upstream/main'\n");
    w.commit(&[("mine.py", "mine = 1\n")]);
    w.clears("HEAD");
    assert!(!w.last_brief("adversary").contains("upstream_work"));
}

#[test]
fn an_exempt_ref_publishes_nothing_and_warn_mode_only_warns() {
    let w = World::with(
        &[],
        &[(
            ".redteam.toml",
            "[gate]\nexempt_refs = ['refs/heads/wip/**']\n",
        )],
    );
    w.commit(&[("a.py", "a = 1\n")]);
    w.pushes("HEAD:refs/heads/wip/a");
    w.commit(&[("a.py", "a = 2\n")]);
    w.refused("HEAD:refs/heads/wip/a HEAD")
        .says("2 commits have no sign-off");
    w.clone_config("[gate]\nmode = 'warn'\n");
    w.sh("git push origin HEAD")
        .ok()
        .says("next: git redteam review");
}

#[test]
fn a_merge_in_which_a_folder_has_become_a_submodule() {
    let w = World::with(&[], &[("vendor/lib/x.py", "x = 1\n")]);
    w.git(&format!(
        "rm -rq vendor && git update-index --add --cacheinfo 160000,{},vendor/lib && git commit -qm Submodule",
        "1".repeat(40)
    ));
    w.git("switch -qc merged main");
    w.commit(&[("a.py", "a = 1\n")]);
    w.git("merge -q --no-edit work");
    w.clears("HEAD");
}
