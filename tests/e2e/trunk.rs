//! What counts as published for the trunk, for a trusted branch and for another repository.

use crate::support::{World, fake_secret};

/// `work` is on the remote, and nobody has reviewed it.
fn with_a_side_branch(policy: &str) -> World {
    let w = World::with(&[], &[(".redteam.toml", policy)]);
    w.commit(&[("theirs.py", "a = 1\n")]);
    w.pushes("--no-verify work");
    w
}

#[test]
fn a_side_branch_clears_nothing_for_the_trunk_or_a_trusted_branch() {
    let w = with_a_side_branch("");
    w.pushes("work:copy work:alice/develop");
    for branch in ["main", "develop", "release/1"] {
        w.refused(&format!("HEAD:refs/heads/{branch}"))
            .says("gate.trusted")
            .says(&format!("review --to {branch}"));
    }
    w.reviewed(&[("mine.py", "b = 1\n")]);
    w.refused("work work:main").says("push of main refused");
    w.rt("status --to origin/main").exits(1);
    w.clears("HEAD:main");
    assert!(w.last_brief("adversary").contains("theirs.py"));
}

#[test]
fn a_trusted_branch_counts_in_either_spelling_unless_it_is_exempt() {
    for trusted in ["work", "refs/heads/work"] {
        with_a_side_branch(&format!("[gate]\ntrusted = ['{trusted}']\n")).pushes("HEAD:main");
    }
    with_a_side_branch("[gate]\ntrusted = ['work']\nexempt_refs = ['refs/heads/work']\n")
        .refused("HEAD:main");
}

#[test]
fn a_checked_out_trunk_is_judged_as_the_hook_judges_it() {
    let w = with_a_side_branch("");
    w.git("switch -q main && git merge -q --no-ff --no-edit origin/work");
    w.rt("status").exits(1).says("gate.trusted");
    assert_eq!(
        w.json("story list", 0)["stories"][0]["verdict"],
        "unreviewed"
    );
    assert_eq!(w.refused("main").next_lines(), ["git redteam review"]);
    w.pushes("main:other");
    w.clears("main");
}

#[test]
fn creating_the_trunk_is_a_push_to_it() {
    let w = with_a_side_branch("");
    w.git("init -q --bare ../new.git && git remote set-url origin ../new.git && git remote set-head origin -d");
    w.git("update-ref -d refs/remotes/origin/main && git push --no-verify origin work");
    w.clears("work:main");
    assert!(w.last_brief("adversary").contains("theirs.py"));
}

#[test]
fn a_renamed_default_branch_is_protected() {
    let w = with_a_side_branch("");
    w.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/gone");
    w.sh(&w.refused("HEAD:main").next_lines()[0]).ok();
    w.clears("HEAD:main");
}

#[test]
fn a_review_for_the_side_branch_hides_no_secret_from_the_trunk() {
    let w = World::new();
    w.commit(&[("a.py", &format!("key = '{}'\n", fake_secret()))]);
    w.commit(&[("a.py", "key = None\n")]);
    w.pushes("--no-verify work");
    w.rt("diff-from main").ok();
    w.refused("HEAD:main").says("GitHub token");
}

#[test]
fn a_forks_default_branch_is_protected_beside_the_trunk() {
    let w = with_a_side_branch("[gate]\ntrunk = 'upstream/stable'\n");
    w.git(
        "remote add upstream ../upstream.git && git update-ref refs/remotes/upstream/stable main",
    );
    w.refused("HEAD:refs/heads/stable");
    w.clears("HEAD:main");
}

#[test]
fn a_branch_that_was_reviewed_in_steps_reaches_the_trunk_with_no_second_review() {
    let landings = [
        "merge --ff-only work",
        "merge --no-ff --no-edit work",
        "merge --squash work && git commit -qm All",
    ];
    for landing in landings {
        let w = World::new();
        w.reviewed(&[("a.py", "a = 1\n")]);
        w.pushes("work");
        w.advance_main(&[("x.py", "x = 1\n")]);
        w.git("rebase -q origin/main && git push -f origin work");
        w.reviewed(&[("b.py", "b = 1\n")]);
        w.pushes("work");
        w.commit(&[("Cargo.lock", "1\n")]);
        w.pushes("work");
        w.reviewed(&[("c.py", "c = 1\n")]);
        w.pushes("work");
        w.advance_main(&[("y.py", "y = 1\n")]);
        w.git("merge -q --no-edit origin/main && git push origin work");
        w.reviewed(&[("d.py", "d = 1\n")]);
        w.pushes("work");
        w.git(&format!(
            "switch -q main && git merge -q origin/main && git {landing}"
        ));
        w.pushes("main");
        assert_eq!(w.calls("adversary").len(), 4, "{landing}");
    }
}

#[test]
fn on_a_server_no_side_branch_or_tag_clears_the_trunk() {
    let w = with_a_side_branch("");
    w.git("tag v1 && git push --no-verify origin v1");
    w.at("remote.git").rt("init --server").ok();
    w.refused("--no-verify work:refs/heads/develop")
        .says("gate.trusted");
    w.reviewed(&[("mine.py", "b = 1\n")]);
    w.rt("sync").ok();
    w.sh("git push --no-verify origin work work:main")
        .exits(1)
        .says("push of main refused");
    w.clears("--no-verify work:main");
    assert!(w.last_brief("adversary").contains("theirs.py"));
}

#[test]
fn a_push_address_that_is_another_repository_has_published_nothing() {
    for key in [
        "remote.origin.pushurl ../public.git",
        "url.../public.git.pushInsteadOf $(git remote get-url origin)",
    ] {
        let w = with_a_side_branch("[review]\nexclude = ['README.md']\n");
        w.git(&format!("init -q --bare ../public.git && git config {key}"));
        w.rt("status")
            .exits(1)
            .says("another repository")
            .says("gate.trunk");
        w.clears("work");
        let coverage = &w.json("status", 0)["coverage"];
        assert_eq!(
            coverage["reviewed"],
            serde_json::json!([".redteam.toml", "theirs.py"])
        );
    }
}

/// The hook is called by hand, so that no address is ever connected to.
#[test]
fn the_same_repository_by_another_protocol_is_not_another() {
    let w = with_a_side_branch("");
    w.git("remote set-url origin https://example.invalid/team/app");
    let line = format!(
        "refs/heads/work {} refs/heads/new {}",
        w.git("rev-parse HEAD"),
        "0".repeat(40)
    );
    let hook = |url: &str| {
        w.sh(&format!(
            "echo {line} | git redteam hook pre-push origin {url}"
        ))
    };
    hook("git@example.invalid:team/app.git").ok();
    hook("ssh://git@Example.invalid:2222/team/app.git/").ok();
    w.sh(&format!(
        "echo {line} | git redteam hook pre-push git@example.invalid:team/app.git"
    ))
    .ok();
    hook("git@other.invalid:team/app.git").exits(1);
    let fork = "git@example.invalid:me/app.git";
    w.sh(&hook(fork).exits(1).next_lines()[0]).ok();
    hook(fork).ok();
}

#[test]
fn a_merge_of_the_trunk_that_drops_a_pushed_line_is_cleared_by_a_review_that_shows_it() {
    for has_more in [false, true] {
        let w = World::new();
        w.reviewed(&[("a.py", "a = 1\nb = 1\n")]);
        w.pushes("HEAD");
        if has_more {
            w.reviewed(&[("more.py", "more = 1\n")]);
        }
        w.advance_main(&[("c.py", "c = 1\n")]);
        w.git("merge -q --no-edit origin/main && echo 'a = 1' >a.py && git commit -qa --amend --no-edit");
        w.clears("HEAD");
        assert!(w.last_brief("adversary").contains("- b = 1"));
    }
}

#[test]
fn all_that_is_kept_of_a_long_conflict_is_shown() {
    let w = World::with(&[], &[("a.py", "a = 1\n")]);
    w.reviewed(&[("a.py", &crate::support::lines("ours", 200))]);
    w.advance_main(&[("a.py", "a = 2\n")]);
    w.sh("git rebase origin/main").exits(1);
    w.sh("sed -i '/^[<=>]\\{7\\}/d' a.py && git add a.py && GIT_EDITOR=true git rebase --continue")
        .ok();
    w.rt("review").ok();
    assert!(w.last_brief("adversary").contains("ours_100 "));
}

#[test]
fn a_server_learns_the_carry_of_a_commit_that_is_no_tip() {
    let w = World::new();
    w.at("remote.git").rt("init --server").ok();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.at("").git("-C remote.git config core.hooksPath none");
    w.advance_main(&[("c.py", "c = 1\n")]);
    w.at("").git("-C remote.git config --unset core.hooksPath");
    w.git("rebase -q origin/main");
    let push = "git push -q origin HEAD~:main";
    w.sh(&w.sh(push).exits(1).next_lines()[0]).ok();
    w.sh(push).ok();
}

#[test]
fn a_server_protects_the_named_trunk_in_any_spelling() {
    for (named, branch) in [("origin/stable", "stable"), ("team/stable", "team/stable")] {
        let w = with_a_side_branch(&format!("[gate]\ntrunk = '{named}'\n"));
        w.pushes(&format!("--no-verify main:refs/heads/{branch}"));
        let server = w.at("remote.git");
        server.git("remote add team ../elsewhere.git");
        server.rt("init --server").ok();
        w.refused(&format!("--no-verify work:{branch}"))
            .says("gate.trusted");
    }
}

#[test]
fn only_a_server_takes_its_own_branch_of_that_name_for_the_trunk() {
    let w = with_a_side_branch("[gate]\ntrunk = 'upstream/work'\n");
    w.git("remote add upstream ../upstream.git && git update-ref refs/remotes/upstream/work main");
    w.refused("HEAD:main");
}

#[test]
fn a_push_to_a_second_remote_is_judged_by_that_remotes_policy() {
    let w = World::new();
    w.commit(&[(".redteam.toml", "[gate]\nassurance = ['human']\n")]);
    w.git(
        "init -q --bare ../strict.git && git remote add strict ../strict.git && git push --no-verify strict HEAD:main",
    );
    w.commit(&[("a.py", "a = 1\n")]);
    w.rt("review").ok();
    w.rt("diff-from HEAD~1").ok();
    w.sh("git push strict work")
        .exits(1)
        .says("gate.assurance asks for human");
}
