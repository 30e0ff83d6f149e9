//! Node: npm, pnpm or yarn to install, and the project's own script with flags that report each test.

use serde_json::Value;

use super::{Detected, Project};

const VITEST: &str = "--reporter=default --reporter=junit --outputFile.junit=junit.xml";
const NODE: &str = "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit \
    --test-reporter-destination=junit.xml";
/// Scripts that call scripts, before we give up on finding the runner.
const DEEPEST: usize = 4;

pub fn detect(project: &Project<'_>) -> Option<Detected> {
    let package: Value = serde_json::from_str(&project.text("package.json")).ok()?;
    let (manager, mut setup) = installer(project, &package);
    // In a workspace, one package's tests load another's build.
    let is_a_workspace = project.has("pnpm-workspace.yaml") || !package["workspaces"].is_null();
    if is_a_workspace && package["scripts"]["build"].is_string() {
        setup += &format!(" && {manager} run build");
    }

    let declared = ["vitest", "jest"].into_iter().find(|runner| !package["devDependencies"][runner].is_null());
    let scripts = ["test", "test:unit", "test-unit", "unit"];
    let mut steps: Vec<String> = scripts.iter().flat_map(|name| steps_of(&package, name, 0)).collect();
    steps.extend(declared.map(str::to_owned));
    let Some((at, (runner, line))) = steps.iter().enumerate().find_map(|(at, step)| Some((at, reporting(step)?)))
    else {
        let has_tests = package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
        return has_tests.then(|| Detected::new(manager, &setup, &format!("{manager} test"), None));
    };

    // What the script builds first is built for each run. Its linters are not tests.
    let builds = |step: &&String| {
        step.split(' ').any(|word| word.contains("build") || word == "tsc") && !step.contains("noEmit")
    };
    let mut command: Vec<&str> = steps[..at].iter().filter(builds).map(String::as_str).collect();
    command.push(&line);
    // Jest has no JUnit reporter of its own, so what it prints is read.
    let junit = (runner != "jest").then_some("junit.xml");
    Some(Detected::new(format!("{manager} and {runner}"), &setup, &command.join(" && "), junit))
}

fn installer(project: &Project<'_>, package: &Value) -> (&'static str, String) {
    let named = package["packageManager"].as_str().unwrap_or_default();
    let (manager, arguments) = if project.has("pnpm-lock.yaml") {
        ("pnpm", "install --frozen-lockfile")
    } else if project.has("yarn.lock") {
        ("yarn", if project.has(".yarnrc.yml") { "install --immutable" } else { "install --frozen-lockfile" })
    } else if project.has("package-lock.json") || project.has("npm-shrinkwrap.json") {
        ("npm", "ci")
    } else {
        (["pnpm", "yarn"].into_iter().find(|manager| named.starts_with(manager)).unwrap_or("npm"), "install")
    };
    (manager, format!("{manager} {arguments}"))
}

/// The commands that a script comes to, its `pre` script first.
fn steps_of(package: &Value, name: &str, depth: usize) -> Vec<String> {
    let Some(script) = package["scripts"][name].as_str().filter(|_| depth < DEEPEST) else { return Vec::new() };
    let mut steps = steps_of(package, &format!("pre{name}"), depth + 1);
    for step in script.split("&&").map(str::trim) {
        let called = match step.split_whitespace().collect::<Vec<_>>()[..] {
            ["npm" | "pnpm" | "yarn", "run", other] | ["npm" | "pnpm" | "yarn", other] if !other.contains("build") => {
                other
            }
            _ => "",
        };
        let inner = steps_of(package, called, depth + 1);
        steps.extend(if inner.is_empty() { vec![step.to_owned()] } else { inner });
    }
    steps
}

/// The runner that a command starts, and the command with the flags that make it report each test.
fn reporting(step: &str) -> Option<(&'static str, String)> {
    let words: Vec<&str> = step.split_whitespace().collect();
    let calls =
        |program: &str| words.iter().any(|word| word.trim_end_matches(".js").rsplit('/').next() == Some(program));
    // End-to-end suites want a browser or a server.
    if step.contains("e2e") || words.iter().any(|word| word.starts_with("--watch") || matches!(*word, "|" | "||" | ";"))
    {
        None
    } else if calls("vitest") {
        Some(("vitest", format!("{step} {VITEST}")))
    } else if calls("jest") {
        Some(("jest", format!("{step} --json")))
    } else if calls("node") || calls("tsx") {
        // Node takes no flag after a file's name.
        let end = words.iter().position(|word| *word == "--test").filter(|_| !step.contains("--test-reporter"))? + 1;
        Some(("node's runner", [&words[..end], &[NODE], &words[end..]].concat().join(" ")))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::detected;

    #[test]
    fn the_runner_is_found_behind_the_scripts() {
        for (lock, package, expected) in [
            ("package-lock.json", r#"{"scripts": {"test": "eslint . && TZ=UTC jest"}}"#, "npm ci | TZ=UTC jest --json"),
            ("yarn.lock", r#"{"devDependencies": {"jest": "1"}}"#, "yarn install --frozen-lockfile | jest --json"),
            (
                "pnpm-lock.yaml",
                r#"{"scripts": {"test": "pnpm unit && pnpm e2e", "unit": "vitest run", "e2e": "vitest -c e2e.ts"}}"#,
                "pnpm install --frozen-lockfile | vitest run --reporter=default",
            ),
            (
                "",
                r#"{"scripts": {"pretest": "npm run build", "test": "node --test t"}}"#,
                "| npm run build && node --test --test-reporter=spec",
            ),
            (
                "",
                r#"{"workspaces": [], "scripts": {"build": "tsc", "test": "ava"}}"#,
                "npm install && npm run build | npm test",
            ),
            ("", r#"{"scripts": {"test": "npm test"}}"#, "npm install | npm test"),
        ] {
            let found = detected(&[("package.json", package), (lock, "")], "");
            assert!(found.contains(expected), "{package}: {found}");
        }
    }
}
