//! Python: the project's own installer, and pytest, which also runs `unittest`'s tests.

mod extension;
mod installer;
mod named;
mod sets;

use self::installer::Installer;
use super::ecosystem::{Ecosystem, Recipe};
use super::folder::{Folder, at, is_named, is_within, list_at};
use crate::base::shell_word;

/// These make a project of any folder.
const MANIFESTS: &str = "pyproject.toml setup.py Pipfile";
/// These are also found inside packages.
const LESSER_MANIFESTS: &str = "setup.cfg requirements.txt tox.ini pytest.ini";
const LOCKS: &str = "uv.lock poetry.lock Pipfile.lock";
/// Neither a file that does not load nor an `-x` in the project's options may hide the other results.
const PYTEST: &str =
    "python -m pytest --continue-on-collection-errors --maxfail=0 --junitxml=junit.xml";

pub struct Python;

impl Ecosystem for Python {
    fn extensions(&self) -> &'static str {
        "py"
    }

    fn is_project(&self, folder: &Folder<'_>) -> bool {
        if folder.is_top() {
            return folder.has_any(MANIFESTS)
                || folder.has_any(LESSER_MANIFESTS)
                || self.has_own_tests(folder);
        }
        // In a package, `setup.py` is a module like any other.
        if folder.has("__init__.py") && !folder.has("pyproject.toml") {
            return false;
        }
        folder.has_any(MANIFESTS)
            || (folder.has_any(LESSER_MANIFESTS) && !folder.and_above().any(|f| is_a_package(&f)))
    }

    fn recipe(&self, project: &Folder<'_>) -> Option<Recipe> {
        let root = workspace_of(project).unwrap_or_else(|| project.clone());
        let mut installed = vec![root.clone()];
        installed.extend(members_of(&root));
        let installer = Installer::of(&root);

        let mut steps = Vec::new();
        for package in installed.iter().filter(|package| extension::is_in(package)) {
            steps.push(project.run_in(package, &extension::rebuild(package)));
        }
        steps.push(self.pytest(project));
        Some(Recipe {
            tools: format!("{} and pytest", installer.name()),
            setup: installer.setup(&root, &installed),
            setup_dir: root.dir,
            command: Some(steps.join(" && ")),
            junit: Some("junit.xml"),
            ..Recipe::default()
        })
    }

    /// Without tests of its own, `outer` only gathers projects, each of which has its own options for pytest.
    fn runs(&self, outer: &Folder<'_>, inner: &Folder<'_>) -> bool {
        !inner.has_any(LOCKS) && collects(outer, inner) && self.has_own_tests(outer)
    }

    /// Pytest passes over a module that is only called `test`, and fails where it finds no test.
    fn holds_tests(&self, project: &Folder<'_>, source: &str) -> bool {
        let name = source.rsplit('/').next().unwrap_or(source);
        let names_its_own = || {
            let configs = ["pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];
            configs
                .iter()
                .any(|file| project.text(file).contains("python_files"))
        };
        name.starts_with("test_")
            || name.ends_with("_test.py")
            || (name.contains("test") && name != "conftest.py" && names_its_own())
    }
}

impl Python {
    fn pytest(&self, project: &Folder<'_>) -> String {
        // Not being installed, it is found only through the path.
        let needs_a_path = !is_a_package(project) && project.child("src").files().next().is_some();
        let mut line = if needs_a_path {
            format!("PYTHONPATH=src {PYTEST}")
        } else {
            PYTEST.to_owned()
        };
        // These need other packages than are installed here.
        for inner in self.projects_below(project) {
            if let Some(name) = project.name_of(&inner)
                && inner.has_any(LOCKS)
                && collects(project, &inner)
            {
                line += &format!(" --ignore={}", shell_word(name));
            }
        }
        line
    }
}

/// Whether the crate in this folder is an extension, which is tested from Python.
pub fn tests_the_crate(folder: &Folder<'_>) -> bool {
    extension::is_in(folder) && Python.has_own_tests(folder)
}

fn is_a_package(folder: &Folder<'_>) -> bool {
    let pyproject = folder.toml("pyproject.toml");
    let tables = ["project", "build-system", "tool.poetry"];
    folder.has("setup.py") || tables.iter().any(|key| at(&pyproject, key).is_some())
}

/// Whether pytest, started in `outer`, looks for tests in `inner`.
fn collects(outer: &Folder<'_>, inner: &Folder<'_>) -> bool {
    let name = outer.name_of(inner).unwrap_or_default();
    let paths = test_paths(outer);
    let leads_there = |path: &String| {
        let fixed = path
            .split('*')
            .next()
            .unwrap_or(path)
            .trim_start_matches("./");
        matches!(fixed, "" | ".") || is_within(name, fixed) || is_within(fixed, name)
    };
    paths.is_empty() || paths.iter().any(leads_there)
}

fn test_paths(project: &Folder<'_>) -> Vec<String> {
    let pyproject = project.toml("pyproject.toml");
    let mut paths = list_at(&pyproject, "tool.pytest.ini_options.testpaths");
    paths.extend(list_at(&pyproject, "tool.pytest.testpaths"));
    let ini = ["pytest.ini", "tox.ini", "setup.cfg"].map(|file| project.text(file));
    for (_, rest) in ini.iter().filter_map(|text| text.split_once("\ntestpaths")) {
        // A value goes on in the lines that are indented.
        let lines = rest
            .lines()
            .take_while(|line| line.starts_with([' ', '\t', '=']));
        paths.extend(lines.flat_map(|line| line.split([' ', '\t', '='])));
    }
    paths.retain(|path| !path.is_empty());
    paths.into_iter().map(str::to_owned).collect()
}

/// The root of the uv workspace of which it is a member.
fn workspace_of<'a>(project: &Folder<'a>) -> Option<Folder<'a>> {
    project.and_above().find(|root| is_a_member(project, root))
}

fn members_of<'a>(root: &Folder<'a>) -> Vec<Folder<'a>> {
    let mut members = root.below();
    members.retain(|folder| folder.has("pyproject.toml") && is_a_member(folder, root));
    members
}

fn is_a_member(project: &Folder<'_>, root: &Folder<'_>) -> bool {
    let pyproject = root.toml("pyproject.toml");
    root.name_of(project).is_some_and(|name| {
        is_named(name, &list_at(&pyproject, "tool.uv.workspace.members"))
            && !is_named(name, &list_at(&pyproject, "tool.uv.workspace.exclude"))
    })
}

#[cfg(test)]
mod tests {
    use super::super::tests::{detected, folders};
    use super::PYTEST;

    #[test]
    fn pytest_gets_no_guessed_options() {
        let found = detected(&[("test_a.py", "tests.addTests(DocTestSuite('a'))")]);
        assert!(found.ends_with(&format!("| {PYTEST}")), "{found}");
    }

    #[test]
    fn source_that_is_not_installed_is_put_on_the_path() {
        let found = detected(&[("src/a.py", ""), ("test_a.py", "")]);
        assert!(
            found.contains("| PYTHONPATH=src python -m pytest"),
            "{found}"
        );
    }

    #[test]
    fn a_project_below_is_a_suite_unless_pytest_runs_it_from_above() {
        let elsewhere = "[tool.pytest.ini_options]\ntestpaths = ['tests']";
        for (file, text, expected) in [
            ("README", "", &[""][..]),
            ("pyproject.toml", elsewhere, &["", "libs/a"]),
            (
                "pytest.ini",
                "[pytest]\ntestpaths = tests\nx = libs",
                &["", "libs/a"],
            ),
            (
                "tox.ini",
                "[pytest]\ntestpaths =\n  tests\n  libs/*/tests",
                &[""],
            ),
            ("libs/a/uv.lock", "", &["", "libs/a"]),
        ] {
            let files = [
                ("tests/test_a.py", ""),
                ("libs/a/pyproject.toml", ""),
                ("libs/a/tests/test_a.py", ""),
                (file, text),
            ];
            assert_eq!(folders(&files), expected, "{file}");
            let is_ignored = detected(&files).contains("--ignore=libs/a");
            assert_eq!(is_ignored, file.ends_with(".lock"), "{file}");
        }
    }

    #[test]
    fn a_module_called_test_makes_no_suite() {
        let files = [
            ("a/setup.py", ""),
            ("a/models/test.py", ""),
            ("b/setup.py", ""),
            ("b/b_test.py", ""),
        ];
        assert_eq!(folders(&files), ["b"]);
    }

    #[test]
    fn a_requirements_file_makes_a_project_only_outside_a_package() {
        let files = [
            ("app/requirements.txt", ""),
            ("app/test_a.py", ""),
            ("setup.py", ""),
        ];
        assert_eq!(folders(&files[..2]), ["app"]);
        assert_eq!(folders(&files), [""]);
    }

    #[test]
    fn a_uv_workspace_is_installed_once_with_what_each_member_needs() {
        let found = detected(&[
            (
                "pyproject.toml",
                "[tool.uv.workspace]\nmembers = ['libs/*']",
            ),
            ("uv.lock", ""),
            ("libs/a/pyproject.toml", "[dependency-groups]\ntest = []"),
            ("libs/a/test_a.py", ""),
            (
                "libs/b/pyproject.toml",
                "[project.optional-dependencies]\ntests = []",
            ),
            ("libs/b/test_b.py", ""),
        ]);
        assert!(
            found.contains("uv sync --frozen --all-packages --group test --extra tests &&"),
            "{found}"
        );
        assert!(
            found.ends_with(&format!("| \nlibs/a:  | {PYTEST}\nlibs/b:  | {PYTEST}")),
            "{found}"
        );
    }
}
