//! From a package's scripts to the steps that run its tests.

use itertools::Itertools;

use super::manager::{Manager, Tool};
use super::package::Package;
use super::runner::Runner;
use super::step;

#[derive(Default)]
pub struct Plan {
    pub runner: Option<Runner>,
    /// Empty where every step is left out.
    pub lines: Vec<String>,
    pub junit: Option<&'static str>,
    pub left_out: Vec<String>,
}

/// `None` where the package has no way to run tests.
pub fn plan(package: &Package<'_>, manager: &Manager) -> Option<Plan> {
    let own = package.steps("test");
    let mut plan = match with_a_runner(package, &own, manager) {
        Some((runner, steps)) => reported(runner, &steps, manager),
        None if package.script("test")?.contains("no test specified") => return None,
        None => by_exit_code(own, manager),
    };
    if !plan
        .left_out
        .iter()
        .any(|step| step::drives_a_browser(step))
    {
        plan.left_out
            .extend(browser_script(package).map(|name| manager.run(name)));
    }
    Some(plan)
}

/// The steps of `test`, or else of another script or of a declared runner.
fn with_a_runner(
    package: &Package<'_>,
    own: &[String],
    manager: &Manager,
) -> Option<(Runner, Vec<String>)> {
    let mut others = Vec::from(["test:unit", "test-unit", "unit"].map(|name| package.steps(name)));
    for runner in ["vitest", "jest"] {
        if !package.json["devDependencies"][runner].is_null() {
            others.push(vec![runner.to_owned()]);
        }
    }
    if manager.tool == Tool::Bun && own.is_empty() {
        others.push(vec!["bun test".to_owned()]);
    }
    // A runner that `test` does not lead to still needs what `test` builds.
    let (builds, rest): (Vec<_>, Vec<_>) =
        own.iter().cloned().partition(|step| step::is_a_build(step));
    let others = others
        .into_iter()
        .map(|steps| [builds.clone(), steps, rest.clone()].concat());
    [own.to_vec()]
        .into_iter()
        .chain(others)
        .find_map(|steps| Some((steps.iter().find_map(|step| Runner::of(step))?, steps)))
}

fn reported(runner: Runner, steps: &[String], manager: &Manager) -> Plan {
    let mut plan = Plan {
        runner: Some(runner),
        ..Plan::default()
    };
    let mut suites = Vec::new();
    for step in steps {
        if Runner::of(step) == Some(runner) {
            suites.push(step);
        } else if suites.is_empty() && !step::is_a_linter(step) && !step::drives_a_browser(step) {
            plan.lines.push(manager.step(step));
        } else {
            plan.left_out.push(step.clone());
        }
    }
    let run = |step: &str, junit: &str| manager.step(&runner.reporting(step, junit));
    let (tests, junit) = match suites[..] {
        [only] => (run(only, "junit.xml"), "junit.xml"),
        // One suite's failure must not keep the next from running.
        _ => {
            let runs = suites
                .iter()
                .zip(1..)
                .map(|(step, number)| run(step, &format!("junit-{number}.xml")))
                .join(" || code=$?; ");
            (
                format!("{{ code=0; {runs} || code=$?; exit $code; }}"),
                "junit-*.xml",
            )
        }
    };
    plan.lines.push(tests);
    plan.junit = (runner != Runner::Jest).then_some(junit);
    plan
}

fn by_exit_code(steps: Vec<String>, manager: &Manager) -> Plan {
    let (left_out, kept): (Vec<_>, Vec<_>) = steps
        .into_iter()
        .partition(|step| step::drives_a_browser(step));
    let may_test = |step: &String| !step::is_a_build(step) && !step::is_a_linter(step);
    let lines = if left_out.is_empty() {
        vec![manager.run("test")]
    } else if kept.iter().any(may_test) {
        kept.iter().map(|step| manager.step(step)).collect()
    } else {
        Vec::new()
    };
    Plan {
        lines,
        left_out,
        ..Plan::default()
    }
}

/// The first is enough: the others are mostly the same tests with a window.
fn browser_script<'p>(package: &'p Package<'_>) -> Option<&'p str> {
    let mut names = package.json["scripts"].as_object()?.keys();
    let runs_tests =
        |script: &str| script.contains("playwright test") || script.contains("cypress run");
    names
        .find(|name| package.script(name).is_some_and(runs_tests))
        .map(String::as_str)
}

#[cfg(test)]
mod tests {
    use super::super::super::tests::detected;

    #[test]
    fn the_runner_is_found_behind_the_scripts() {
        let jests_flags = " --bail=0 --watchman=false --cacheDirectory=node_modules/.cache/jest";
        for (scripts, expected) in [
            (
                r#""test": "eslint . && TZ=UTC jest""#,
                "| TZ=UTC jest --json\nleft out: eslint .",
            ),
            (
                r#""test": "pnpm unit && pnpm e2e", "unit": "jest", "e2e": "jest -c e2e.ts""#,
                "| jest --json\nleft out: jest -c e2e.ts",
            ),
            (
                r#""pretest": "npm run build", "test": "jest""#,
                "| npm run build && jest --json",
            ),
            (
                r#""test": "esbuild a.ts --format=esm && jest""#,
                "| esbuild a.ts --format=esm && jest --json",
            ),
            (
                r#""test": "tsc && run-s all", "unit": "jest""#,
                "| tsc && jest --json\nleft out: run-s all",
            ),
            (
                r#""pretest": "sh gen.sh", "test": "tsc --noEmit && jest""#,
                "| sh gen.sh && jest --json\nleft out: tsc --noEmit",
            ),
            (
                r#""test": "jest unit && jest int && cypress run""#,
                "| { code=0; jest unit --json || code=$?; jest int --json || code=$?; exit $code; }\nleft out: cypress run",
            ),
            (r#""test": "npm test""#, "| npm run test"),
            (
                r#""test": "bun test""#,
                "| bun test --reporter=junit --reporter-outfile=junit.xml",
            ),
            (
                r#""test": "playwright test && jest""#,
                "| jest --json\nleft out: playwright test",
            ),
            (
                r#""test": "mocha && cypress run""#,
                "| mocha\nleft out: cypress run",
            ),
            (
                r#""test": "jest", "test-e2e": "playwright test""#,
                "| jest --json\nleft out: npm run test-e2e",
            ),
        ] {
            let package = format!(r#"{{"scripts": {{{scripts}}}}}"#);
            let found = detected(&[("package.json", &package)]).replace(jests_flags, "");
            assert!(found.ends_with(expected), "{scripts}: {found}");
        }
    }

    #[test]
    fn without_a_script_a_declared_runner_is_run() {
        let jest = r#"{"devDependencies": {"jest": "1"}}"#;
        assert!(detected(&[("package.json", jest)]).contains("| jest --json"));
        let bun = [("package.json", "{}"), ("a.test.ts", ""), ("bun.lock", "")];
        assert!(detected(&bun).contains("| bun test --reporter=junit"));
        assert_eq!(detected(&bun[..2]), "");
    }
}
