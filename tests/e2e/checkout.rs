//! The sandbox's copy is like a checkout.

use serde_json::json;

use crate::support::World;
use crate::testing::{POLICY, tested};

/// The shell line succeeds in the sandbox.
#[track_caller]
fn holds(w: &World, more: &str, line: &str) {
    w.clone_config(&format!("[test]\ncommand = '''set -ex; {line} '''\n{more}"));
    w.rt("test").ok();
}

#[test]
fn git_has_the_history_and_the_tags_and_nothing_else_of_ours() {
    for flags in [&[][..], &["--object-format=sha256"]] {
        let w = World::with(flags, &[]);
        w.git("tag -a -m Release v1.2 && git config remote.origin.token made-up");
        w.reviewed(&[("a.py", "a = 1\n")]);
        let notes = w.git("rev-parse refs/notes/redteam");
        let line = format!(
            "git describe --dirty | grep -x 'v1.2-1-g[0-9a-f]*'; git show v1.2:README.md; test -z \"$(git config remote.origin.token)\"; \
             if git cat-file -e {notes}; then exit 1; fi; test ! -e .git/hooks/pre-push -a ! -e .git/left; touch .git/left"
        );
        holds(&w, "setup = 'git describe | grep -x v1.2'", &line);
        holds(&w, "setup = 'git describe | grep -x v1.2'", &line);
        w.commit(&[("b.py", "")]);
        w.git("tag v2");
        holds(&w, "", "git describe --tags | grep -x v2; git fsck");
    }
}

#[test]
fn shallow_and_partial_clones_have_what_history_they_have() {
    let w = World::new();
    w.advance_main(&[("README.md", "More.\n")]);
    w.at(&w.remote).git("config uploadpack.allowFilter true");
    for (flag, commits) in [("--depth=1", 1), ("--filter=blob:none", 2)] {
        w.at("")
            .sh(&format!(
                "rm -rf repo && git clone -q {flag} file://$PWD/remote.git repo"
            ))
            .ok();
        holds(
            &w,
            "",
            &format!("test $(git rev-list --count HEAD) = {commits}"),
        );
    }
}

#[test]
fn files_come_through_their_filters_for_the_tests_but_not_for_a_repro() {
    let attributes = "*.key filter=scramble\n*.csv filter=lfs -text\n*.bat eol=crlf\n";
    let w = World::with(&[], &[(".gitattributes", attributes)]);
    w.git("lfs install --skip-repo && git config filter.scramble.clean 'tr a-z n-za-m'");
    w.commit(&[
        ("a.key", "plain\n"),
        ("rows.csv", "1,2\n"),
        ("run.bat", "rem\n"),
    ]);
    holds(
        &w,
        "",
        "grep -x cynva a.key; grep -x 1,2 rows.csv; test $(wc -c < run.bat) = 5",
    );
    w.git("config filter.scramble.smudge 'tr a-z n-za-m'");
    holds(&w, "", "grep -x plain a.key");

    w.plan(json!({"finding": {"repro": "cat a.key rows.csv"}}));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    assert_eq!(
        w.json("status", 1)["findings"][0]["repro_runs"][0]["output"],
        "cynva\n1,2"
    );
}

#[test]
fn a_submodule_is_there_at_the_commit_that_the_tree_names_even_from_a_story() {
    let w = World::new();
    w.at("")
        .sh("git init -q rates && cd rates && echo 20 > vat && git add . && git commit -qm Start")
        .ok();
    w.git(
        "-c protocol.file.allow=always submodule add ../rates lib/rates && git commit -qm Change",
    );
    w.sh("cd lib/rates && echo 21 > vat && git commit -qam Later")
        .ok();
    w.git("worktree add -b other ../linked");
    holds(&w.at("linked"), "", "grep -x 20 lib/rates/vat");
}

#[test]
fn what_the_setup_generates_stays_and_what_the_tests_leave_goes() {
    let w = World::with(&[], &[("pkg/a.py", ""), ("old.py", "")]);
    w.git("rm -q old.py && git commit -qm Change");
    let setup = "setup = 'echo 1 > pkg/version.py; mkdir -p .venv/bin; ln -s /bin/true .venv/bin/own; echo x >> README.md'";
    for _ in 0..2 {
        holds(
            &w,
            setup,
            "own; test -e pkg/version.py -a ! -e left -a ! -e old.py; git diff --quiet; touch left",
        );
    }
}

#[test]
fn a_fix_of_the_same_size_is_not_hidden_by_bytecode() {
    let w = World::new();
    for value in 1..4 {
        w.commit(&[("a.py", &format!("a = {value}\n"))]);
        holds(
            &w,
            "",
            &format!("touch -d 2020-01-01 a.py; python3 -c 'import a; assert a.a == {value}'"),
        );
    }
}

#[test]
fn the_temporary_folder_has_room_for_a_socket_and_goes_afterwards() {
    let w = World::new();
    w.clone_config("[test]\ncommand = 'echo \"=$TMPDIR\"'\n");
    let log = w.read(w.json("test", 0)["log"].as_str().unwrap());
    let folder = log.lines().find_map(|line| line.strip_prefix('=')).unwrap();
    assert!(
        folder.len() <= 26 && !std::path::Path::new(folder).exists(),
        "{folder}"
    );
}

#[test]
fn a_dependency_of_the_story_is_installed_on_request_and_never_a_fixers() {
    let setup = "setup = 'cp requirements.txt installed'\n";
    let w = tested(setup, &[("requirements.txt", "")]);
    let needs = "assert open('installed').read() == 'units\\n'";
    w.blocked(&[
        ("requirements.txt", "units\n"),
        ("more.py", needs),
        ("a.py", "FLAW[one]\n"),
    ]);
    w.rt("test")
        .exits(2)
        .says("this change edits requirements.txt")
        .says("setup_on = \"change\"");
    w.rt("fix").exits(3).says("setup_on = \"change\"");
    assert!(w.calls("fixer").is_empty());

    w.clone_config(&format!("{POLICY}{setup}[sandbox]\nsetup_on = 'change'\n"));
    w.plan(json!({"edit": "echo harmful >> requirements.txt"}));
    w.rt("fix").ok();
    assert_eq!(
        (
            w.read("requirements.txt").as_str(),
            w.json("test", 0)["passed"].as_u64()
        ),
        ("units\nharmful\n", Some(2))
    );
    w.git("commit -q --amend -m Reworded");
    assert_eq!(w.json("test", 0)["passed"], 2);
}

#[test]
fn reports_come_from_a_folder_or_a_glob_and_no_file_of_the_tree_is_taken_for_one() {
    let stale = "<testsuite><testcase name='stale'><failure/></testcase></testsuite>";
    let w = tested("", &[("out/TEST-fixture.xml", stale)]);
    let command = "python3 run.py; mkdir -p out/m; cp junit.xml out/TEST-1.xml; sed s/=.t./=\\\"u\\\"/g junit.xml > out/m/TEST-2.xml; \
        echo \"<summary/>\" > out/summary.xml; test -s out/TEST-fixture.xml";
    for (junit, passed) in [("out", 4), ("out/TEST-*.xml", 2), ("**/TEST-*.xml", 4)] {
        w.clone_config(&format!(
            "[test]\ncommand = '{command}'\njunit = '{junit}'\n"
        ));
        assert_eq!(w.json("test", 0)["passed"], passed, "{junit}");
    }

    w.write("../reports/a/1.xml", stale);
    w.write("../reports/b/2.xml", stale.replace("stale", "other"));
    w.write("../reports/summary.xml", "<summary/>");
    for named in ["../reports", "'../reports/*/*.xml'", "../reports/*/*.xml"] {
        assert_eq!(
            w.rt(&format!("ingest {named}")).ok().stdout.lines().count(),
            2,
            "{named}"
        );
    }
    w.rt("ingest '../reports/*.json'")
        .exits(2)
        .says("there is no JUnit report in");
}
