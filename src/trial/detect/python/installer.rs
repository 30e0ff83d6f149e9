//! The setup of a Python project, by the tool that its lock file belongs to.

use itertools::Itertools;

use super::super::folder::{Folder, at};
use super::sets::{self, Set};
use super::{extension, is_a_package};
use crate::base::shell_word;

#[derive(Clone, Copy)]
pub enum Installer {
    Uv,
    Poetry,
    Pipenv,
    Pip,
}

impl Installer {
    pub fn of(root: &Folder<'_>) -> Self {
        let pyproject = root.toml("pyproject.toml");
        if root.has("uv.lock") || at(&pyproject, "tool.uv.workspace").is_some() {
            Self::Uv
        } else if root.has("poetry.lock") || at(&pyproject, "tool.poetry").is_some() {
            Self::Poetry
        } else if root.has("Pipfile") {
            Self::Pipenv
        } else {
            Self::Pip
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Uv => "uv",
            Self::Poetry => "Poetry",
            Self::Pipenv => "Pipenv",
            Self::Pip => "pip",
        }
    }

    /// `projects` are `root` and the members of its workspace.
    pub fn setup(self, root: &Folder<'_>, projects: &[Folder<'_>]) -> String {
        let sets = Vec::from_iter(projects.iter().flat_map(sets::for_the_tests).unique());
        let mut steps = match self {
            Self::Uv => vec![provide("uv"), with_uv(root, &sets)],
            Self::Poetry => vec![provide("poetry"), with_poetry(root, &sets)],
            Self::Pipenv => vec![provide("pipenv"), with_pipenv(root)],
            Self::Pip => with_pip(root, &sets),
        };
        let pip = match self {
            Self::Uv => "uv pip",
            Self::Poetry | Self::Pipenv | Self::Pip => "python -m pip",
        };
        let extended = projects.iter().filter(|project| extension::is_in(project));
        let builders = extended.flat_map(extension::builders).unique();
        let builders = builders
            .map(|name| shell_word(&name).into_owned())
            .join(" ");
        if !builders.is_empty() {
            steps.push(format!("{pip} install {builders}"));
        }
        // For a project that declares no runner.
        steps.push(format!(
            "{{ python -c 'import pytest' 2>/dev/null || {pip} install pytest; }}"
        ));
        steps.join(" && ")
    }
}

/// The setup asks, not we, since it may be saved for other machines.
/// The tool has an environment of its own, so that its dependencies do not become the project's.
fn provide(tool: &str) -> String {
    format!(
        "{{ command -v {tool} >/dev/null || (mkdir -p \"$HOME/tools/bin\" && cd \"$HOME/tools\" && \
        python3 -m venv {tool} && {tool}/bin/pip install {tool} && ln -s ../{tool}/bin/{tool} bin); }}"
    )
}

fn with_uv(root: &Folder<'_>, sets: &[Set]) -> String {
    let mut line = "uv sync".to_owned();
    if root.has("uv.lock") {
        line += " --frozen";
    }
    // Otherwise it installs only the members that the root depends on.
    if at(&root.toml("pyproject.toml"), "tool.uv.workspace").is_some() {
        line += " --all-packages";
    }
    for set in sets {
        match set {
            Set::Group(name) => line += &format!(" --group {}", shell_word(name)),
            Set::Extra(name) => line += &format!(" --extra {}", shell_word(name)),
            Set::File(_) => {}
        }
    }
    line
}

fn with_poetry(root: &Folder<'_>, sets: &[Set]) -> String {
    let pyproject = root.toml("pyproject.toml");
    let is_poetrys = |name| at(&pyproject, &format!("tool.poetry.group.{name}")).is_some();
    let mut line = "poetry install".to_owned();
    for set in sets {
        match set {
            Set::Group(name) if is_poetrys(name) => {
                line += &format!(" --with {}", shell_word(name))
            }
            Set::Extra(name) => line += &format!(" --extras {}", shell_word(name)),
            Set::Group(_) | Set::File(_) => {}
        }
    }
    line
}

fn with_pipenv(root: &Folder<'_>) -> String {
    let verb = if root.has("Pipfile.lock") {
        "sync"
    } else {
        "install"
    };
    format!("pipenv {verb} --dev")
}

/// In editable form, or the tests would judge the commit that was set up.
fn with_pip(project: &Folder<'_>, sets: &[Set]) -> Vec<String> {
    let mut wanted = Vec::new();
    let mut extras = Vec::new();
    for set in sets {
        match set {
            Set::Group(name) => wanted.push(format!("--group {}", shell_word(name))),
            Set::Extra(name) => extras.push(name),
            Set::File(path) => wanted.push(format!("-r {}", shell_word(path))),
        }
    }
    if project.has("requirements.txt") {
        wanted.push("-r requirements.txt".into());
    }
    if is_a_package(project) {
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
        steps.push(format!(
            "python -m pip install {}",
            wanted.iter().unique().join(" ")
        ));
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::super::super::tests::detected;

    #[test]
    fn a_lock_file_names_the_tool_which_is_installed_if_need_be() {
        let pyproject = "[dependency-groups]\ntests = []\n";
        for (lock, pyproject, tool, expected) in [
            (
                "uv.lock",
                pyproject,
                "uv",
                "uv sync --frozen --group tests &&",
            ),
            (
                "poetry.lock",
                "[tool.poetry.group.test]",
                "poetry",
                "poetry install --with test &&",
            ),
            ("Pipfile.lock", "", "pipenv", "pipenv sync --dev &&"),
        ] {
            let found = detected(&[("pyproject.toml", pyproject), ("Pipfile", ""), (lock, "")]);
            assert!(
                found.starts_with(&format!(".: {{ command -v {tool} ")),
                "{found}"
            );
            assert!(found.contains(expected), "{found}");
        }
    }
}
