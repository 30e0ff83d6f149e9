//! `test --ask`.

use serde_json::json;

use crate::support::World;
use crate::testing::{POLICY, RUNNER};

/// The tests need a variable. The agent proposes each of `recipes` in turn, and then stands by the last.
fn asking(recipes: &[&str]) -> World {
    let more = "tests['set'] = lambda: 'MODE' in os.environ";
    let w = World::with(&[], &[("run.py", RUNNER), ("a.py", ""), ("more.py", more)]);
    let calls = w.root.join("calls").display().to_string();
    for (number, recipe) in recipes.iter().enumerate().rev() {
        let next = format!(
            "cp {calls}/{}.json {calls}/plan.json 2>/dev/null || true",
            number + 1
        );
        let plan = json!({"before": next, "report": {"recipe": {"recipe": recipe}}, "runs": {"recipe": [["cat made"]]}});
        w.write(format!("../calls/{number}.json"), plan.to_string());
        w.plan(plan);
    }
    w
}

#[test]
fn failures_are_handed_back_until_a_recipe_works() {
    let setup = format!("{POLICY}setup = 'echo installed > made'\n");
    let w = asking(&[
        "[test]\ncomand = 'x'",
        &setup,
        &format!("{setup}start = '''\ntrue\ntrue\n'''\nenv.MODE = 1\n"),
    ]);
    w.commit(&[("a.py", "unpublished FLAW\n")]);
    w.at_terminal("git redteam test --ask", "y\ny\nn\n")
        .ok()
        .says("setup = \"echo installed > made\"")
        .says("Try 2 of 4: 2 tests passed and 1 failed")
        .says("3 passed, 0 failed");
    let calls = w.calls("recipe");
    assert_eq!((calls.len(), &calls[0]["files"]["a.py"]), (3, &json!("")));
    assert_eq!(calls[2]["ran"][0], json!([0, "installed\n"]));
    let brief = w.last_brief("recipe");
    assert!(
        brief.contains("did you mean `command`?") && brief.contains("1 failed like t::set"),
        "{brief}"
    );

    w.git("reset --hard origin/main");
    let tested = w.json("test", 0);
    assert_eq!(
        (&tested["test"]["start"], &tested["is_reviewer"]),
        (&json!("true\ntrue\n"), &json!(true))
    );
}

#[test]
fn no_setup_runs_unless_a_person_has_seen_it() {
    let w = asking(&[&format!("{POLICY}setup = 'echo ran-$((1 + 1))'\n")]);
    let refused = w.json("test --ask", 3);
    assert!(!w.read(refused["log"].as_str().unwrap()).contains("ran-2"));
    w.at_terminal("git redteam test --ask", "n\n")
        .exits(2)
        .says("you declined");
    assert_eq!(
        w.sh("cat .git/redteam/logs/* | grep -c ran-2; true")
            .all()
            .trim(),
        "0"
    );
    assert!(w.json("doctor", 0)["tests"].is_null());
}

#[test]
fn the_recipe_that_passes_most_is_kept_and_none_that_never_ran() {
    let w = asking(&[POLICY, "[test]\ncommand = 'true'\n"]);
    assert_eq!(w.json("test --ask", 1)["passed"], 2);
    assert_eq!(w.calls("recipe").len(), 3);
    assert_eq!(w.json("doctor", 0)["tests"], "python3 run.py");

    let w = asking(&["[test]\ncommand = 'no-such-runner'\n", ""]);
    w.rt("test --ask").exits(2).says("nothing was saved");
    assert!(w.json("doctor", 0)["tests"].is_null());
}

#[test]
fn a_worse_recipe_does_not_replace_the_users_own() {
    let w = asking(&["[test]\ncommand = 'true'\n"]);
    w.clone_config(&format!("{POLICY}env.MODE = 1\n"));
    w.rt("test --ask")
        .ok()
        .says("This earlier recipe passes more, and is kept");
    assert_eq!(w.json("test", 0)["passed"], 3);

    w.clone_config(&format!(
        "{POLICY}env.MODE = 1\nsuites.lint.command = 'false'\n"
    ));
    w.rt("test --ask").exits(2).says("nothing was saved");
}

#[test]
fn init_offers_it_where_no_rule_finds_the_tests() {
    let w = World::without_hook(&[], &[("run.py", RUNNER), ("a.py", ""), ("test/a.rb", "")]);
    w.plan(json!({"report": {"recipe": {"recipe": POLICY}}}));
    w.rt("init").ok().says("git redteam test --ask");
    w.at_terminal("git redteam init", "y\n")
        .ok()
        .says("2 passed")
        .says("Saved the commands");
}
