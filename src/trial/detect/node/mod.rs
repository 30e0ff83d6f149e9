//! Node: the project's own manager to install, and its own script with flags that report each test.

mod builds;
mod manager;
mod package;
mod runner;
mod script;
mod step;

use itertools::Itertools;

use self::manager::Manager;
use self::package::Package;
use self::runner::Runner;
use super::ecosystem::{Ecosystem, Recipe};
use super::folder::{Folder, OF_TESTS, is_among};

/// Keys of jest's or vitest's config that choose among the test files.
const CHOOSERS: &str = "include exclude roots rootDir testMatch testRegex testPathIgnorePatterns";

/// How the flags start that do so too.
const NARROWERS: &str =
    "--config --dir --root --project --selectProjects --testPath --testMatch --exclude";

pub struct Node;

impl Ecosystem for Node {
    fn extensions(&self) -> &'static str {
        "js jsx mjs cjs ts tsx mts cts vue svelte"
    }

    /// One that has no way to run tests leaves them to the package above.
    fn is_project(&self, folder: &Folder<'_>) -> bool {
        folder.has("package.json")
            && Package::at(folder).is_some_and(|package| {
                script::plan(&package, &Manager::of(&package.root())).is_some()
            })
    }

    fn recipe(&self, project: &Folder<'_>) -> Option<Recipe> {
        let package = Package::at(project)?;
        let root = package.root();
        let manager = Manager::of(&root);
        let plan = script::plan(&package, &manager)?;
        let mut lines = builds::before_the_tests(&package, &root, &manager);
        lines.retain(|build| !plan.lines.contains(build));
        let command = lines.iter().chain(&plan.lines).join(" && ");
        let tools = [manager.tool.name()]
            .into_iter()
            .chain(plan.runner.map(Runner::name));
        Some(Recipe {
            tools: tools.format(" and ").to_string(),
            setup: manager.setup(),
            setup_dir: root.folder.dir,
            env: manager.env(),
            command: (!plan.lines.is_empty()).then_some(command),
            junit: plan.junit,
            left_out: plan.left_out,
        })
    }

    /// In doubt it does not: a test that runs twice costs only time.
    fn runs(&self, outer: &Folder<'_>, inner: &Folder<'_>) -> bool {
        let member = outer.name_of(inner).unwrap_or_default();
        Package::at(outer)
            .is_some_and(|root| root.has_member(inner) && runs_the_files_of(&root, member))
    }

    /// A script that hands over to the members would run their suites a second time, and report no single test.
    fn holds_tests(&self, project: &Folder<'_>, source: &str) -> bool {
        is_a_test(source) && !only_delegates(project)
    }
}

/// To no runner of Node's is `test_email.tsx` or `src/test.ts` a test.
fn is_a_test(source: &str) -> bool {
    let marks = [".test.", ".spec.", "_test.", "_spec.", "-test."];
    source.starts_with("test.")
        || source.split('/').any(|name| is_among(name, OF_TESTS))
        || marks.iter().any(|mark| source.contains(mark))
}

fn only_delegates(project: &Folder<'_>) -> bool {
    Package::at(project).is_some_and(|package| {
        let plan = script::plan(&package, &Manager::of(&package));
        let steps = package.steps("test");
        let tests_nothing = |step: &String| {
            step::delegates(step) || step::is_a_build(step) || step::is_a_linter(step)
        };
        plan.is_some_and(|plan| plan.runner.is_none())
            && steps.iter().any(|step| step::delegates(step))
            && steps.iter().all(tests_nothing)
    })
}

/// Whether its `test` script starts a runner that is not kept from this member.
fn runs_the_files_of(root: &Package<'_>, member: &str) -> bool {
    let names_no_path = |step: &String| {
        let mut arguments = step
            .split(' ')
            .skip_while(|word| word.contains('='))
            .skip(1);
        let narrows = |flag: &str| NARROWERS.split(' ').any(|start| flag.starts_with(start));
        arguments
            .all(|word| (word.starts_with('-') && !narrows(word)) || matches!(word, "run" | "test"))
    };
    let configs = root.folder.files().filter(|file| {
        let starts = ["jest.config.", "vitest.", "vite.config."];
        starts.iter().any(|start| file.starts_with(start))
    });
    let mut config = root.json["jest"].to_string();
    for file in configs {
        config += &format!(" {file} {}", root.folder.text(file));
    }
    let has_projects = config.contains("projects") || config.contains("vitest.workspace");
    let siblings = member
        .rsplit_once('/')
        .map_or("*".into(), |(parent, _)| format!("{parent}/*"));
    let is_a_project = config.contains(member) || config.contains(&siblings);
    let chooses = CHOOSERS.split(' ').any(|key| config.contains(key));
    let steps = root.steps("test");
    steps
        .iter()
        .any(|step| Runner::of(step).is_some() && names_no_path(step))
        && if has_projects { is_a_project } else { !chooses }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{detected, folders};

    const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;

    #[test]
    fn members_are_suites_unless_the_roots_runner_finds_their_tests() {
        for (script, config, expected) in [
            ("turbo run test", "", &["libs/a"][..]),
            ("pnpm -r test", "", &["libs/a"]),
            ("vitest run", "", &[""]),
            ("vitest run", "projects: ['libs/*'], exclude: []", &[""]),
            ("vitest run", "include: ['test/**']", &["", "libs/a"]),
            ("vitest run", "projects: ['packages/*']", &["", "libs/a"]),
            ("vitest run --dir=test", "", &["", "libs/a"]),
            ("vitest run test/", "", &["", "libs/a"]),
        ] {
            let root =
                format!(r#"{{"workspaces": ["libs/*"], "scripts": {{"test": "{script}"}}}}"#);
            let files = [
                ("package.json", root.as_str()),
                ("vitest.config.ts", config),
                ("test/helper.js", ""),
                ("libs/a/package.json", JEST),
                ("libs/a/a.test.js", ""),
            ];
            assert_eq!(folders(&files), expected, "{script} {config}");
        }
    }

    #[test]
    fn the_root_runs_the_tests_of_members_without_a_script_after_its_build() {
        let found = detected(&[
            (
                "package.json",
                r#"{"workspaces": ["a"], "scripts": {"build": "tsc", "test": "ava"}}"#,
            ),
            ("a/package.json", "{}"),
            ("a/test.js", ""),
        ]);
        assert_eq!(found, ".: npm install | npm run build && npm run test");
    }

    #[test]
    fn a_workspace_in_a_folder_is_installed_at_its_root_and_what_it_excludes_apart() {
        let found = detected(&[
            (
                "web/pnpm-workspace.yaml",
                "packages:\n  - './*'\n  - '!b'\n",
            ),
            ("web/a/package.json", JEST),
            ("web/a/a.test.js", ""),
            ("web/b/package.json", JEST),
            ("web/b/b.test.js", ""),
        ]);
        assert!(found.contains("\nweb/a:  | jest"), "{found}");
        assert!(found.contains("\nweb/b: npm install | jest"), "{found}");
        assert!(
            found.contains("\nweb: {") && found.ends_with(" && pnpm install | "),
            "{found}"
        );
    }

    #[test]
    fn a_source_file_with_test_in_its_name_makes_no_suite() {
        let files = [
            ("a/package.json", JEST),
            ("a/test_email.tsx", ""),
            ("a/src/test.ts", ""),
        ];
        assert_eq!(detected(&files), "");
    }

    #[test]
    fn a_project_with_only_browser_tests_is_named_and_not_installed() {
        let files = [
            (
                "web/package.json",
                r#"{"scripts": {"test": "tsc && bunx playwright test"}}"#,
            ),
            ("web/tests/a.spec.ts", ""),
            ("api/package.json", JEST),
            ("api/a.test.js", ""),
        ];
        let found = detected(&files);
        assert!(
            found.starts_with(".:  | \napi: npm install | jest"),
            "{found}"
        );
        assert!(
            found.ends_with("jest\nleft out: web: bunx playwright test"),
            "{found}"
        );
        assert_eq!(detected(&files[..2]), "");
    }
}
