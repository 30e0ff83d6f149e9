//! `sync`, `verify` and the server's hook, with a real `git daemon`.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::support::{World, eventually};

/// Returns the key type and key, as a line of `allowed_signers` has them.
pub fn use_key(w: &World, name: &str, kind: &str) -> String {
    let key = w.root.join(name).display().to_string();
    w.sh(&format!(
        "test -f {key} || ssh-keygen -qt {kind} -N '' -C '' -f {key}"
    ))
    .ok();
    w.git(&format!(
        "config --global gpg.format ssh && git config --global user.signingkey {key}"
    ));
    w.read(format!("{key}.pub")).trim().to_owned()
}

/// Puts files on main past every hook, as an administrator could.
pub fn publish(w: &World, files: &[(&str, &str)]) {
    w.git("switch -q main");
    let commit = w.commit(files);
    w.git(&format!(
        "-C {} fetch -q {} main:main && git fetch -q && git switch -q work",
        w.remote.display(),
        w.repo.display()
    ));
    assert_eq!(w.git("rev-parse origin/main"), commit);
}

pub const POLICY: &str = "[gate]\nallowed_signers = 'signers'\n";

/// Returns the developer's key too.
pub fn team(more_policy: &str) -> (World, String) {
    let w = World::new();
    let key = use_key(&w, "dev", "ed25519");
    publish(
        &w,
        &[
            (".redteam.toml", &format!("{POLICY}{more_policy}")),
            ("signers", &format!("dev@x {key}\n")),
            ("revoked", "\n"),
        ],
    );
    w.git("merge -q main");
    (w, key)
}

pub fn in_ci(w: &World, exit: i32) -> crate::support::Run {
    w.git("push -qf --no-verify origin HEAD:refs/heads/work");
    w.at("")
        .sh("rm -rf ci && git clone -q --no-local remote.git ci")
        .ok();
    w.at("ci")
        .rt("verify origin/work --base origin/main --from origin")
        .exits(exit)
}

struct Daemon(Child, String);

impl Daemon {
    fn start(w: &World) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let line = format!(
            "exec \"$(git --exec-path)/git-daemon\" --listen=127.0.0.1 --port={port} --export-all --enable=receive-pack --base-path={}",
            w.root.display()
        );
        let daemon = Self(
            w.command(&line).stderr(Stdio::null()).spawn().unwrap(),
            format!("git://127.0.0.1:{port}/remote.git"),
        );
        eventually("the daemon listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_server_judges_what_no_verify_lets_by() {
    let (w, _) = team("");
    w.write(
        w.remote.join("hooks/pre-receive"),
        "#!/bin/sh\ncat >> ../seen\n",
    );
    w.at("remote.git")
        .sh("chmod +x hooks/pre-receive && git redteam init --server")
        .ok()
        .says("is kept");
    let daemon = Daemon::start(&w);
    w.git(&format!("remote set-url origin {}", daemon.1));
    w.commit(&[("a.py", "a = 1\n")]);
    w.clears("--no-verify HEAD");

    let head = w.reviewed(&[("a.py", "a = 2\n")]);
    w.pushes("--no-verify HEAD refs/notes/redteam");
    assert!(w.read("../seen").contains(&head));

    w.reviewed(&[("a.py", "a = 3\n")]);
    publish(&w, &[("b.py", "b = 1\n")]);
    w.git("rebase -q origin/main");
    w.refused("-f --no-verify HEAD");
    w.rt("sync").ok();
    w.pushes("-f --no-verify HEAD");
    in_ci(&w, 0);

    w.git(&format!("notes --ref=redteam remove {head}"));
    w.refused("--no-verify refs/notes/redteam")
        .says("records are only added to");
    w.refused("--no-verify :refs/notes/redteam");
}

#[test]
fn verify_sees_through_a_trial_merge_and_tells_github() {
    let (w, _) = team("sync = true\n");
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.pushes("HEAD");
    publish(&w, &[("b.py", "b = 1\n")]);
    w.at("")
        .sh("git clone -q remote.git ci && git clone -q --depth=1 --no-single-branch file://$PWD/remote.git shallow")
        .ok();
    let ci = w.at("ci");
    ci.git("merge -q --no-edit origin/work");
    ci.rt("verify HEAD --base origin/main")
        .exits(1)
        .says("--from REMOTE");
    ci.rt("verify HEAD --base origin/main --from nowhere")
        .exits(2)
        .says("cannot exchange records with nowhere");
    ci.rt("verify HEAD --base origin/main --from origin").ok();
    w.at("shallow")
        .rt("verify origin/work --base origin/main --from origin")
        .exits(2)
        .says("git fetch --unshallow");

    // A review of the last commit alone must not pass for all of them where the others are cut off.
    w.commit(&[("unreviewed.py", "a = 1\n")]);
    w.commit(&[("last.py", "a = 1\n")]);
    w.git("redteam diff-from HEAD~1 && git redteam sync && git push --no-verify origin HEAD");
    w.at("shallow")
        .sh("git fetch -q --depth=1 && git redteam verify origin/work --base origin/main --from origin")
        .exits(2);

    w.plan(serde_json::json!({"finding": {"title": "flaw-one, ##[error]\n::stop"}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    let run =
        w.sh("GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY=../summary git redteam verify HEAD --base origin/main").exits(1);
    assert!(
        run.stderr
            .contains("::error file=a.py,line=1,title=flaw-one%2C ##[error] %3A%3Astop::"),
        "{}",
        run.stderr
    );
    assert!(
        run.stdout.starts_with("::stop-commands::")
            && w.read("../summary").contains("1 critical finding is open")
    );
}

#[test]
fn eight_clones_that_sync_at_once_lose_no_record() {
    let w = World::new();
    let daemon = Daemon::start(&w);
    let review = |n: usize| {
        w.at("").git(&format!("clone -q {} clone{n}", daemon.1));
        let clone = w.at(format!("clone{n}"));
        let head = clone.reviewed(&[(&format!("f{n}.py"), "a = 1\n")]);
        clone.git(&format!(
            "notes --ref=redteam append -m 'unknown line {n}' origin/main"
        ));
        (clone, head)
    };
    let clones: Vec<_> = (0..8).map(review).collect();
    std::thread::scope(|scope| {
        clones
            .iter()
            .for_each(|(clone, _)| drop(scope.spawn(|| clone.rt("sync").ok())))
    });
    w.rt("sync").ok();
    assert!(clones.iter().all(|(_, head)| {
        w.git(&format!("notes --ref=redteam show {head}"))
            .contains("\"kind\":\"pass\"")
    }));
    assert_eq!(
        w.git("notes --ref=redteam show origin/main")
            .matches("unknown line")
            .count(),
        8
    );
}

#[test]
fn where_no_merge_is_carried_a_trial_merge_stands_for_its_branch_only_if_it_is_nothing_more() {
    let (w, _) = team("carry = 'never'\n");
    let branch = w.reviewed(&[("a.py", "a = 1\n")]);
    publish(&w, &[("b.py", "b = 1\n")]);
    let merged = |onto: &str, then: &str| {
        w.git(&format!("switch -q --detach {onto} && (git merge -q --no-commit {branch}; {then}) && git add -A && git commit -qm Trial"));
        w.rt("verify HEAD --base origin/main")
    };
    merged("main", "true").ok();
    merged("main", "echo more >c.py").exits(1);
    w.git("switch -q --detach main");
    let unreviewed = w.commit(&[("d.py", "d = 1\n")]);
    merged(&unreviewed, "true").exits(1);

    // A finding that was raised on the merge itself.
    merged("main", "true").ok();
    w.plan(
        serde_json::json!({"report": {"adversary": {"findings": [{"title": "They clash"}]}}, "verifier": "confirmed"}),
    );
    w.rt("review implementation --scope paths:a.py").exits(1);
    w.rt("verify HEAD --base origin/main")
        .exits(1)
        .says("They clash");
    assert_eq!(
        w.json("verify HEAD --base origin/main", 1)["head"],
        w.git("rev-parse HEAD")
    );

    // A conflict between binary files leaves one side as it is, and no marker.
    w.plan(serde_json::json!({}));
    w.git("switch -q work && git reset -q --hard main");
    let other = w.reviewed(&[("i.png", "\0ours")]);
    publish(&w, &[("i.png", "\0theirs")]);
    w.git(&format!(
        "switch -q --detach main && git merge -q -s ours -m Trial {other}"
    ));
    w.rt("verify HEAD --base origin/main").exits(1);
}

#[test]
fn on_a_server_an_exempt_branch_publishes_nothing() {
    let (w, _) = team("exempt_refs = ['refs/heads/wip/**']\n");
    w.at("remote.git").rt("init --server").ok();
    w.commit(&[("a.py", "a = 1\n")]);
    w.pushes("--no-verify HEAD:refs/heads/wip/a");
    w.refused("--no-verify HEAD");
    w.pushes("--no-verify :wip/a");
}
