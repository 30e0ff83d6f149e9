//! The sets of dependencies that tox, nox or CI installs before it runs the tests.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;

use super::super::folder::{Folder, at, strings_in};
use super::sets::{Declared, Set};

const OTHER_CI: [&str; 3] = [".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml"];

#[derive(Deserialize)]
struct Workflow {
    jobs: BTreeMap<String, serde_json::Value>,
}

/// Those of the one job that names the most, since the sets of two jobs may not go together.
pub fn sets(declared: &Declared<'_>) -> Vec<Set> {
    let project = declared.project;
    let mut jobs = of_nox(project);
    jobs.extend(of_ci(project));
    jobs.retain(|job| job.contains("pytest") || job.contains("unittest"));
    jobs.extend(of_tox(project));
    let named = jobs.iter().map(|job| named_in(job, declared));
    named.max_by_key(Vec::len).unwrap_or_default()
}

/// Its default environment, which is the one that tests.
fn of_tox(project: &Folder<'_>) -> Vec<String> {
    let ini = project.text("tox.ini");
    let (_, rest) = ini.split_once("[testenv]").unwrap_or_default();
    let mut jobs = vec![rest.split("\n[").next().unwrap_or(rest).to_owned()];
    for (file, key) in [
        ("tox.toml", "env_run_base"),
        ("pyproject.toml", "tool.tox.env_run_base"),
    ] {
        if let Some(table) = at(&project.toml(file), key) {
            jobs.push(table.to_string());
        }
    }
    jobs
}

fn of_nox(project: &Folder<'_>) -> Vec<String> {
    project
        .text("noxfile.py")
        .split("\ndef ")
        .map(str::to_owned)
        .collect()
}

fn of_ci(project: &Folder<'_>) -> Vec<String> {
    let top = project.top();
    let mut jobs = Vec::from(OTHER_CI.map(|file| top.text(file)));
    let workflows = top.child(".github/workflows");
    for text in workflows.files().map(|file| workflows.text(file)) {
        // One that never names the project's folder is another project's.
        if text.contains(&project.dir)
            && let Ok(workflow) = serde_saphyr::from_str::<Workflow>(&text)
        {
            jobs.extend(workflow.jobs.values().map(|job| strings_in(job).join("\n")));
        }
    }
    jobs
}

/// Every tool writes a word for the kind of set, and then names. The list ends at a word that the project does not declare.
fn named_in(job: &str, declared: &Declared<'_>) -> Vec<Set> {
    let lines = job
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let text = lines
        .map(|line| {
            line.replace(".[", " extras ")
                .replace("{toxinidir}/", "")
                .replace(" -r", " -r ")
        })
        .join("\n");
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || "\"',=[](){}".contains(c))
        .filter(|word| !word.is_empty())
        .collect();

    let mut sets = Vec::new();
    let mut kind: Option<fn(String) -> Set> = None;
    for &word in &words {
        match word {
            "--all-extras" => sets.extend(declared.extras.iter().cloned().map(Set::Extra)),
            "--all-groups" => sets.extend(declared.groups.iter().cloned().map(Set::Group)),
            "extras" | "--extra" | "--extras" | "-E" => kind = Some(Set::Extra),
            "dependency_groups" | "--group" | "--with" => kind = Some(Set::Group),
            "-r" | "--requirement" => kind = Some(Set::File),
            name => match kind.map(|set| set(name.to_owned())) {
                // Other programs have a `-r` too.
                Some(Set::File(_)) if !name.ends_with(".txt") && !name.contains("requirements") => {
                    kind = None
                }
                Some(set) if declared.has(&set) => sets.push(set),
                _ => kind = None,
            },
        }
    }
    for pair in words.windows(2) {
        let refused = match pair {
            ["--no-extra", name] => Set::Extra((*name).to_owned()),
            ["--no-group" | "--without", name] => Set::Group((*name).to_owned()),
            _ => continue,
        };
        sets.retain(|set| *set != refused);
    }
    sets.into_iter().unique().collect()
}

#[cfg(test)]
mod tests {
    use super::super::super::tests::detected;

    const PYPROJECT: &str = "[project.optional-dependencies]\nyaml = []\nzstd = []\ndocs = []\n[dependency-groups]\ndb = []";
    const WORKFLOW: &str = "on: push\njobs:\n  docs:\n    steps:\n      - run: pip install .[docs,yaml,zstd]\n  \
        test:\n    steps:\n      - run: pip install -e '.[yaml]'\n      - run: pytest\n";

    #[test]
    fn what_the_job_that_tests_installs_is_installed() {
        let nox = "\ndef docs(s):\n  s.install('.[docs]')\ndef unit(s):\n  s.install('-e', '.[zstd]')\n  s.run('pytest')";
        for (file, text, expected) in [
            (
                "tox.ini",
                "[testenv]\nextras =\n  yaml\n  zstd\n[testenv:docs]\nextras = docs",
                "-e '.[yaml,zstd]'",
            ),
            (
                "tox.ini",
                "[testenv]\ndeps =\n  -r{toxinidir}/ci.txt\n  -rgone.txt",
                "-r ci.txt -e .",
            ),
            (
                "tox.toml",
                "[env_run_base]\ndependency_groups = ['db']",
                "--group db -e .",
            ),
            (
                ".travis.yml",
                "- uv run --all-extras --no-extra docs pytest",
                "-e '.[yaml,zstd]'",
            ),
            ("noxfile.py", nox, "-e '.[zstd]'"),
            (".github/workflows/ci.yml", WORKFLOW, "-e '.[yaml]'"),
            (
                ".gitlab-ci.yml",
                "- uv sync --extra=yaml --extra gone\n# --extra docs\n- pytest",
                "-e '.[yaml]'",
            ),
            (
                ".travis.yml",
                "- poetry install --all-groups\n- pytest",
                "--group db -e .",
            ),
            (".travis.yml", "- pip install .[docs]\n- make html", "-e ."),
        ] {
            let found = detected(&[("pyproject.toml", PYPROJECT), ("ci.txt", ""), (file, text)]);
            assert!(
                found.contains(&format!("pip install {expected} &&")),
                "{text}: {found}"
            );
        }
    }
}
