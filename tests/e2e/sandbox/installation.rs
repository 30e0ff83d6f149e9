//! One installation, copied to each lane, and made anew when it is old or damaged.

use serde_json::json;

use super::{configure, in_world};
use crate::support::World;

/// It installs a program and a link that name their own folder, and a file made from `schema`.
const INSTALL: &str = r#"
mkdir -p node_modules/.bin ~/.npm
mkdir -m 700 ~/data
echo "$(cat ~/.npm/downloaded 2>/dev/null)S" >> "$1/log"
echo warm- > ~/.npm/downloaded
echo sound > node_modules/package
ln -s "$PWD/node_modules/package" node_modules/link
printf '#!/bin/sh\ngrep -q sound "%s/node_modules/link" && ! grep -q HARM "%s/a.py"\n' "$PWD" "$PWD" > node_modules/.bin/check
chmod +x node_modules/.bin/check
cp "sche""ma" made
"#;
const TEST: &str = "setup = 'sh install.sh $OUT'\ncommand = 'check && cmp -s made schema && ls -ld ~/data | grep -q ^drwx------'";

fn installed() -> World {
    let files = [
        ("install.sh", INSTALL),
        ("schema", "1\n"),
        ("a.py", ""),
        ("deps.lock", "1\n"),
    ];
    let w = World::with(&[], &files);
    w.write("../out/log", "");
    configure(&w, "", TEST);
    w.rt("test").ok();
    w
}

fn setups(w: &World) -> String {
    w.read("../out/log").replace('\n', " ")
}

fn follow_the_trunk(w: &World, files: &[(&str, &str)]) {
    w.advance_main(files);
    w.git("merge origin/main");
}

#[test]
fn tests_agents_and_proofs_share_one_setup_and_no_agent_can_tamper_with_it() {
    let w = installed();
    let tamper = "check && echo tampered > node_modules/link";
    w.plan(json!({"proof": "check && ! grep -q FLAW a.py", "runs": {"verifier": [[tamper]]}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    assert_eq!(w.calls("verifier")[0]["ran"][0][0], 0);
    w.plan(json!({"edit": "echo HARM >> a.py"}));
    w.rt("fix").exits(1).says("discarded");
    w.plan(json!({"runs": {"fixer": [["echo tampered > node_modules/link"], ["check"]]}}));
    w.rt("loop").ok();
    assert_eq!(w.calls("fixer").last().unwrap()["ran"][1][0], 0);
    assert_eq!(setups(&w), "S ");
}

#[test]
fn only_a_failure_under_an_old_setup_has_it_redone_and_with_its_downloads() {
    let w = installed();
    follow_the_trunk(&w, &[("README.md", "More.\n")]);
    w.commit(&[("a.py", "HARM\n")]);
    w.rt("test").exits(1);
    w.commit(&[("a.py", "")]);
    let keeps_access_times = setups(&w) == "S ";

    follow_the_trunk(&w, &[("schema", "2\n")]);
    let log = w.json("test", 0)["log"].as_str().unwrap().to_owned();
    assert!(
        w.read(log)
            .contains("Once more, since files that the setup reads have changed")
    );
    assert_eq!(
        setups(&w),
        if keeps_access_times {
            "S warm-S "
        } else {
            "S warm-S warm-S "
        }
    );
    assert!(
        keeps_access_times
            || w.sh("findmnt -T . | grep noatime")
                .all()
                .contains("noatime")
    );
}

#[test]
fn what_was_generated_for_one_story_never_passes_anothers_tests() {
    let w = installed();
    configure(
        &w,
        "setup_on = 'change'",
        "setup = 'sh install.sh $OUT && true'\ncommand = 'grep -q 2 made'",
    );
    w.commit(&[("schema", "2\n")]);
    w.rt("test").ok();
    w.git("switch -c other origin/main");
    w.commit(&[("a.py", "other\n")]);
    w.rt("test").exits(1);
}

#[test]
fn a_damaged_copy_is_made_anew_and_a_damaged_installation_redone() {
    let w = installed();
    let copy = "../tmp/git-redteam-*/*-tests-000/parked";
    for damage in [
        "rm node_modules/package",
        "echo other > node_modules/package",
        "rm made",
    ] {
        w.sh(&format!("cd {copy} && {damage}")).ok();
        w.rt("test").ok();
    }
    assert_eq!(setups(&w), "S ");

    w.sh(&format!(
        "rm {copy}/made ../tmp/git-redteam-*/*/installations/*/snapshot/made"
    ))
    .ok();
    w.rt("test").ok();
    assert_eq!(setups(&w), "S warm-S ");
}

#[test]
fn stories_that_run_at_once_wait_for_one_setup() {
    let w = installed();
    follow_the_trunk(&w, &[("deps.lock", "2\n")]);
    w.sh("git redteam test & git redteam test && wait $!").ok();
    assert_eq!(setups(&w), "S warm-S ");
}

#[test]
fn a_failed_download_is_tried_once_more_and_no_other_failure() {
    let w = installed();
    for (said, tries) in [("ECONNRESET", "T T "), ("syntax error", "T ")] {
        w.write("../out/log", "");
        configure(
            &w,
            "",
            &format!("setup = 'echo T >> $OUT/log; echo {said}; false'\ncommand = 'true'"),
        );
        w.rt("test").exits(2);
        assert_eq!(setups(&w), tries);
    }
}

#[test]
fn a_type_checks_cache_stays_unless_it_vouches_for_output() {
    let w = installed();
    let write = r#"echo \"affectedFilesPendingEmit\" > check.tsbuildinfo; echo {} > build.tsbuildinfo; mkdir -p .mypy_cache"#;
    configure(
        &w,
        "",
        &format!("command = 'ls -d *info .mypy* > $OUT/log; {write}'"),
    );
    w.rt("test").ok();
    w.sh("touch -d '1 minute ago' ../tmp/git-redteam-*/*-tests-000/manifest")
        .ok();
    w.rt("test").ok();
    assert_eq!(setups(&w), ".mypy_cache check.tsbuildinfo ");
}

#[test]
fn a_tracked_file_lingers_in_no_folder_that_is_kept() {
    let w = installed();
    configure(
        &w,
        "",
        "setup = 'sh install.sh $OUT'\ncommand = 'check && ! ls */units/* node_modules/own 2>&1 | grep -v No.such'",
    );
    w.commit(&[
        ("vendor/units/si", ""),
        ("deps/units/si", ""),
        ("node_modules/own", ""),
    ]);
    w.rt("test").exits(1);
    w.git("reset --hard HEAD~");
    w.rt("test").ok();
    assert_eq!(setups(&w), "S ");
}

#[test]
fn a_new_dependency_is_named_before_a_model_is_paid_and_one_answer_installs_it() {
    let w = installed();
    let test = in_world(
        &w,
        "[sandbox]\nwrite = ['$OUT']\n[test]\nsetup = 'cp deps.lock has'\ncommand = 'cmp has deps.lock'\n",
    );
    w.clone_config(&test);
    w.rt("test --save")
        .ok()
        .says("Each review now runs the tests");
    w.commit(&[("deps.lock", "2\n"), ("a.py", "import new\n")]);
    w.rt("review")
        .exits(3)
        .says("edits deps.lock")
        .says("git redteam test --save");
    assert!(w.calls("").is_empty());

    w.at_terminal("git redteam test --save", "y\n")
        .ok()
        .says("with the network");
    w.rt("review").ok();
    assert!(
        !w.at_terminal("git redteam test --save", "")
            .ok()
            .all()
            .contains("[y/N]")
    );
}
