//! What each suite inherits from `[test]`, and several suites as one.

use super::compare::{compared, run};
use crate::base::RepoPath;
use crate::rules::TestPolicy;
use crate::rules::compare::suites::merge_runs;
use crate::rules::compare::{Comparison, Fate};

const POLICY: &str = r#"
setup = "install"
start = "database"
env = { PORT = 5432, DEBUG = true, MODE = "all" }
timeout_secs = 60

[suites.api]
dir = "./back end/"
setup = "pip"
start = "queue"
env = { MODE = "api" }
command = "pytest"
junit = "junit.xml"
caches = ["/built"]

[suites.types]
dir = "back end"
setup = "pip"
paths = ["*.py"]
command = "mypy"
timeout_secs = 5
"#;

fn policy() -> TestPolicy {
    toml::from_str(POLICY).unwrap()
}

#[test]
fn a_suite_gets_what_test_has_and_nothing_of_another_suite() {
    let [api, types] = &policy().suites()[..] else {
        panic!("two suites")
    };
    let starts = |suite: &crate::rules::Suite| {
        Vec::from_iter(suite.starts.iter().map(|step| step.as_typed()))
    };
    assert_eq!(starts(api), ["database", "cd 'back end' && queue"]);
    assert_eq!(starts(types), ["database"]);
    assert_eq!(api.junit, Some(RepoPath::new("back end/junit.xml")));
    let seconds = [api, types].map(|suite| suite.command.timeout_secs.unwrap().get());
    assert_eq!(seconds, [60, 5]);
    let variables = api.command.scopes.iter().flat_map(|scope| &scope.env);
    let variables = Vec::from_iter(variables.map(|(name, value)| format!("{name}={value}")));
    assert_eq!(
        variables,
        ["DEBUG=true", "MODE=all", "PORT=5432", "MODE=api"]
    );
}

#[test]
fn an_agent_is_told_which_variables_are_another_suites() {
    assert_eq!(
        policy().as_typed(),
        "cd 'back end' && pytest\n\n# Set MODE to all for this one.\ncd 'back end' && mypy"
    );
}

#[test]
fn a_setup_that_suites_share_runs_once() {
    let setups = Vec::from_iter(policy().setups().iter().map(|step| step.as_typed()));
    assert_eq!(setups, ["install", "cd 'back end' && pip"]);
}

fn paths(names: &[&str]) -> Vec<RepoPath> {
    names.iter().map(|name| RepoPath::new(*name)).collect()
}

#[test]
fn every_suite_judges_a_change_unless_paths_that_fit_some_file_say_otherwise() {
    let judges = |changed, file| {
        let suites = policy().suites();
        Vec::from_iter(
            suites
                .iter()
                .map(|suite| suite.is_for(&paths(&[changed]), &paths(&[file]))),
        )
    };
    assert_eq!(judges("other/a.py", "b.py"), [true, true]);
    assert_eq!(judges("back end/a.sql", "b.py"), [true, false]);
    assert_eq!(judges("back end/a.sql", "b.sql"), [true, true]);
}

#[test]
fn a_suites_folder_may_be_a_submodule() {
    let has = |file| policy().suites()[0].has_its_folder_in(&paths(&[file]));
    assert!(has("back end/a/b.py") && has("back end"));
    assert!(!has("back") && !has("back end2/a.py"));
}

#[test]
fn a_cache_is_known_by_its_own_name_or_by_its_suite() {
    let is_cache = |path: &str| policy().is_cache(&RepoPath::new(path));
    assert!(is_cache("web/node_modules") && is_cache("back end/built"));
    assert!(!is_cache("vendor/units") && !is_cache("built"));
}

#[test]
fn what_could_leave_its_place_is_refused() {
    for (text, why) in [
        ("env = { 'A;B' = 1 }", "cannot be a variable"),
        ("env = { 1A = 1 }", "cannot be a variable"),
        ("env = { A = [] }", "expected a string"),
        ("suites.a.dir = '../b'", "must be a folder"),
        ("suites.a.dir = '/b'", "must be a folder"),
        ("suites.'a::b'.command = 'true'", "cannot name a suite"),
    ] {
        let error = toml::from_str::<TestPolicy>(text).unwrap_err();
        assert!(error.message().contains(why), "{text}: {error}");
    }
}

/// The suites `api` and `web`, each from its runs before and after.
fn both(api: [&str; 2], web: [&str; 2]) -> Comparison {
    let suite =
        |name: &str, [before, after]: [&str; 2]| (Some(name.to_owned()), compared(before, after));
    Comparison::of_suites(vec![suite("api", api), suite("web", web)])
}

#[test]
fn tests_of_one_name_in_two_suites_stay_apart() {
    let whole = both(["t::a", "t::a"], ["t::a", "!t::a"]);
    assert_eq!(Vec::from_iter(whole.ids_with(Fate::Broken)), ["web: t::a"]);
    assert_eq!(whole.fate_of("api: t::a"), Some(Fate::Unchanged));
    // A pasted list knows no suites.
    assert_eq!(whole.fate_of("t::a"), Some(Fate::Broken));
    assert_eq!(whole.fate_of("t"), Some(Fate::Broken));
}

#[test]
fn a_type_check_breaks_though_a_test_of_another_suite_fails_already() {
    let whole = both(["a !b", "a !b"], ["=0", "=1"]);
    let harmed = Vec::from_iter(
        whole
            .cases
            .iter()
            .filter(|case| case.is_harmed())
            .map(|case| &case.id),
    );
    assert_eq!(harmed, ["web: the test command"]);
    assert_eq!(whole.after().unwrap().failures.len(), 2);
}

#[test]
fn a_type_check_that_fails_already_is_no_harm() {
    let whole = both(["a", "a"], ["=1", "=1"]);
    assert!(whole.has_a_pass() && !whole.has(Fate::Broken));
    assert_eq!(
        Vec::from_iter(whole.ids_with(Fate::AlreadyFailing)),
        ["web: the test command"]
    );
}

#[test]
fn one_suite_without_a_result_leaves_nothing_proven() {
    let silenced = both(["a", "a"], ["b", "-"]);
    assert!(silenced.has_lost_its_result() && !silenced.has_a_pass());
    assert_eq!(
        silenced.after().unwrap_err().to_string(),
        "in the suite web, it ran out of time"
    );

    // The change is not to blame for one that never had a result.
    let never = both(["a", "a"], ["-", "-"]);
    assert!(!never.has_lost_its_result() && !never.has_a_pass());
}

#[test]
fn a_new_suite_does_not_make_an_old_failure_the_changes() {
    let whole = both(["a !b", "a !b"], ["-", "c"]);
    assert!(whole.has_a_pass() && !whole.has(Fate::Broken));
}

#[test]
fn exit_codes_alone_name_no_test() {
    let whole = both(["=1", "=0"], ["=0", "=0"]);
    assert!(!whole.names_tests() && whole.has_a_pass());
    assert_eq!(whole.command, Fate::Mended);
}

#[test]
fn a_failure_that_all_suites_share_is_laid_to_none() {
    let runs = ["api", "web"].map(|name| (Some(name.to_owned()), run("-")));
    assert_eq!(
        merge_runs(&runs).unwrap_err().to_string(),
        "it ran out of time"
    );
}
