//! The CI templates' own shell lines, run against a repository with the refs that GitHub makes.

use serde_json::Value;

use crate::support::{Run, World};
use crate::wall::{publish, team};

const VERIFY: &str = include_str!("../../.githooks-templates/ci/github-verify.yml");
const REVIEW: &str = include_str!("../../.githooks-templates/ci/github-review.yml");

fn script(workflow: &str, step: &str) -> String {
    let workflow: Value = serde_saphyr::from_str(workflow).unwrap();
    let job = workflow["jobs"]
        .as_object()
        .unwrap()
        .values()
        .next()
        .unwrap();
    let step = job["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|own| own["name"] == step)
        .unwrap();
    step["run"].as_str().unwrap().to_owned()
}

/// In a fresh clone of `branch`, as on a runner.
fn on_a_runner(w: &World, branch: &str, variables: &str, script: &str) -> Run {
    w.write("../step", script);
    w.at("")
        .sh(&format!(
            "rm -rf ci && git clone -q --no-local -b {branch} remote.git ci"
        ))
        .ok();
    w.at("ci")
        .sh(&format!("RUNNER_TEMP=$TMPDIR {variables} bash -e ../step"))
}

/// A pull request from a fork: its commits are on no branch.
fn open(w: &World, number: u32, is_reviewed: bool) -> String {
    w.git(&format!("switch -qc pr{number} origin/main"));
    w.commit(&[(&format!("first{number}.py"), "a = 1\n")]);
    let head = w.commit(&[(&format!("second{number}.py"), "a = 1\n")]);
    if is_reviewed {
        w.git("redteam review && git redteam sync");
    }
    w.git(&format!(
        "push -q --no-verify origin HEAD:refs/pull/{number}/head"
    ));
    head
}

/// Puts a pull request in the queue, behind what is checked out. Returns the entry's branch.
fn enqueue(w: &World, number: u32, squash: bool) -> String {
    let branch = format!(
        "gh-readonly-queue/main/pr-{number}-{}",
        w.git("rev-parse HEAD")
    );
    if squash {
        w.git(&format!(
            "merge -q --squash pr{number} && git commit -qm Squashed"
        ));
    } else {
        w.git(&format!("cherry-pick origin/main..pr{number}"));
    }
    w.git(&format!(
        "push -q --no-verify origin HEAD:refs/heads/{branch}"
    ));
    branch
}

#[test]
fn a_merge_queue_takes_reviewed_forks_and_no_entry_behind_an_unreviewed_one() {
    for squash in [true, false] {
        let (w, _) = team("");
        for (number, is_reviewed) in [(1, true), (2, true), (3, false), (4, true)] {
            open(&w, number, is_reviewed);
        }
        publish(&w, &[("since.py", "a = 1\n")]);
        w.git("switch -q --detach origin/main");
        let verify = script(VERIFY, "Verify");
        let both = script(VERIFY, "Fetch the queued pull requests") + &verify;
        for (number, exit) in [(1, 0), (2, 0), (3, 1), (4, 1)] {
            let entry = enqueue(&w, number, squash);
            on_a_runner(&w, &entry, "BASE=refs/heads/main", &both).exits(exit);
            // The queue's own commits are not enough.
            on_a_runner(&w, &entry, "BASE=refs/heads/main", &verify).exits(1);
        }
    }
}

#[test]
fn the_bots_review_of_a_fork_turns_the_check_green() {
    let (w, _) = team("");
    let head = open(&w, 7, false);
    let check = format!("git fetch -q origin refs/pull/7/head\ngit merge -q --no-ff {head}\n")
        + &script(VERIFY, "Verify");
    on_a_runner(&w, "main", "BASE=main", &check).exits(1);

    let model = r#"agents.bot = { kind = "anthropic", model = "$MODEL" }"#;
    let review = script(REVIEW, "Review");
    assert!(review.contains(model));
    let review = review.replace(
        model,
        &w.scripted("bot").replace("[agents.bot]\n", "agents.bot."),
    );
    let variables =
        format!("HEAD_SHA={head} NUMBER=7 BASE=origin/main SIGNING_KEY=\"$(cat ../dev)\"");
    on_a_runner(&w, "main", &variables, &review).ok();
    on_a_runner(&w, "main", "BASE=main", &check).ok();
}

#[test]
fn an_archive_is_installed_only_with_its_checksum() {
    let install = script(VERIFY, "Install git-redteam");
    assert_eq!(script(REVIEW, "Install git-redteam"), install);
    let w = World::without_hook(&[], &[]);
    w.write("bin/git-redteam", "the program");
    let sum = w
        .sh("tar -czf ../archive bin && sha256sum ../archive")
        .ok()
        .stdout;
    let installs = |sum: &str| {
        let variables = format!(
            "GITHUB_PATH={0}/path GIT_REDTEAM_ARCHIVE=file://{0}/archive GIT_REDTEAM_SHA256={sum}",
            w.root.display()
        );
        w.sh("rm -rf $TMPDIR/redteam").ok();
        on_a_runner(&w, "main", &variables, &install)
    };
    installs("").exits(1);
    installs(&"0".repeat(64)).exits(1);
    assert!(!w.root.join("path").exists());
    installs(&sum[..64]).ok();
    assert_eq!(
        w.read(format!("{}/git-redteam", w.read("../path").trim())),
        "the program"
    );
}
