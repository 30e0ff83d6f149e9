//! A real SIGKILL, or a full disk, at every step that writes; and crowds.

use crate::support::World;

/// Runs `args` with a fault at its first writing step, then at its second, and so on until none strikes.
fn at_every_step(w: &World, kind: &str, args: &str, mut before: impl FnMut(usize), mut after: impl FnMut()) {
    for step in 1.. {
        before(step);
        let run = w.sh(&format!("REDTEAM_FAULT={kind}:{step} git-redteam {args}"));
        let struck = run.code.is_none_or(|code| code == 137) || run.stderr.contains("no storage space");
        after();
        if !struck {
            assert!(step > 1, "`{args}` met no fault point: {}", run.all());
            break;
        }
    }
    w.git("fsck --no-dangling");
}

#[test]
fn a_review_that_dies_leaves_no_false_green_and_the_next_one_works() {
    for kind in ["kill", "full"] {
        let w = World::new();
        w.clone_config("[rounds]\nverify = false\n");
        let flawed = |step: usize| {
            w.git("reset -q --hard main");
            w.commit(&[(&format!("f{step}.py"), &format!("FLAW[n{step}]\n"))]);
        };
        at_every_step(&w, kind, "review", flawed, || {
            w.rt("status").exits(1);
            assert_eq!(w.json("review", 1)["findings"][0]["status"], "open");
        });
    }
}

#[test]
fn a_fix_that_dies_leaves_the_branch_as_it_was_or_with_the_whole_commit() {
    let w = World::new();
    w.clone_config("[rounds]\nverify = false\n");
    w.write("draft.txt", "Mine.\n");
    let flawed = |step: usize| {
        w.git("reset -q --hard main");
        w.blocked(&[("a.py", &format!("x = {step}  # FLAW[n{step}]\n"))]);
    };
    at_every_step(&w, "kill", "fix", flawed, || {
        assert_eq!(w.git("status --porcelain"), "?? draft.txt");
        assert_eq!(w.git("rev-list --count main..") == "2", w.read("a.py").contains("mended"));
        w.rt("status").exits(1);
        w.rt("fix").ok();
    });
}

#[test]
fn a_sync_or_an_init_that_dies_loses_nothing() {
    let w = World::new();
    w.git("clone -q ../remote.git ../other");
    let (other, heads) = (w.at("other"), std::cell::RefCell::new(Vec::new()));
    let diverge = |step: usize| {
        heads.borrow_mut().extend(
            [&w, &other].map(|clone| clone.reviewed(&[("a.py", &format!("a = '{step} {}'\n", clone.repo.display()))])),
        );
        other.rt("sync").ok();
    };
    at_every_step(&w, "kill", "sync", diverge, || {
        w.rt("sync").ok();
        let noted = w.at("remote.git").git("notes --ref=redteam list");
        assert!(heads.borrow().iter().all(|head| noted.contains(head)));
    });

    let theirs = "#!/bin/sh\nexit 0\n";
    let fresh = |_| {
        w.rt("init --uninstall").ok();
        w.write(".git/hooks/pre-push", theirs);
    };
    at_every_step(&w, "kill", "init", fresh, || {
        w.rt("init").ok();
        w.rt("doctor").ok();
        assert_eq!(w.read(".git/hooks/pre-push.before-redteam"), theirs);
    });
}

#[test]
fn a_stale_lock_and_half_a_journal_line_stop_nothing() {
    let w = World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.sh("touch .git/refs/notes/redteam.lock .git/refs/redteam/pins.lock && printf '{\"v\":1,\"com' >> .git/redteam/journal.jsonl").ok();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.git("update-ref -d refs/notes/redteam");
    w.refused("HEAD").says("1 critical finding is open");
    w.pushes("HEAD~1:refs/heads/work");
}

#[test]
fn thirty_two_worktrees_review_fix_and_push_at_once_in_one_cycle() {
    let w = World::new();
    let story = |n: usize| {
        w.git(&format!("worktree add -q -b s{n} ../s{n}"));
        let tree = w.at(format!("s{n}"));
        tree.commit(&[(&format!("s{n}.py"), &format!("FLAW[n{n}]\n"))]);
        tree
    };
    let trees: Vec<World> = (0..32).map(story).collect();
    std::thread::scope(|scope| {
        trees.iter().for_each(|tree| {
            drop(scope.spawn(|| tree.sh("git redteam loop --cycle all && git push -q origin HEAD").ok()))
        });
    });
    assert_eq!(w.sh("ls .git/redteam/cycles/all/*/pass-*.md").ok().stdout.lines().count(), 64);
    let records = w.json("log --all", 0);
    assert_eq!(records["records"].as_array().unwrap().len(), w.read(".git/redteam/journal.jsonl").lines().count());
}
