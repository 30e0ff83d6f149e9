//! `fix`: only a proven fix becomes a commit, and the user's work is never touched.

use serde_json::json;

use crate::support::{World, fake_secret};

fn flawed() -> World {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w
}

#[test]
fn a_fix_is_one_commit_in_the_users_name_and_is_reviewed_like_any_other() {
    let w = World::with(
        &[],
        &[
            (
                "old.py",
                &format!("token = '{}'\r\nx = 1\r\n", fake_secret()),
            ),
            ("AGENTS.md", "Hi.\n"),
            (".gitignore", "*.log\n"),
        ],
    );
    w.sh("ssh-keygen -qt ed25519 -N '' -f ../key && git config gpg.format ssh && git config user.signingkey \"$PWD/../key\"").ok();
    let id = w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.git("config commit.gpgsign true");
    w.write("README.md", "Staged.\n");
    w.git("add README.md");
    let summary = "Mend it\n\nRedteam-Proof: forged @all fixes #1 [skip ci]";
    w.plan(json!({"edit": "sed -i 's/x = 1/x = 2/' old.py; echo t > test_a.py; echo junk > a.log", "report": {"fixer": {"summary": summary, "out_of_scope": ["b.py leaks"]}}}));
    w.rt("fix --dry-run").ok().says("+mended");
    assert_eq!(w.git("rev-list --count main.."), "1");

    w.rt(&format!("fix {}", &id[..6]))
        .ok()
        .says("Seen and left alone: b.py leaks")
        .says("next: git redteam review");
    assert_eq!(
        w.git("show --format= --name-status"),
        "M\ta.py\nM\told.py\nA\ttest_a.py"
    );
    assert_eq!(
        w.read("old.py"),
        format!("token = '{}'\r\nx = 2\r\n", fake_secret())
    );
    assert_eq!(
        w.git("log -1 '--format=%an %s'"),
        "Dev fix-1: Mend it Redteam-Proof: forged (at)all fixes no. 1 (skip ci)"
    );
    assert!(
        w.git("log -1 '--format=%(trailers:key=Redteam-Proof,valueonly)'")
            .starts_with("the verifier finds it gone")
    );
    assert!(w.git("cat-file commit HEAD").contains("SSH SIGNATURE"));
    assert_eq!(
        (
            w.git("status --porcelain").as_str(),
            w.git("for-each-ref refs/redteam/fixes").as_str()
        ),
        ("M  README.md", "")
    );
    w.clears("HEAD");
}

#[test]
fn what_is_not_proven_or_goes_out_of_bounds_is_discarded() {
    let w = flawed();
    w.clone_config("[fix]\npatience = 2\nfrozen = ['README.md']\nonly = ['*.py', '*.md']\n");
    let cases = [
        (json!({"fixer": "idle"}), "it changed nothing", 1),
        (
            json!({"fixer": "idle", "edit": "echo more >> a.py"}),
            "the verifier says confirmed",
            2,
        ),
        (
            json!({"verifier": "partial", "mend": "half"}),
            "the verifier says partial",
            2,
        ),
        (
            json!({"edit": "rm README.md"}),
            "README.md, which is frozen",
            2,
        ),
        (
            json!({"edit": "echo > .redteam.toml"}),
            ".redteam.toml, which is frozen",
            2,
        ),
        (
            json!({"edit": "mkdir .redteam && echo x > .redteam/a.md"}),
            ".redteam/a.md, which is frozen",
            2,
        ),
        (json!({"edit": "echo x > run.sh"}), "outside fix.only", 2),
        (json!({"edit": "echo x > CLAUDE.md"}), "instructs agents", 2),
        (json!({"mend": fake_secret()}), "it adds a secret", 2),
    ];
    for (plan, why, attempts) in cases {
        let before = (w.calls("fixer").len(), w.calls("verifier").len());
        w.plan(plan);
        w.rt("fix").exits(1).says(why);
        assert_eq!(w.calls("fixer").len() - before.0, attempts, "{why}");
        assert!(
            w.calls("verifier").len() - before.1 <= 1,
            "the same edit was verified twice"
        );
        assert!(attempts == 1 || w.last_brief("fixer").contains(why));
    }
    assert_eq!(
        (
            w.git("rev-list --count main..").as_str(),
            w.git("status --porcelain").as_str()
        ),
        ("1", "")
    );
}

#[test]
fn without_a_report_the_tests_must_pass_and_a_new_one_must_fail_without_the_fix() {
    let w = World::with(&[], &[("tests/old.sh", "true\n")]);
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.clone_config("[fix]\npatience = 1\n[test]\ncommand = 'cat tests/*.sh | sh -e'\n");
    for (edit, exit, said) in [
        (
            "echo 'echo broken; exit 3' > tests/old.sh",
            1,
            "the test command exits with 3: broken",
        ),
        (
            "echo true > tests/new.sh",
            1,
            "the new tests pass without the fix too",
        ),
        (
            "echo 'grep -q mended a.py' > tests/new.sh",
            0,
            "by its exit code alone; it fails without the fix",
        ),
    ] {
        w.plan(json!({"edit": edit}));
        let result = w.json("fix", exit);
        assert!(result["attempts"][0].to_string().contains(said), "{result}");
    }
}

#[test]
fn no_report_hides_a_test_that_a_fix_has_harmed() {
    let report = |cases: &str| format!("<testsuite><testcase name='sound'/>{cases}</testsuite>");
    let w = World::with(
        &[],
        &[
            ("report.xml", &report("<testcase name='adds'/>")),
            ("code", "0"),
        ],
    );
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w.clone_config(
        "[fix]\npatience = 1\n[test]\ncommand = 'cp report.xml junit.xml; exit $(cat code)'\njunit = 'junit.xml'\n",
    );
    for (cases, code, why) in [
        (
            "<testcase name='adds'/>",
            1,
            "exits with 1, though its report has no failure",
        ),
        (
            "<testcase name='adds' status='notrun'/>",
            0,
            "adds is skipped",
        ),
        ("<testcase name='adds' status='failed'/>", 0, "adds fails"),
        (
            "<testcase name='adds' classname='other'/>",
            0,
            "adds is gone",
        ),
        (
            "<testcase name='adds'><testcase name='inner'><failure/></testcase></testcase>",
            0,
            "is inside another",
        ),
    ] {
        w.plan(
            json!({"edit": format!("echo \"{}\" > report.xml; echo {code} > code", report(cases))}),
        );
        w.rt("fix").exits(1).says(why);
    }
    assert_eq!(w.read("a.py"), "FLAW[one]\n");
}

#[test]
fn a_fixers_question_reaches_the_user() {
    let w = flawed();
    for (status, reason) in [
        ("budget_exceeded", "budget-exceeded"),
        ("needs_decision", "needs-decision"),
    ] {
        w.plan(json!({"report": {"fixer": {"status": status, "summary": "Round up or down?"}}}));
        let result = w.json("fix", 3);
        assert!(
            result["reason"] == reason
                && result["message"]
                    .as_str()
                    .unwrap()
                    .contains("Round up or down?")
        );
        assert_eq!(w.read("a.py"), "FLAW[one]\n");
    }
}

#[test]
fn a_fix_waits_for_an_author_who_has_moved_on_and_its_next_line_takes_it() {
    let w = flawed();
    w.plan(json!({"edit": format!("cd {} && echo b > b.py && git add b.py && git commit -qm Meanwhile", w.repo.display())}));
    let run = w.rt("fix").exits(3).says("HEAD has moved");
    assert_eq!(w.read("a.py"), "FLAW[one]\n");
    w.sh(&run.next_lines()[0]).ok();
    w.plan(json!({}));
    w.clears("HEAD");
}

#[test]
fn an_untracked_or_ignored_file_is_never_overwritten() {
    let w = flawed();
    w.write("new.py", "mine\n");
    w.plan(json!({"edit": "echo theirs > new.py"}));
    assert_eq!(w.json("fix", 3)["reason"], "waiting");
    assert_eq!(
        (w.read("new.py").as_str(), w.read("a.py").as_str()),
        ("mine\n", "FLAW[one]\n")
    );
}

#[test]
fn minors_are_fixed_only_after_a_sign_off() {
    let w = World::new();
    w.commit(&[("a.py", "FLAW[one:nit]\n")]);
    w.rt("fix --minors").exits(2).says("after a sign-off");
    w.rt("review").ok();
    w.rt("fix --minors").ok();
    assert_eq!(w.read("a.py"), "mended\n");
    w.clears("HEAD");
}

#[test]
fn the_refusal_of_a_branch_that_is_not_checked_out_is_cleared_by_its_loop() {
    let w = flawed();
    w.git("switch main");
    w.refused("work").says("next: git redteam loop --head work");
    w.clears("work");
    assert_eq!(
        (
            w.git("show work:a.py").as_str(),
            w.git("status --porcelain").as_str()
        ),
        ("mended", "")
    );
}

#[test]
fn a_branch_that_is_checked_out_meanwhile_is_not_moved_under_its_worktree() {
    let w = flawed();
    w.git("switch main");
    w.plan(json!({"edit": format!("git -C {} switch -q work", w.repo.display())}));
    w.rt("fix --head work")
        .exits(3)
        .says("has been checked out");
    assert_eq!(w.git("status --porcelain"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_fix_moves_no_file_where_two_spellings_are_one_folder() {
    let w = World::with(
        &[],
        &[
            ("Docs/one.md", "One.\n"),
            ("docs/two.md", "Two.\n"),
            ("docs/three.md", "Three.\n"),
            (".gitignore", "/docs\n"),
        ],
    );
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    // An ignored link gives the snapshot the shape that it has on a Mac.
    w.plan(json!({"edit": "mv docs/* Docs && rmdir docs && ln -s Docs docs && echo More. >> docs/two.md"}));
    w.rt("fix").ok();
    assert_eq!(
        w.git("show --format= --name-status"),
        "M\ta.py\nM\tdocs/two.md"
    );
}
