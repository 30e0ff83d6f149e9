//! Python: uv, Poetry or pip to install, and pytest to run, which also runs `unittest`'s tests.

use itertools::Itertools;
use toml::{Table, Value};

use super::{Detected, Project};
use crate::base::shell_word;

/// What projects call their test dependencies. The second set holds much else, so it counts only without the first.
const NAMES: [&[&str]; 2] = [
    &["test", "tests", "testing"],
    &["dev", "develop", "development"],
];
const MANIFESTS: [&str; 6] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "tox.ini",
    "pytest.ini",
];
/// Neither a file that does not load nor an `-x` in the project's options may hide the other results.
const PYTEST: &str =
    "python -m pytest --continue-on-collection-errors --maxfail=0 --junitxml=junit.xml";

/// A set of dependencies that a project declares.
enum Set {
    Group(String),
    Extra(String),
    File(String),
}

pub fn detect(project: &Project<'_>) -> Option<Detected> {
    let test_files = || {
        project
            .paths
            .iter()
            .filter(|path| path.is_test() && path.has_extension("py"))
    };
    if test_files().next().is_none() && !MANIFESTS.iter().any(|file| project.has(file)) {
        return None;
    }
    let pyproject = Value::Table(project.text("pyproject.toml").parse().unwrap_or_default());
    let sets = NAMES
        .iter()
        .map(|names| sets(project, &pyproject, names))
        .find(|sets| !sets.is_empty());
    let sets = sets.unwrap_or_default();
    let is_poetry = at(&pyproject, "tool.poetry").is_some() || project.has("poetry.lock");
    let is_a_package = ["project", "build-system", "tool.poetry"]
        .iter()
        .any(|key| at(&pyproject, key).is_some())
        || project.has("setup.py");

    let (tool, setup) = if project.has("uv.lock") && (project.is_installed)("uv") {
        ("uv", with_uv(&sets))
    } else if is_poetry {
        ("Poetry", with_poetry(&pyproject, &sets))
    } else {
        ("pip", with_pip(project, &sets, is_a_package))
    };
    // Not being installed, it is found only through the path.
    let needs_a_path = !is_a_package
        && project
            .paths
            .iter()
            .any(|path| path.as_bytes().starts_with(b"src/"));
    let mut command = if needs_a_path {
        format!("PYTHONPATH=src {PYTEST}")
    } else {
        PYTEST.to_owned()
    };
    // Pytest does not call `load_tests`, by which a `unittest` suite takes in its doctests.
    if test_files().any(|path| project.text(&path.to_string()).contains("DocTestSuite(")) {
        command += " --doctest-modules --ignore=docs --ignore=doc --ignore=setup.py";
    }
    Some(Detected::new(
        format!("{tool} and pytest"),
        &setup,
        &command,
        Some("junit.xml"),
    ))
}

fn at<'a>(pyproject: &'a Value, key: &str) -> Option<&'a Table> {
    key.split('.')
        .try_fold(pyproject, |table, name| table.get(name))?
        .as_table()
}

/// The sets that have one of `names`.
fn sets(project: &Project<'_>, pyproject: &Value, names: &[&str]) -> Vec<Set> {
    let is_in =
        |key: &str, name: &str| at(pyproject, key).is_some_and(|table| table.contains_key(name));
    let setup_py = project.text("setup.py");
    let setup_cfg = project.text("setup.cfg");
    let after = |text: &str, heading: &str| {
        text.split_once(heading)
            .map(|(_, rest)| rest.to_owned())
            .unwrap_or_default()
    };
    let extras_in_py = after(&setup_py, "extras_require");
    let extras_in_cfg = after(&setup_cfg, "[options.extras_require]");

    let mut sets = Vec::new();
    for &name in names {
        if is_in("dependency-groups", name) || is_in("tool.poetry.group", name) {
            sets.push(Set::Group(name.into()));
        }
        if is_in("project.optional-dependencies", name)
            || is_in("tool.poetry.extras", name)
            || ['"', '\'']
                .iter()
                .any(|quote| extras_in_py.contains(&format!("{quote}{name}{quote}:")))
            || extras_in_cfg.lines().any(|line| {
                line.split('=')
                    .next()
                    .is_some_and(|key| key.trim_end() == name)
            })
        {
            sets.push(Set::Extra(name.into()));
        }
        let files = [
            "requirements-*.txt",
            "requirements_*.txt",
            "*-requirements.txt",
            "*_requirements.txt",
            "requirements/*.txt",
            "*/requirements.txt",
        ];
        sets.extend(
            files
                .map(|file| file.replace('*', name))
                .into_iter()
                .filter(|file| project.has(file))
                .map(Set::File),
        );
    }
    sets
}

/// For a project that declares no runner.
fn or_install_pytest(pip: &str) -> String {
    format!("{{ python -c 'import pytest' 2>/dev/null || {pip} install pytest; }}")
}

fn with_uv(sets: &[Set]) -> String {
    let flag = |set: &Set| match set {
        Set::Group(name) => format!(" --group {name}"),
        Set::Extra(name) => format!(" --extra {name}"),
        Set::File(_) => String::new(),
    };
    format!(
        "uv sync --frozen{} && {}",
        sets.iter().map(flag).join(""),
        or_install_pytest("uv pip")
    )
}

fn with_poetry(pyproject: &Value, sets: &[Set]) -> String {
    let flag = |set: &Set| match set {
        Set::Group(name)
            if at(pyproject, "tool.poetry.group")
                .is_some_and(|groups| groups.contains_key(name)) =>
        {
            format!(" --with {name}")
        }
        Set::Extra(name) => format!(" --extras {name}"),
        Set::Group(_) | Set::File(_) => String::new(),
    };
    let flags = sets.iter().map(flag).join("");
    format!(
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install{flags} && {}",
        or_install_pytest("python -m pip")
    )
}

/// In editable form, or the tests would judge the commit that was set up.
fn with_pip(project: &Project<'_>, sets: &[Set], is_a_package: bool) -> String {
    let mut wanted = Vec::new();
    let mut extras = Vec::new();
    for set in sets {
        match set {
            Set::Group(name) => wanted.push(format!("--group {name}")),
            Set::Extra(name) => extras.push(name),
            Set::File(path) => wanted.push(format!("-r {path}")),
        }
    }
    if project.has("requirements.txt") {
        wanted.push("-r requirements.txt".into());
    }
    if is_a_package {
        let own = if extras.is_empty() {
            ".".to_owned()
        } else {
            format!(".[{}]", extras.iter().join(","))
        };
        wanted.push(format!("-e {}", shell_word(&own)));
    }

    let mut steps = vec!["python3 -m venv .venv".to_owned()];
    if sets.iter().any(|set| matches!(set, Set::Group(_))) {
        steps.push("python -m pip install 'pip>=25.1'".into());
    }
    if !wanted.is_empty() {
        steps.push(format!("python -m pip install {}", wanted.join(" ")));
    }
    steps.push(or_install_pytest("python -m pip"));
    steps.join(" && ")
}

#[cfg(test)]
mod tests {
    use super::super::tests::detected;

    #[test]
    fn the_installer_and_the_test_dependencies_come_from_the_project() {
        let groups = "[project]\n[dependency-groups]\ntests = []\ndev = []\n";
        for (files, installed, expected) in [
            (
                &[("pyproject.toml", groups), ("uv.lock", "")][..],
                "uv",
                "uv sync --frozen --group tests &&",
            ),
            (
                &[("pyproject.toml", groups), ("uv.lock", "")],
                "",
                "pip install --group tests -e . &&",
            ),
            (
                &[(
                    "pyproject.toml",
                    "\u{feff}[project.optional-dependencies]\r\ndev = []\r\n",
                )],
                "",
                "-e '.[dev]' &&",
            ),
            (
                &[("pyproject.toml", "[tool.poetry.group.test]\n")],
                "",
                "poetry install --with test &&",
            ),
            (
                &[("setup.py", "setup(extras_require={'testing': []})")],
                "",
                "-e '.[testing]' &&",
            ),
            (
                &[
                    ("setup.py", ""),
                    ("setup.cfg", "[options.extras_require]\ntest =\n  mock\n"),
                ],
                "",
                "-e '.[test]' &&",
            ),
            (
                &[
                    ("requirements-test.txt", ""),
                    ("src/a.py", ""),
                    ("test_a.py", ""),
                ],
                "",
                "-r requirements-test.txt &&",
            ),
            (
                &[("src/a.py", ""), ("test_a.py", "")],
                "",
                "| PYTHONPATH=src python -m pytest",
            ),
            (
                &[("test_a.py", "tests.addTests(DocTestSuite('a'))")],
                "",
                "--doctest-modules",
            ),
        ] {
            let found = detected(files, installed);
            assert!(found.contains(expected), "{files:?}: {found}");
        }
    }
}
