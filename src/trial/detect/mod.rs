//! Working out from a project's own files how its tests are installed and run.

mod compiled;
mod ecosystem;
mod folder;
mod layout;
mod node;
mod python;

use std::collections::BTreeMap;

use itertools::Itertools;

use self::folder::{Folder, Tree};
use self::layout::Project;
use crate::base::{RepoPath, Result, TreeId, decode_lossy};
use crate::git::Repo;
use crate::rules::{SuitePolicy, TestPolicy};

pub struct Detected {
    /// The tools, for a message: `uv and pytest`.
    pub tools: String,
    pub test: TestPolicy,
    /// The project's own steps and tests that no command runs.
    pub left_out: Vec<String>,
}

pub fn tests_of(repo: &Repo, tree: TreeId) -> Result<Option<Detected>> {
    let paths = repo
        .paths_in(tree)?
        .into_iter()
        .filter_map(|path| String::from_utf8(path.as_bytes().to_vec()).ok())
        .collect();
    let read = |path: &str| {
        let bytes = repo.file(tree, &RepoPath::new(path)).ok()??;
        Some(decode_lossy(&bytes))
    };
    Ok(detect(&Tree { paths, read: &read }))
}

fn detect(tree: &Tree<'_>) -> Option<Detected> {
    let mut projects = layout::projects(&Folder::top_of(tree));
    let left_out = projects.iter().flat_map(left_out_of).collect();
    projects.retain(|project| project.recipe.command.is_some());
    if projects.is_empty() {
        return None;
    }
    let tools = projects.iter().map(|project| &project.recipe.tools);
    Some(Detected {
        tools: tools.unique().join(", "),
        test: policy(by_folder(&projects)),
        left_out,
    })
}

fn left_out_of(project: &Project<'_>) -> Vec<String> {
    let steps = project.recipe.left_out.iter();
    match project.folder.dir.as_str() {
        "" => steps.cloned().collect(),
        dir => steps.map(|step| format!("{dir}: {step}")).collect(),
    }
}

/// The root of a workspace gets the one setup of all its members, even if it has no command.
fn by_folder(projects: &[Project<'_>]) -> BTreeMap<String, SuitePolicy> {
    let mut folders = BTreeMap::<String, SuitePolicy>::new();
    for Project { folder, recipe, .. } in projects {
        let suite = folders.entry(folder.dir.clone()).or_default();
        suite.command = recipe.command.clone();
        suite.junit = recipe.junit.map(RepoPath::new);
        suite.env.extend(recipe.env.clone());
    }
    let recipes = projects.iter().map(|project| &project.recipe);
    for recipe in recipes.unique_by(|recipe| (&recipe.setup_dir, &recipe.setup)) {
        let root = folders.entry(recipe.setup_dir.clone()).or_default();
        root.setup = Some(match &root.setup {
            Some(earlier) => format!("{earlier} && {}", recipe.setup),
            None => recipe.setup.clone(),
        });
        root.env.extend(recipe.env.clone());
    }
    folders
}

fn policy(mut folders: BTreeMap<String, SuitePolicy>) -> TestPolicy {
    let top = folders.remove("").unwrap_or_default();
    let dirs = Vec::from_iter(folders.keys().cloned());
    let mut suites = BTreeMap::new();
    for (dir, mut suite) in folders {
        let mut name = suite_name(&dir, &dirs);
        while suites.contains_key(&name) {
            name.push('_');
        }
        suite.dir = Some(dir);
        suite
            .env
            .retain(|key, value| top.env.get(key) != Some(value));
        suites.insert(name, suite);
    }
    TestPolicy {
        setup: top.setup,
        env: top.env,
        command: top.command,
        junit: top.junit,
        suites,
        ..TestPolicy::default()
    }
}

/// The folder's own name, or its whole path where another has that name too.
fn suite_name(dir: &str, all: &[String]) -> String {
    let own = dir.rsplit('/').next().unwrap_or(dir);
    let namesakes = all.iter().filter(|dir| dir.rsplit('/').next() == Some(own));
    let name = if namesakes.count() == 1 { own } else { dir };
    name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn of_files(files: &[(&str, &str)]) -> Option<Detected> {
        let read = |path: &str| {
            let (_, text) = files.iter().find(|(own, _)| *own == path)?;
            Some((*text).to_owned())
        };
        let paths = files.iter().map(|(path, _)| (*path).to_owned()).collect();
        detect(&Tree { paths, read: &read })
    }

    /// A line of `dir: setup | command` for the top and for each suite, and one for what is left out.
    pub(super) fn detected(files: &[(&str, &str)]) -> String {
        let Some(Detected { test, left_out, .. }) = of_files(files) else {
            return String::new();
        };
        let top = (Some(".".to_owned()), test.setup, test.command);
        let suites = test.suites.into_values();
        let suites = suites.map(|suite| (suite.dir, suite.setup, suite.command));
        let mut lines = Vec::new();
        for (dir, setup, command) in [top].into_iter().chain(suites) {
            let [dir, setup, command] = [dir, setup, command].map(Option::unwrap_or_default);
            lines.push(format!("{dir}: {setup} | {command}"));
        }
        if !left_out.is_empty() {
            lines.push(format!("left out: {}", left_out.join(", ")));
        }
        lines.join("\n")
    }

    /// Those in which a test command runs.
    pub(super) fn folders(files: &[(&str, &str)]) -> Vec<String> {
        let test = of_files(files).map(|found| found.test).unwrap_or_default();
        let suites = test.suites().into_iter();
        suites.map(|suite| suite.command.dir).collect()
    }

    #[test]
    fn a_suite_is_named_after_its_folder() {
        let dirs = ["a/api", "b/api", "a-api", "libs/calc.go"];
        let paths = dirs.map(|dir| [format!("{dir}/go.mod"), format!("{dir}/a_test.go")]);
        let files = Vec::from_iter(paths.iter().flatten().map(|path| (path.as_str(), "")));
        let test = of_files(&files).unwrap().test;
        assert_eq!(
            Vec::from_iter(test.suites.keys()),
            ["a-api", "a-api_", "b-api", "calc-go"]
        );
    }

    #[test]
    fn two_workspaces_at_the_top_share_its_setup() {
        let found = of_files(&[
            ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['api']"),
            ("api/pyproject.toml", "[project]"),
            ("api/test_a.py", ""),
            ("package.json", r#"{"workspaces": ["web"]}"#),
            ("web/package.json", r#"{"scripts": {"test": "jest"}}"#),
            ("web/a.test.js", ""),
        ])
        .unwrap();
        assert_eq!(found.tools, "uv and pytest, npm and jest");
        let [setup] = &found.test.setups()[..] else {
            panic!("{:?}", found.test);
        };
        assert!(setup.line.contains("uv sync") && setup.line.ends_with(" && npm install"));
    }
}
