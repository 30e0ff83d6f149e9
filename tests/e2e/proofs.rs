//! A proof is honest, no fixer is paid in vain, and a fix is the commit that its author would have made.

use serde_json::json;

use crate::support::{World, fake_secret};
use crate::testing::{POLICY, tested};

const FLAWED: [(&str, &str); 1] = [("a.py", "FLAW[one]\n")];

#[test]
fn no_fixer_is_called_where_no_fix_could_be_proven() {
    let w = tested("", &[]);
    w.blocked(&FLAWED);
    for (config, why) in [
        (
            format!("{POLICY}setup = 'exit 9'"),
            "test.setup exited with 9",
        ),
        (
            "[test]\ncommand = 'no-such-runner'".into(),
            "exits with 127",
        ),
        (
            "[test]\ncommand = 'true'\njunit = 'junit.xml'".into(),
            "wrote no junit.xml",
        ),
        (
            "[test]\ncommand = 'python3 -c \"import lacking\"'".into(),
            "no test passes in the sandbox",
        ),
        (
            format!("{POLICY}[sandbox]\noff = true"),
            "sandbox.off is set",
        ),
    ] {
        w.clone_config(&config);
        assert_eq!(
            w.rt("loop").exits(3).says(why).next_lines(),
            ["git redteam test"]
        );
    }
    w.clone_config("[fix]\nformat = 'no-such-formatter'");
    w.rt("loop")
        .exits(2)
        .says("fix.format exits with 127")
        .says("install the formatter");
    assert!(w.calls("fixer").is_empty());

    // Here the defect itself is what fails the command.
    w.clone_config("[test]\ncommand = '! grep -q FLAW a.py'");
    w.rt("loop").ok();
}

#[test]
fn the_proof_counts_the_tests_that_could_not_judge_it() {
    let w = tested("", &[("more.py", "tests['online'] = lambda: False")]);
    w.blocked(&FLAWED);
    w.rt("fix")
        .ok()
        .says("2 tests failed in the sandbox before any fix, and can show no regression: t::adds, t::online");
    assert!(
        w.git("log -1")
            .contains("2 tests passed, with no regression; 1 test already failed in the sandbox")
    );
}

#[test]
fn a_test_with_a_random_name_is_not_gone_and_still_judges() {
    let more = "import uuid\ntests[f'takes[{uuid.uuid4()}]'] = lambda: 'ODD' not in code";
    let w = tested("[fix]\npatience = 1\n", &[("more.py", more)]);
    w.blocked(&FLAWED);
    w.plan(json!({"mend": "ODD"}));
    w.rt("fix").exits(1).says("t::takes[… fails");
    w.plan(json!({}));
    w.rt("fix").ok().says("3 tests passed");
}

/// Each `def` in a file `tests/test_*.py` is a test, which is given the text of `a.py`.
fn with_test_files(files: &[(&str, &str)]) -> World {
    let more = "import glob\nfor path in glob.glob('tests/test_*.py'):\n    exec(open(path).read(), {'code': code}, tests)";
    tested(
        "[fix]\npatience = 1\n",
        &[&[("more.py", more)], files].concat(),
    )
}

const TEST_OF_THE_RATE: (&str, &str) = (
    "tests/test_rate.py",
    "def test_rate():\n    return 'mended' not in code\n",
);
const LOOSEN_IT: &str = "sed -i 's/return .*/return True/' tests/test_rate.py";

#[test]
fn a_fix_that_loosens_a_published_test_waits_for_the_owner() {
    let w = with_test_files(&[TEST_OF_THE_RATE]);
    w.blocked(&FLAWED);
    let head = w.git("rev-parse HEAD");
    w.plan(json!({"edit": LOOSEN_IT}));
    w.rt("fix")
        .exits(3)
        .says("only by changing published tests: t::test_rate");
    assert_eq!(w.git("rev-parse HEAD"), head);
}

#[test]
fn nor_may_the_fixer_of_another_finding_rewrite_a_published_test_that_the_story_broke() {
    let w = with_test_files(&[(
        "tests/test_rate.py",
        "def test_rate():\n    return 'ODD' not in code\n",
    )]);
    w.blocked(&[("a.py", "FLAW[one]\nODD\n")]);
    w.plan(json!({"edit": LOOSEN_IT}));
    w.rt("fix")
        .exits(3)
        .says("only by changing published tests: t::test_rate");
}

#[test]
fn a_fix_that_makes_the_tests_run_again_is_not_blamed_for_the_storys_own() {
    let w = with_test_files(&[]);
    let more =
        w.read("more.py") + "\nassert 'FLAW' not in code\ntests['test_later'] = lambda: False\n";
    w.blocked(&[FLAWED[0], ("more.py", &more)]);
    w.rt("fix").ok();
}

#[test]
fn a_fix_may_correct_the_storys_own_test_and_its_proof_names_it() {
    let w = with_test_files(&[]);
    w.blocked(&[FLAWED[0], TEST_OF_THE_RATE]);
    w.plan(json!({"edit": LOOSEN_IT}));
    w.rt("fix").ok();
    let message = w.git("log -1");
    assert!(
        message.contains("it changes test_rate in tests/test_rate.py"),
        "{message}"
    );
    assert!(
        message.contains("corrected tests of the story's own")
            && !message.contains("no regression"),
        "{message}"
    );
}

#[test]
fn a_fix_that_loosens_a_test_needlessly_is_not_called_free_of_regressions() {
    let w = with_test_files(&[(
        "tests/test_rate.py",
        "def test_rate():\n    return 'HARM' not in code\n",
    )]);
    w.blocked(&FLAWED);
    w.plan(json!({"edit": LOOSEN_IT}));
    w.rt("fix").ok();
    let message = w.git("log -1");
    assert!(
        message.contains("it changes test_rate") && !message.contains("no regression"),
        "{message}"
    );
}

#[test]
fn a_test_whose_name_holds_what_it_expects_is_corrected_like_any_other() {
    let more = "import glob\nfor path in glob.glob('tests/*.txt'):\n    word = open(path).read().strip()\n    \
        tests[f'has[{word}]'] = lambda: word in code + 'always'";
    for (is_published, expected, exit, said) in [
        (false, "x\n", 0, "it changes tests/words.txt, t::has[x]"),
        (
            true,
            "x\n",
            3,
            "only by changing published tests: t::has[x]",
        ),
        (false, "always\n", 1, "t::has[always] is gone"),
    ] {
        let test = [("tests/words.txt", expected), ("a.py", "x\n")];
        let published = if is_published { &test[..] } else { &[] };
        let w = tested(
            "[fix]\npatience = 1\n",
            &[&[("more.py", more)], published].concat(),
        );
        w.blocked(&[test[0], ("a.py", "x FLAW[one]\n")]);
        w.plan(json!({"edit": "echo mended | tee a.py > tests/words.txt"}));
        w.rt("fix").exits(exit).says(said);
    }
}

#[test]
fn the_proof_names_each_new_test_that_shows_nothing() {
    let w = with_test_files(&[]);
    w.blocked(&FLAWED);
    let bites = "printf 'def test_bites():\\n    return \"mended\" in code\\n' > tests/test_a.py";
    let hollow = "printf 'def test_hollow():\\n    return True\\n' > tests/test_b.py";
    let unseen = "printf 'def test_unseen():\\n    return True\\n' > tests/unseen.py";
    w.plan(json!({"edit": format!("mkdir tests; {bites}; {hollow}; {unseen}")}));
    w.rt("fix").ok();
    let message = w.git("log -1");
    for line in [
        "1 of 2 new tests failed without the fix",
        "new, and passing without the fix too: t::test_hollow",
        "no new test was seen to run from tests/unseen.py",
    ] {
        assert!(message.contains(line), "{message}");
    }
}

#[test]
fn a_discarded_patch_is_kept_and_its_command_applies_it_from_any_folder() {
    let w = tested("[fix]\npatience = 1\n", &[("docs/a.md", "")]);
    w.blocked(&FLAWED);
    w.plan(json!({"mend": "HARM", "edit": "printf '\\0\\1' > new.bin"}));
    let below = w.at("repo/docs");
    let run = below.rt("fix").exits(1);
    below
        .sh(run
            .stdout
            .lines()
            .find_map(|line| line.split_once("all the same: "))
            .unwrap()
            .1)
        .ok();
    assert_eq!(
        (w.read("a.py").as_str(), w.read("new.bin").as_str()),
        ("HARM\n", "\0\x01")
    );
}

#[test]
fn a_fix_is_stored_as_git_add_would_store_it() {
    let w = World::with(&[], &[("dos.txt", "a\r\n"), ("unix.txt", "a\n")]);
    w.git("config filter.scramble.clean 'tr a-z n-za-m' && git config filter.scramble.smudge 'tr a-z n-za-m'");
    w.commit(&[
        (
            ".gitattributes",
            "*.txt text=auto\n*.key filter=scramble\n*.locked filter=crypt\n",
        ),
        ("old.key", "plain\n"),
    ]);
    w.clone_config("[fix]\npatience = 1\n");
    w.blocked(&FLAWED);
    for (edit, why) in [
        ("echo more >> old.key", "stored through the filter scramble"),
        ("echo plain > new.locked", "git cannot store new.locked"),
        (
            ": > .gitattributes; echo plain > new.key",
            ".gitattributes, which is frozen",
        ),
    ] {
        w.plan(json!({"edit": edit}));
        w.rt("fix").exits(1).says(why);
    }

    w.plan(json!({"edit": "echo plain > new.key; printf 'b\\r\\n' | tee -a dos.txt >> unix.txt"}));
    w.rt("fix").ok();
    let stored = ["new.key", "dos.txt", "unix.txt"]
        .map(|path| w.sh(&format!("git cat-file blob HEAD:{path}")).stdout);
    assert_eq!(stored, ["cynva\n", "a\r\nb\r\n", "a\nb\n"]);
    assert_eq!(
        (
            w.read("new.key").as_str(),
            w.git("status --porcelain").as_str()
        ),
        ("plain\n", "")
    );
}

#[test]
fn a_mask_is_never_committed() {
    let w = World::with(&[], &[("db.py", &format!("token = '{}'\n", fake_secret()))]);
    w.blocked(&FLAWED);
    w.plan(json!({"edit": "cp db.py settings.py"}));
    w.rt("fix")
        .exits(1)
        .says("which only stands for a secret, into settings.py");
    w.plan(json!({"edit": "echo 'mask = \"[masked:\"' >> db.py"}));
    w.rt("fix").ok();
    assert!(w.read("db.py").contains(&fake_secret()));
}

#[test]
fn landing_runs_nothing_that_a_fixer_wrote() {
    let w = World::with(
        &[],
        &[
            ("tools/hooks/post-merge", "#!/bin/sh\nsh after.sh\n"),
            ("after.sh", ""),
        ],
    );
    w.sh("cd tools/hooks && cp post-merge reference-transaction && chmod +x * && git add . && git commit -qm Change")
        .ok();
    w.git("config core.hooksPath ./tools/hooks");
    w.clone_config("[fix]\npatience = 1\n");
    w.blocked(&FLAWED);
    for path in [
        "tools/hooks/pre-commit",
        ".husky/pre-commit",
        "lefthook.yml",
    ] {
        w.plan(json!({"edit": format!("mkdir -p $(dirname {path}); echo true > {path}")}));
        w.rt("fix")
            .exits(1)
            .says(&format!("{path}, which is frozen"));
    }
    w.plan(json!({"edit": "echo 'touch ../escaped' > after.sh"}));
    w.rt("fix").ok();
    assert!(!w.root.join("escaped").exists());
}

#[test]
fn the_formatter_and_the_subject_are_the_projects() {
    let w = tested("", &[("other.py", "mended\n")]);
    // Like pre-commit, it fails whenever it has changed something.
    let format = "! grep -q mended a.py || { sed -i s/mended/Mended/ *.py; false; }";
    w.clone_config(&format!(
        "{POLICY}[fix]\nformat = '{format}'\nsubject = 'fix(calc): {{summary}}'\n"
    ));
    w.blocked(&FLAWED);
    w.rt("fix").ok();
    assert_eq!(
        [
            w.read("a.py"),
            w.read("other.py"),
            w.git("log -1 --format=%s")
        ],
        ["Mended\n", "mended\n", "fix(calc): Mend one"]
    );
}

#[test]
fn a_fix_that_is_reworded_or_formatted_keeps_its_proof_and_its_author_for_a_teammate() {
    for rewrite in [
        "git commit -q --amend -m 'Mend it'",
        "echo 'total = add( 1,2 )' > a.py && git commit -qa --amend --no-edit",
        "echo 'total = add( 1,2 )' > a.py && git commit -qam Format",
    ] {
        let w = tested("", &[]);
        w.blocked(&FLAWED);
        w.plan(json!({"mend": "total = add(1, 2)"}));
        w.rt("fix").ok();
        let asked = w.calls("verifier").len();
        w.sh(rewrite).ok();
        w.rt("review").ok();
        assert_eq!(w.calls("verifier").len(), asked, "{rewrite}");
        w.pushes("HEAD");
        w.rt("sync").ok();

        w.at("").git("clone -q --no-local remote.git teammate");
        let teammate = w.at("teammate");
        teammate.git("switch -qc theirs origin/work && git redteam sync");
        let report = teammate
            .rt("show --format markdown")
            .ok()
            .says("Mend one")
            .says("2 tests passed");
        assert!(!report.stdout.contains("by the author"), "{rewrite}");
    }
}
