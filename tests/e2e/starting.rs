//! `story new` among other people's branches, hooks and filters: a whole story, or none.

use crate::support::World;

#[test]
fn a_branch_that_only_a_remote_has_is_taken_up() {
    let w = World::new();
    let theirs = w.commit(&[("keys.py", "k = 1\n")]);
    w.pushes("--no-verify HEAD:refs/heads/story/K");
    w.rt("story new K --from main")
        .exits(2)
        .says("exists already on origin");
    let story = w.json("story new K", 0);
    assert_eq!(story["head"], theirs);
    assert_eq!(story["remote"], "origin");
    assert_eq!(
        w.git("rev-parse --abbrev-ref story/K@{u}"),
        "origin/story/K"
    );

    for remote in ["one", "two"] {
        w.git(&format!(
            "remote add {remote} ../remote.git && git update-ref refs/remotes/{remote}/both HEAD"
        ));
    }
    w.rt("story new B --branch both")
        .exits(2)
        .says("both one and two");
}

#[test]
fn a_failing_post_checkout_hook_leaves_a_whole_story_and_what_it_wrote() {
    let w = World::new();
    w.write(
        ".git/hooks/post-checkout",
        "#!/bin/sh\necho kept >note\necho 'no manager' >&2\nexit 1\n",
    );
    w.sh("chmod +x .git/hooks/post-checkout").ok();
    w.rt("story new S --branch other").ok().says("no manager");
    assert_eq!(w.read("../repo.stories/S/note"), "kept\n");
    w.at("repo.stories/S").rt("identity").says("story-id: S");
}

/// A filter that works as git-crypt does: only where its key is in the worktree's own git directory.
fn with_a_filter(folder: &str) -> World {
    let w = World::with(&[], &[(".gitattributes", "s filter=c\n"), ("s", "plain\n")]);
    w.write(format!(".git/{folder}/key"), "");
    w.git(&format!(
        "config filter.c.smudge 'cat - \"$(git rev-parse --git-dir)/{folder}/key\"'"
    ));
    w.git("config filter.c.clean cat && git config filter.c.required true");
    w
}

#[test]
fn a_failed_checkout_takes_back_only_what_it_made() {
    for folder in ["vault", "git-crypt"] {
        let w = with_a_filter(folder);
        w.sh("rm -f .git/git-crypt/key && mkdir ../empty").ok();
        w.commit(&[("a.py", "a = 1\n")]);
        w.git("branch mine && git push --no-verify origin HEAD:refs/heads/theirs");
        let state = || w.git("for-each-ref && git worktree list && git config --local --list");
        let before = state();
        for options in ["", "--branch mine", "--branch theirs", "--path ../empty"] {
            w.rt(&format!("story new S {options}"))
                .exits(2)
                .says("no story was made");
            assert_eq!(state(), before, "{folder} {options}");
        }
        assert!(w.root.join("empty").is_dir() && !w.root.join("repo.stories/S").exists());
    }
}

#[test]
fn a_story_shares_the_keys_of_git_crypt_and_does_not_take_them_with_it() {
    let w = with_a_filter("git-crypt");
    w.write(".git/hooks/post-checkout", "#!/bin/sh\npwd >../ran\n");
    w.sh("chmod +x .git/hooks/post-checkout").ok();
    w.rt("story new S").ok();
    assert_eq!(w.read("../repo.stories/S/s"), "plain\n");
    assert!(w.read("../repo.stories/ran").ends_with("/S\n"));
    w.rt("story done S").ok();
    assert!(w.repo.join(".git/git-crypt/key").exists());
}
