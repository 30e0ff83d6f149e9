//! The sets of dependencies that a project's tests need.

use itertools::Itertools;
use toml::Value;

use super::super::folder::{Folder, at};
use super::named;

/// What projects call their test dependencies. The second list holds much else, so it counts only without the first.
const NAMES: [[&str; 3]; 2] = [
    ["test", "tests", "testing"],
    ["dev", "develop", "development"],
];
const FILES: &str = "requirements-*.txt requirements_*.txt *-requirements.txt *_requirements.txt \
    requirements/*.txt */requirements.txt";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Set {
    Group(String),
    Extra(String),
    File(String),
}

pub fn for_the_tests(project: &Folder<'_>) -> Vec<Set> {
    let declared = Declared::by(project);
    let mut by_name = NAMES.iter().map(|names| declared.called(names));
    let usual = by_name.find(|sets| !sets.is_empty()).unwrap_or_default();
    usual
        .into_iter()
        .chain(named::sets(&declared))
        .unique()
        .collect()
}

/// The sets that a project has.
pub struct Declared<'a> {
    pub project: &'a Folder<'a>,
    pub groups: Vec<String>,
    pub extras: Vec<String>,
}

impl<'a> Declared<'a> {
    fn by(project: &'a Folder<'a>) -> Self {
        let pyproject = project.toml("pyproject.toml");
        let mut groups = keys(at(&pyproject, "dependency-groups"));
        groups.extend(keys(at(&pyproject, "tool.poetry.group")));
        let mut extras = extras_in_pyproject(&pyproject);
        extras.extend(keys(at(&pyproject, "tool.poetry.extras")));
        extras.extend(extras_in_setup_py(&project.text("setup.py")));
        extras.extend(extras_in_setup_cfg(&project.text("setup.cfg")));
        Self {
            project,
            groups,
            extras,
        }
    }

    pub fn has(&self, set: &Set) -> bool {
        match set {
            Set::Group(name) => self.groups.contains(name),
            Set::Extra(name) => self.extras.contains(name),
            Set::File(path) => self.project.has(path),
        }
    }

    fn called(&self, names: &[&str]) -> Vec<Set> {
        let mut sets = Vec::new();
        for &name in names {
            sets.push(Set::Group(name.into()));
            sets.push(Set::Extra(name.into()));
            sets.extend(
                FILES
                    .split(' ')
                    .map(|file| Set::File(file.replace('*', name))),
            );
        }
        sets.retain(|set| self.has(set));
        sets
    }
}

fn keys(table: Option<&Value>) -> Vec<String> {
    let table = table.and_then(Value::as_table);
    table
        .map(|table| table.keys().cloned().collect())
        .unwrap_or_default()
}

/// In any table, since extras that are `dynamic` stand in one of the build backend's.
fn extras_in_pyproject(value: &Value) -> Vec<String> {
    let mut extras = keys(value.get("optional-dependencies"));
    if let Some(table) = value.as_table() {
        extras.extend(table.values().flat_map(extras_in_pyproject));
    }
    extras
}

/// Every quoted key from there on: one too many costs only a warning from pip.
fn extras_in_setup_py(text: &str) -> Vec<String> {
    let (_, rest) = text.split_once("extras_require").unwrap_or_default();
    rest.split(['"', '\''])
        .tuple_windows()
        .filter(|(_, after)| after.starts_with(':'))
        .map(|(key, _)| key.to_owned())
        .collect()
}

fn extras_in_setup_cfg(text: &str) -> Vec<String> {
    let (_, rest) = text
        .split_once("[options.extras_require]")
        .unwrap_or_default();
    rest.lines()
        .take_while(|line| !line.starts_with('['))
        .filter(|line| !line.starts_with([' ', '\t']))
        .filter_map(|line| Some(line.split_once('=')?.0.trim_end().to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::super::tests::detected;

    #[test]
    fn sets_with_the_usual_names_are_installed() {
        let groups = "[project]\n[dependency-groups]\ntests = []\ndev = []\n";
        let with_a_mark = "\u{feff}[project.optional-dependencies]\r\ndev = []\r\n";
        let cfg = "[options.extras_require]\ntest =\n  mock\n";
        let dynamic = "[project]\n[tool.setuptools.dynamic.optional-dependencies]\ntest = {}";
        for (files, expected) in [
            (
                &[("pyproject.toml", groups)][..],
                "pip install --group tests -e . &&",
            ),
            (&[("pyproject.toml", dynamic)], "-e '.[test]' &&"),
            (&[("pyproject.toml", with_a_mark)], "-e '.[dev]' &&"),
            (
                &[("setup.py", "setup(extras_require={'testing': []})")],
                "-e '.[testing]' &&",
            ),
            (&[("setup.py", ""), ("setup.cfg", cfg)], "-e '.[test]' &&"),
            (
                &[("requirements-test.txt", ""), ("test_a.py", "")],
                "-r requirements-test.txt &&",
            ),
        ] {
            let found = detected(files);
            assert!(found.contains(expected), "{files:?}: {found}");
        }
    }
}
