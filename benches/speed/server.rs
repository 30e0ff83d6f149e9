//! The pre-receive hook.

use crate::crowd::add_records;
use crate::measure::{Timed, medians, report};
use crate::support::World;

pub fn pre_receive() {
    let w = World::without_hook(&[], &[]);
    w.sh("ssh-keygen -qt ed25519 -N '' -f ../key && git config gpg.format ssh && git config user.signingkey \"$PWD/../key\"").ok();
    w.commit(&[
        (".redteam.toml", "[gate]\nallowed_signers = 'signers'\n"),
        ("signers", &format!("dev {}", w.read("../key.pub"))),
    ]);
    w.git("push -q && git switch -qc work");
    (1..50).for_each(|n| drop(w.commit(&[(&format!("f{n}.py"), "a = 1\n")])));
    w.reviewed(&[("f0.py", "a = 1\n")]);
    add_records(&w, 100_000);
    w.git("push -q origin refs/notes/redteam && cp -a ../remote.git ../open.git");
    w.at("remote.git").rt("init --server").ok();

    // Each push must bring its objects anew, so what the last one brought is taken away.
    let push = |to: &str| {
        let forget = format!(
            "cd ../{to} && git update-ref -d refs/heads/work && find objects -newer ../mark -type f -delete"
        );
        Timed {
            before: Some(forget),
            ..Timed::new(&w, &format!("git push -q ../{to} work"))
        }
    };
    w.write("../mark", "");
    let [gated, plain] = medians(20, [&push("remote.git"), &push("open.git")]);
    report(
        "what it adds to a push of 50 commits, with 100,000 records",
        gated - plain,
        "that push without it",
        plain,
        1.0,
    );
}
