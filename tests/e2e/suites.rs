//! Several suites in one repository.

use serde_json::json;

use crate::support::World;
use crate::testing::RUNNER;

const POLICY: &str = r#"
[review]
tests = true
[fix]
patience = 1
[test.suites.api]
dir = "api"
command = "python3 run.py"
junit = "junit.xml"
[test.suites.types]
dir = "web"
setup = "mkdir -p node_modules/.bin && cp tsc node_modules/.bin && chmod +x node_modules/.bin/tsc"
env = { WORD = "HARM" }
command = "tsc"
"#;

fn monorepo(more: &str) -> World {
    let tsc = "#!/bin/sh\n! grep -h $WORD page ../api/shared\n";
    let files = [
        ("api/run.py", RUNNER),
        ("api/a.py", ""),
        ("api/shared", ""),
        ("web/tsc", tsc),
        ("web/page", ""),
    ];
    let w = World::with(&[], &files);
    w.clone_config(&format!("{POLICY}{more}"));
    w
}

#[test]
fn each_is_counted_and_a_review_names_the_one_that_breaks() {
    let w = monorepo("");
    w.rt("test")
        .ok()
        .says("api: 2 passed, 0 failed")
        .says("types: exits with 0");
    w.blocked(&[("web/page", "HARM here\n")]);
    let finding = &w.json("status", 1)["findings"][0];
    assert_eq!(
        finding["title"],
        "The change breaks 1 test: types: the test command"
    );
    assert!(finding["scenario"].as_str().unwrap().contains("HARM here"));
    assert!(
        w.last_brief("adversary")
            .contains("cd api && python3 run.py\n\ncd web && tsc")
    );

    w.plan(json!({"edit": "echo mended > web/page"}));
    w.rt("loop").ok();
    assert!(w.git("log -1").contains("the suites api, types"));
}

#[test]
fn all_judge_a_fix_unless_their_paths_say_otherwise() {
    for (paths, is_discarded) in [("", true), ("paths = ['web/**']", false)] {
        let w = monorepo(paths);
        w.blocked(&[("api/b.py", "FLAW[one]\n")]);
        w.plan(json!({"edit": "echo HARM >> api/shared"}));
        w.sh("git redteam fix; true");
        assert_eq!(w.read("api/shared").is_empty(), is_discarded);
    }
}

#[test]
fn a_story_may_remove_a_suites_folder_and_a_fix_may_not() {
    let w = monorepo("");
    w.blocked(&[("api/b.py", "FLAW[one]\n")]);
    w.plan(json!({"edit": "rm -r web"}));
    w.rt("fix").exits(1);

    w.git("reset --hard origin/main");
    w.git("rm -r web");
    w.commit(&[]);
    w.rt("review").ok().says("not run for this change: types");
    w.rt("test")
        .exits(2)
        .says("correct or remove [test.suites.types]");
}

#[test]
fn a_sign_off_says_so_when_no_suite_ran() {
    let w = monorepo("");
    w.git("mv api server");
    w.git("mv web client");
    w.commit(&[]);
    w.rt("review").ok().says("Tests: none ran");
}

#[test]
fn a_detected_suite_keeps_what_the_user_has_set_for_it_and_the_file_its_comments() {
    let w = World::with(&[], &[("api/go.mod", "module m\n"), ("api/a_test.go", "")]);
    w.write(
        "../bin/go",
        "#!/bin/sh\nprintf \"=== RUN   TestA\\n--- $RESULT: TestA (0.00s)\\nok  \\tm\\t0.1s\\n\"\n",
    );
    w.sh("chmod +x ../bin/go").ok();
    w.clone_config("[review]\n# Slow.\ntests = false\n[test.suites.api]\nenv.RESULT = 'PASS'\n");
    assert_eq!(w.json("test --save", 0)["passed"], 1);
    let saved = w.read(".git/redteam/config.toml");
    assert!(
        saved.contains("# Slow.\ntests = true") && saved.contains("PASS"),
        "{saved}"
    );
}

#[test]
fn the_teams_suites_take_the_place_of_the_clones() {
    let w = monorepo("");
    w.write(".redteam.toml", "[test.suites.team]\ncommand = 'true'\n");
    assert_eq!(w.json("test", 0)["suites"].as_array().unwrap().len(), 1);
}

#[test]
fn services_that_cannot_run_side_by_side_are_not_saved() {
    let w = monorepo(
        "start = 'mkdir $TMPDIR/port'\n[test.suites.other]\nstart = 'mkdir $TMPDIR/port'\ncommand = 'true'\n",
    );
    w.rt("test --save")
        .ok()
        .says("nothing was saved, since a repro gets the services of all suites");
}
