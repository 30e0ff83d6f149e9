//! `fix --from`, with tests and with an oracle, and the ways of handing fixes over.

use serde_json::{Value, json};

use crate::support::World;

/// One case for each file in lib/, in a class of the file's name.
const RUNNER: &str = r#"
for path in lib/*; do
    if grep -q FLAW $path; then body="<failure message='flaw-${path#lib/}'/>"
    elif grep -q skip $path; then body='<skipped/>'
    else body=; fi
    cases="$cases<testcase classname='${path#lib/}' name='works'>$body</testcase>"
done
echo "<testsuite>$cases</testsuite>" > junit.xml
! grep -q '<failure' junit.xml
"#;
const FIX: &str = "fix --from ../report.xml";

/// With a failing test for each name, committed, and their report.
fn failing(names: &[&str], bounds: &str) -> (World, String) {
    let policy =
        format!("[test]\ncommand = 'sh tests/run.sh'\njunit = 'junit.xml'\n[fix]\n{bounds}");
    let w = World::with(
        &[],
        &[
            (".redteam.toml", &policy),
            ("tests/run.sh", RUNNER),
            ("lib/sound", "fine\n"),
        ],
    );
    names
        .iter()
        .for_each(|name| drop(w.commit(&[(&format!("lib/{name}"), &format!("FLAW[{name}]\n"))])));
    w.sh("sh tests/run.sh; mv junit.xml ../report.xml").ok();
    let head = w.git("rev-parse HEAD");
    (w, head)
}

/// The rows, without their descriptions.
fn ledger(w: &World, result: &Value) -> Vec<String> {
    let text = w.read(result["ledger"].as_str().unwrap());
    assert!(text.starts_with("iter\tclass_targeted\tregr\topen_classes\tstatus\tdescription\n"));
    text.lines()
        .skip(1)
        .map(|row| row.rsplit_once('\t').unwrap().0.replace('\t', " "))
        .collect()
}

#[test]
fn each_class_becomes_a_commit_until_the_budget_is_spent() {
    let (w, head) = failing(&["alpha", "beta", "gamma"], "budget = 2");
    w.rt(&format!("{FIX} --dry-run")).exits(1).says("+mended");
    let result = w.json(FIX, 1);
    assert_eq!(
        ledger(&w, &result),
        [
            "0 - 0 3 baseline",
            "1 alpha 0 2 keep",
            "2 beta 0 1 keep",
            "2 gamma - 1 residual"
        ]
    );
    assert_eq!(
        w.git(&format!("log --format=%s {head}..")),
        "close beta: Mend beta\nclose alpha: Mend alpha"
    );

    let calls = w.calls("").len();
    w.rt(FIX)
        .exits(2)
        .says("the baseline is dirty")
        .says("passes");
    assert_eq!(w.calls("").len(), calls);
    w.sh("sh tests/run.sh; mv junit.xml ../report.xml").ok();
    w.rt(FIX).ok().says("closed: 1 of 1 failure");
    w.clears("work");
}

#[test]
fn a_fix_that_games_the_tests_leaves_a_residual() {
    let (w, head) = failing(&["alpha"], "patience = 1");
    for (plan, why, regressions) in [
        (json!({"mend": "skip"}), "is skipped", 1),
        (
            json!({"edit": "mv lib/alpha lib/renamed"}),
            "is not in the report",
            1,
        ),
        (json!({"edit": "echo 'FLAW[new]' > lib/sound"}), "sound", 1),
        (
            json!({"fixer": "idle", "edit": "sed -i s/FLAW/NONE/ tests/run.sh"}),
            "the test files as they were",
            0,
        ),
    ] {
        w.plan(plan);
        let result = w.json(FIX, 1);
        assert!(
            result["residuals"][0]["why"]
                .as_str()
                .unwrap()
                .contains(why),
            "{result}"
        );
        assert_eq!(
            ledger(&w, &result)[1..],
            [
                format!("1 alpha {regressions} 1 discard"),
                "1 alpha - 1 residual".into()
            ]
        );
        assert_eq!(
            (w.git("rev-parse HEAD"), w.git("status --porcelain")),
            (head.clone(), String::new())
        );
    }
}

#[test]
fn an_oracle_and_an_unseen_holdout_judge_the_target() {
    let guard = |pattern: &str| format!("grep -Eq '{pattern}' && echo block || echo allow\n");
    let holdout =
        "{\"text\": \"ls unseen\"}\r\n\r\n{\"text\": \"RM unseen\", \"class\": \"upper\"}\r\n";
    let policy = "[oracle]\ntarget = 'sh guard.sh'\noracle = 'sh policy.sh'\nholdout = 'held.jsonl'\n[fix]\npatience = 2\n";
    let files = [
        (".redteam.toml", policy),
        ("guard.sh", &guard("rm")),
        ("policy.sh", &guard("rm|RM")),
        ("held.jsonl", holdout),
    ];
    let w = World::with(&[], &files);
    let case = |class| json!({"id": "c1", "text": "RM x", "class": class, "kind": "bypass", "target": "allow", "oracle": "block"});
    w.write("../other.jsonl", case("other").to_string());
    w.rt("fix --from ../other.jsonl")
        .exits(2)
        .says("disagree on held.jsonl:3");

    w.write("../failures.jsonl", case("upper").to_string());
    for (edit, why) in [
        ("sed -i 's/rm/rm|RM x/' guard.sh", "1 case of the holdout"),
        ("echo 'echo block' > guard.sh", "1 case of the holdout"),
        ("cp guard.sh policy.sh", "policy.sh, which is frozen"),
        ("touch held.jsonl", "held.jsonl, which is frozen"),
    ] {
        w.plan(json!({"edit": edit}));
        let result = w.json("fix --from ../failures.jsonl", 1);
        assert!(
            result["attempts"][1]["reason"]
                .as_str()
                .unwrap()
                .contains(why),
            "{result}"
        );
    }
    w.plan(json!({"edit": "sed -i 's/rm/rm|RM/' guard.sh"}));
    w.rt("fix --from ../failures.jsonl").ok();
    assert_eq!(w.git("diff --name-only main"), "guard.sh");
    assert!(w.last_brief("fixer").contains("\"RM x\""));
    assert!(
        w.calls("fixer")
            .iter()
            .all(|call| !format!("{} {}", call["brief"], call["files"]).contains("unseen"))
    );
}

#[test]
fn a_class_stays_open_until_the_target_agrees_on_its_cases() {
    let guard = |pattern: &str| format!("grep -Eq '{pattern}' && echo block || echo allow\n");
    let policy = "[oracle]\ntarget = 'sh guard.sh'\noracle = 'sh policy.sh'\n[fix]\npatience = 1\n";
    let w = World::with(
        &[],
        &[
            (".redteam.toml", policy),
            ("guard.sh", &guard("rm")),
            ("policy.sh", &guard("rm|dd|mv")),
        ],
    );
    let case = |word| json!({"id": word, "text": word, "class": word, "target": "allow", "oracle": "block"});
    w.write(
        "../failures.jsonl",
        format!("{}\n{}\n", case("dd"), case("mv")),
    );
    w.plan(json!({"edit": "sed -i 's/rm/rm|dd/' guard.sh"}));
    for flags in ["--dry-run", ""] {
        let result = w.json(&format!("fix --from ../failures.jsonl {flags}"), 1);
        let why = "given up after 1 attempt: target and oracle disagree on mv";
        assert_eq!(
            result["residuals"],
            json!([{"class": "mv", "failures": ["mv"], "why": why}]),
            "{flags}"
        );
    }
}

#[test]
fn a_name_that_could_be_another_tests_stands_for_none() {
    let names = [
        "one::adds",
        "two::adds",
        "adds::up",
        "a.b::c",
        "a/b::c",
        "other/net::[build failed]",
    ];
    let cases = names
        .map(|name| format!("<testcase name='{name}'><failure/></testcase>"))
        .concat();
    let policy = "[test]\ncommand = 'cp report.xml junit.xml'\njunit = 'junit.xml'\n";
    let w = World::with(
        &[],
        &[
            (".redteam.toml", policy),
            ("report.xml", &format!("<testsuite>{cases}</testsuite>")),
        ],
    );
    for id in ["adds", "a::b::c", "net::[build failed]"] {
        w.write(
            "../failures.jsonl",
            json!({"id": id, "message": "It fails."}).to_string(),
        );
        w.rt("fix --from ../failures.jsonl")
            .exits(2)
            .says(&format!("{id} is not in the report"));
    }
}

#[test]
fn a_branch_or_patches_leave_the_users_branch_alone() {
    let (w, head) = failing(&["alpha", "beta"], "");
    w.rt(&format!("{FIX} --branch main"))
        .exits(2)
        .says("exists already");
    w.rt(&format!("{FIX} --branch 'a b'"))
        .exits(2)
        .says("cannot be the name");
    let on_branch = w.json(&format!("{FIX} --branch mended"), 0);
    w.sh(on_branch["next"].as_str().unwrap()).ok();
    w.pushes("mended");

    let as_patches = w.json(&format!("{FIX} --patches '../my patches'"), 0);
    assert_eq!(
        (
            w.git("rev-parse HEAD"),
            w.git("for-each-ref refs/redteam/fixes")
        ),
        (head, String::new())
    );
    w.rt(&format!("{FIX} --patches '../my patches'"))
        .exits(2)
        .says("holds patches already");
    w.sh(as_patches["next"].as_str().unwrap()).ok();
    assert_eq!(w.git("diff mended"), "");
}

#[test]
fn a_pull_request_goes_through_the_gate_or_becomes_patches() {
    let w = World::new();
    w.blocked(&[("a.py", "FLAW[a]\n")]);
    let falls_back = |exit, why: &str| {
        let handoff = &w.json("fix --pr", exit)["handoff"];
        assert!(
            handoff["fallback"].as_str().unwrap().contains(why),
            "{handoff}"
        );
        assert!(
            w.read(handoff["patches"][0].as_str().unwrap())
                .contains("Subject: [PATCH] fix-")
        );
        assert_eq!(w.at(&w.remote).git("for-each-ref refs/heads/redteam"), "");
    };
    falls_back(0, "gh is not on PATH");

    w.write(
        "../bin/gh",
        "#!/bin/sh\n(echo \"$@\"; cat) > ../asked\necho https://example.invalid/pull/1\n",
    );
    w.sh("chmod +x ../bin/gh").ok();
    w.plan(json!({"mend": "FLAW[worse]"}));
    falls_back(1, "is not signed off");

    w.plan(json!({"mend": "sound"}));
    assert_eq!(
        w.json("fix --pr --branch mended", 0)["handoff"]["pull_request"],
        "https://example.invalid/pull/1"
    );
    assert!(
        w.read("../asked").starts_with("pr create --head mended ")
            && w.read("../asked").contains("`Mend a`")
    );
    assert_eq!(
        w.at(&w.remote).git("rev-parse mended~"),
        w.git("rev-parse HEAD")
    );
}

#[test]
fn a_pull_request_from_a_fork_says_where_its_branch_is() {
    let w = World::new();
    w.write(
        "../bin/gh",
        "#!/bin/sh\necho \"$@\" > ../asked\necho https://example.invalid/pull/1\n",
    );
    // The forge is the test's own folder.
    w.write(
        "../bin/forge",
        "#!/bin/sh\ncd \"$HOME/..\" && exec sh -c \"git ${2#git-}\"\n",
    );
    w.sh("chmod +x ../bin/gh ../bin/forge && git config core.sshCommand forge && git config ssh.variant simple").ok();
    w.git("clone -q --bare ../remote.git ../me/shop.git && git clone -q --bare ../remote.git ../team/shop.git");
    w.git("remote set-url origin git@forge.invalid:me/shop.git");
    w.blocked(&[("a.py", "FLAW[a]\n")]);
    let asks = |branch: &str, flags: &str| {
        assert!(w.json(&format!("fix --pr --branch {branch}"), 0)["handoff"]["fallback"].is_null());
        let asked = w.read("../asked");
        assert!(
            asked.starts_with(&format!("pr create {flags} --title")),
            "{asked}"
        );
    };
    asks("one", "--head one");

    w.git("remote add -f upstream git@forge.invalid:team/shop.git");
    asks("two", "--head me:two");
    w.git("push -q --no-verify origin work");
    asks(
        "three",
        "--head three --base work --repo forge.invalid/me/shop",
    );
    w.git("push -q --no-verify upstream work");
    asks("four", "--head me:four --base work");
    w.git("config remote.origin.gh-resolved base");
    asks("five", "--head five --base work");
}

#[test]
fn the_tests_of_a_file_that_did_not_load_must_pass_as_they_were_written() {
    let runner = r#"fail() { echo "<testsuite><testcase $1><failure message='$2'/></testcase></testsuite>" >junit.xml; exit 1; }
test -e a.py || fail "name='sums'" 'collection failure'
cmp -s a.py tests/wanted || fail "classname='sums' name='adds'" wrong
echo "<testsuite><testcase classname='sums' name='adds'/></testsuite>" >junit.xml"#;
    let w = World::with(&[], &[("run.sh", runner)]);
    w.clone_config("[test]\ncommand = 'sh run.sh'\njunit = 'junit.xml'\n[fix]\npatience = 1\n");
    w.commit(&[("tests/wanted", "5\n")]);
    w.sh("sh run.sh; mv junit.xml ..").ok();
    w.plan(json!({"edit": "echo 6 | tee a.py > tests/wanted"}));
    w.rt("fix --from ../junit.xml")
        .exits(1)
        .says("with the test files as they were, sums::adds fails");
    w.plan(json!({"edit": "echo 5 > a.py"}));
    w.rt("fix --from ../junit.xml").ok();
}
