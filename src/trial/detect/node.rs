//! Node: npm, pnpm or yarn to install, and the project's own script with flags that report each test.

use itertools::Itertools;
use serde_json::Value;

use super::{Detected, Project};

/// Words of a step that checks the source, and neither builds nor tests it.
const LINTERS: &str = "prettier standard xo biome format fmt typecheck tsd tstyche flow";
/// Words of a `prepare` step that builds nothing.
const INSTALLERS: &str = "husky git-hooks lefthook pre-commit hooksPath patch-package";
/// Scripts that call scripts, before we give up on finding the runner.
const DEEPEST: usize = 4;

pub fn detect(project: &Project<'_>) -> Option<Detected> {
    let package: Value = serde_json::from_str(&project.text("package.json")).ok()?;
    let (manager, setup) = installer(project, &package);
    let builds = builds(project, &package, manager);

    let declared = ["vitest", "jest"]
        .into_iter()
        .find(|runner| !package["devDependencies"][runner].is_null());
    let own = steps_of(&package, "test", 0);
    let (own_builds, own_others): (Vec<_>, Vec<_>) =
        own.iter().cloned().partition(|step| is_a_build(step));
    // A runner that `test` does not lead to still needs what `test` builds.
    let others = ["test:unit", "test-unit", "unit"].map(|name| steps_of(&package, name, 0));
    let others = others
        .into_iter()
        .chain(declared.map(|runner| vec![runner.to_owned()]));
    let others = others.map(|steps| [own_builds.clone(), steps, own_others.clone()].concat());
    let mut scripts = [own].into_iter().chain(others);
    let Some((runner, steps)) =
        scripts.find_map(|steps| Some((steps.iter().find_map(|step| runner_of(step))?, steps)))
    else {
        let has_tests = package["scripts"]["test"]
            .as_str()
            .is_some_and(|script| !script.contains("no test specified"));
        let command = builds
            .into_iter()
            .chain([format!("{manager} test")])
            .join(" && ");
        return has_tests.then(|| Detected::new(manager, &setup, &command, None));
    };

    let first_suite = steps.iter().position(|step| runner_of(step).is_some())?;
    let (before, from_there) = steps.split_at(first_suite);
    let (linters, preparations): (Vec<_>, Vec<_>) =
        before.iter().cloned().partition(|step| is_a_linter(step));
    let (suites, others): (Vec<_>, Vec<_>) = from_there
        .iter()
        .cloned()
        .partition(|step| runner_of(step) == Some(runner));
    let (tests, junit) = match &suites[..] {
        [only] => (runner.reporting(only, "junit.xml"), "junit.xml"),
        // One suite's failure must not keep the next from running.
        several => {
            let run = |(step, number): (&String, u32)| {
                runner.reporting(step, &format!("junit-{number}.xml"))
            };
            let runs = several.iter().zip(1..).map(run).join(" || code=$?; ");
            (
                format!("{{ code=0; {runs} || code=$?; exit $code; }}"),
                "junit-*.xml",
            )
        }
    };
    let preparations = preparations.iter().filter(|step| !builds.contains(step));
    let command = builds
        .iter()
        .chain(preparations)
        .chain([&tests])
        .join(" && ");
    let junit = (runner != Runner::Jest).then_some(junit);
    let detected = Detected::new(
        format!("{manager} and {}", runner.name()),
        &setup,
        &command,
        junit,
    );
    Some(Detected {
        left_out: [linters, others].concat(),
        ..detected
    })
}

/// What must be built again for each run, or the tests would judge the commit that was set up.
fn builds(project: &Project<'_>, package: &Value, manager: &str) -> Vec<String> {
    // In a workspace, one package's tests load another's build.
    let is_a_workspace = project.has("pnpm-workspace.yaml") || !package["workspaces"].is_null();
    if is_a_workspace && package["scripts"]["build"].is_string() {
        return vec![format!("{manager} run build")];
    }
    let mut steps = steps_of(package, "prepare", 0);
    steps.retain(|step| !INSTALLERS.split(' ').any(|word| step.contains(word)));
    let changes_folder = steps.iter().any(|step| step.starts_with("cd "));
    if changes_folder {
        vec![format!("({})", steps.join(" && "))]
    } else {
        steps
    }
}

fn is_a_build(step: &str) -> bool {
    step.split(' ')
        .any(|word| word.contains("build") || word == "tsc")
        && !is_a_linter(step)
}

/// By the names of its program and script. Its flags and paths, such as `--format=esm`, say nothing.
fn is_a_linter(step: &str) -> bool {
    let mut names = step
        .split([' ', ':'])
        .filter(|word| !word.starts_with('-') && !word.contains(['/', '.']));
    let is_known =
        |name: &str| name.contains("lint") || LINTERS.split(' ').any(|linter| linter == name);
    step.contains("--noEmit") || names.any(is_known)
}

fn installer(project: &Project<'_>, package: &Value) -> (&'static str, String) {
    let named = package["packageManager"].as_str().unwrap_or_default();
    let (manager, arguments) = if project.has("pnpm-lock.yaml") {
        ("pnpm", "install --frozen-lockfile")
    } else if project.has("yarn.lock") {
        (
            "yarn",
            if project.has(".yarnrc.yml") {
                "install --immutable"
            } else {
                "install --frozen-lockfile"
            },
        )
    } else if project.has("package-lock.json") || project.has("npm-shrinkwrap.json") {
        ("npm", "ci")
    } else {
        (
            ["pnpm", "yarn"]
                .into_iter()
                .find(|manager| named.starts_with(manager))
                .unwrap_or("npm"),
            "install",
        )
    };
    (manager, format!("{manager} {arguments}"))
}

/// The commands that a script comes to, its `pre` script first.
fn steps_of(package: &Value, name: &str, depth: usize) -> Vec<String> {
    let Some(script) = package["scripts"][name]
        .as_str()
        .filter(|_| depth < DEEPEST)
    else {
        return Vec::new();
    };
    let mut steps = steps_of(package, &format!("pre{name}"), depth + 1);
    for step in script.split("&&").map(str::trim) {
        let called = match step.split_whitespace().collect::<Vec<_>>()[..] {
            ["npm" | "pnpm" | "yarn", "run", other] | ["npm" | "pnpm" | "yarn", other]
                if !other.contains("build") =>
            {
                other
            }
            _ => "",
        };
        let inner = steps_of(package, called, depth + 1);
        steps.extend(if inner.is_empty() {
            vec![step.to_owned()]
        } else {
            inner
        });
    }
    steps
}

#[derive(Clone, Copy, PartialEq)]
enum Runner {
    Vitest,
    Jest,
    Node,
}

impl Runner {
    fn name(self) -> &'static str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Node => "node's runner",
        }
    }

    /// `step` with the flags that make it report each test, and go on after a failure.
    fn reporting(self, step: &str, junit: &str) -> String {
        let step = without_bail(step);
        match self {
            Self::Vitest => format!(
                "{step} --bail=0 --reporter=default --reporter=junit --outputFile.junit={junit}"
            ),
            // It has no JUnit reporter of its own, so what it prints is read. Its usual cache, in TMPDIR, would not last.
            // Where watchman cannot start, jest would exit with 0 and run nothing.
            Self::Jest => format!(
                "{step} --json --bail=0 --watchman=false --cacheDirectory=node_modules/.cache/jest"
            ),
            // Node takes no flag after a file's name.
            Self::Node => {
                let flags = format!(
                    "--test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit \
                    --test-reporter-destination={junit}"
                );
                step.split(' ')
                    .map(|word| if word == "--test" { &flags } else { word })
                    .join(" ")
            }
        }
    }
}

/// Jest and vitest take a flag that is given twice for a list.
fn without_bail(step: &str) -> String {
    let mut words = step.split(' ').peekable();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if matches!(word, "--bail" | "-b") {
            words.next_if(|count| count.parse::<u32>().is_ok());
        } else if !word.starts_with("--bail=") {
            kept.push(word);
        }
    }
    kept.join(" ")
}

/// The runner that a step starts, if it can be made to report.
fn runner_of(step: &str) -> Option<Runner> {
    let words: Vec<&str> = step.split_whitespace().collect();
    let calls = |program: &str| {
        words
            .iter()
            .any(|word| word.trim_end_matches(".js").rsplit('/').next() == Some(program))
    };
    // End-to-end suites want a browser or a server.
    if step.contains("e2e")
        || words
            .iter()
            .any(|word| word.starts_with("--watch") || matches!(*word, "|" | "||" | ";"))
    {
        None
    } else if calls("vitest") {
        Some(Runner::Vitest)
    } else if calls("jest") {
        Some(Runner::Jest)
    } else {
        let runs_tests = words.contains(&"--test") && !step.contains("--test-reporter");
        (runs_tests && (calls("node") || calls("tsx"))).then_some(Runner::Node)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::detected;

    #[test]
    fn the_runner_is_found_behind_the_scripts() {
        for (lock, package, expected) in [
            (
                "package-lock.json",
                r#"{"scripts": {"test": "eslint . && TZ=UTC jest"}}"#,
                "npm ci | TZ=UTC jest --json | eslint .",
            ),
            (
                "",
                r#"{"scripts": {"test": "jest --bail 2 -b --bail=1 src"}}"#,
                "| jest src --json |",
            ),
            (
                "yarn.lock",
                r#"{"devDependencies": {"jest": "1"}}"#,
                "yarn install --frozen-lockfile | jest --json",
            ),
            (
                "pnpm-lock.yaml",
                r#"{"scripts": {"test": "pnpm unit && pnpm e2e", "unit": "vitest run", "e2e": "vitest -c e2e.ts"}}"#,
                "pnpm install --frozen-lockfile | vitest run --bail=0 --reporter=default",
            ),
            (
                "",
                r#"{"scripts": {"pretest": "npm run build", "test": "node --test t"}}"#,
                "| npm run build && node --test --test-reporter=spec",
            ),
            (
                "",
                r#"{"workspaces": [], "scripts": {"build": "tsc", "test": "ava"}}"#,
                "npm install | npm run build && npm test",
            ),
            (
                "",
                r#"{"scripts": {"prepare": "cd web && tsup src/hooks", "test": "jest"}}"#,
                "| (cd web && tsup src/hooks) && jest",
            ),
            (
                "",
                r#"{"scripts": {"test": "esbuild a.ts --format=esm && jest"}}"#,
                "| esbuild a.ts --format=esm && jest",
            ),
            (
                "",
                r#"{"scripts": {"test": "tsc && run-s all", "unit": "jest"}}"#,
                "| tsc && jest --json | run-s all",
            ),
            (
                "",
                r#"{"scripts": {"prepare": "husky && tsc", "test": "jest"}}"#,
                "| tsc && jest --json |",
            ),
            (
                "",
                r#"{"scripts": {"pretest": "sh gen.sh", "test": "tsc --noEmit && jest"}}"#,
                "| sh gen.sh && jest --json | tsc",
            ),
            (
                "",
                r#"{"scripts": {"test": "jest unit && jest int && cypress run"}}"#,
                "| { code=0; jest unit --json || code=$?; jest int --json || code=$?; exit $code; } | cypress run",
            ),
            (
                "",
                r#"{"scripts": {"test": "npm test"}}"#,
                "npm install | npm test",
            ),
        ] {
            let found = detected(&[("package.json", package), (lock, "")], "");
            assert!(
                found
                    .replace(
                        " --bail=0 --watchman=false --cacheDirectory=node_modules/.cache/jest",
                        ""
                    )
                    .contains(expected),
                "{package}: {found}"
            );
        }
    }
}
