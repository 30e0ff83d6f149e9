//! Working out from a project's own files how its tests are installed and run.

mod node;
mod python;

use std::collections::BTreeSet;

use crate::base::{RepoPath, Result, TreeId, decode_lossy, os};
use crate::git::Repo;
use crate::rules::TestPolicy;

pub struct Detected {
    /// The tools, for a message: `uv and pytest`.
    pub tools: String,
    pub test: TestPolicy,
    /// The steps of the project's own test script that the command lacks.
    pub left_out: Vec<String>,
}

impl Detected {
    fn new(tools: impl Into<String>, setup: &str, command: &str, junit: Option<&str>) -> Self {
        let test = TestPolicy {
            setup: Some(setup.to_owned()).filter(|setup| !setup.is_empty()),
            command: Some(command.to_owned()),
            junit: junit.map(RepoPath::new),
            ..TestPolicy::default()
        };
        Self {
            tools: tools.into(),
            test,
            left_out: Vec::new(),
        }
    }
}

/// Each ecosystem by the extensions of its source files.
type Ecosystem = (&'static str, fn(&Project<'_>) -> Option<Detected>);
const ECOSYSTEMS: [Ecosystem; 6] = [
    ("py", python::detect),
    ("js jsx mjs cjs ts tsx mts vue svelte", node::detect),
    ("rs", cargo),
    ("go", go),
    ("java kt scala groovy", maven),
    ("java kt scala groovy", gradle),
];

struct Project<'a> {
    paths: BTreeSet<RepoPath>,
    read: &'a dyn Fn(&RepoPath) -> Option<Vec<u8>>,
    is_installed: &'a dyn Fn(&str) -> bool,
}

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.paths.contains(&RepoPath::new(path))
    }

    /// Empty where there is no such file.
    fn text(&self, path: &str) -> String {
        (self.read)(&RepoPath::new(path))
            .map(|bytes| decode_lossy(&bytes))
            .unwrap_or_default()
    }

    /// Many projects have a second manifest for their docs or tools, so the language with the most files wins.
    fn detect(&self) -> Option<Detected> {
        let files = |extensions| {
            self.paths
                .iter()
                .filter(|path| path.has_extension(extensions))
                .count()
        };
        let found = ECOSYSTEMS
            .iter()
            .filter_map(|(extensions, detect)| Some((detect(self)?, files(extensions))));
        found
            .min_by_key(|(_, files)| std::cmp::Reverse(*files))
            .map(|(detected, _)| detected)
    }
}

pub fn tests_of(repo: &Repo, tree: TreeId) -> Result<Option<Detected>> {
    let project = Project {
        paths: repo
            .files(tree)?
            .into_iter()
            .map(|(path, _)| path)
            .collect(),
        read: &|path| repo.file(tree, path).ok().flatten(),
        is_installed: &|program| os::find_program(program).is_some(),
    };
    Ok(project.detect())
}

/// Cargo names each target on stderr, and its tests on stdout.
fn cargo(project: &Project<'_>) -> Option<Detected> {
    let command = "cargo test --workspace --no-fail-fast 2>&1";
    project
        .has("Cargo.toml")
        .then(|| Detected::new("cargo", "cargo fetch", command, None))
}

/// Without `-count`, a second run would only repeat the first one's results.
fn go(project: &Project<'_>) -> Option<Detected> {
    project
        .has("go.mod")
        .then(|| Detected::new("Go", "go mod download", "go test -v -count=1 ./...", None))
}

/// Maven and Gradle download what runs the tests only when they run them, so their setup does that once.
fn maven(project: &Project<'_>) -> Option<Detected> {
    let maven = if project.has("mvnw") { "./mvnw" } else { "mvn" };
    // Without these flags, one failure would keep the later modules from running.
    let test = "--batch-mode --fail-at-end test -Dmaven.test.failure.ignore -Dsurefire.skipAfterFailureCount=0";
    let reports = "**/target/surefire-reports/TEST-*.xml";
    let detected = Detected::new(
        "Maven",
        &format!("{maven} {test}"),
        &format!("{maven} --offline {test}"),
        Some(reports),
    );
    project.has("pom.xml").then_some(detected)
}

fn gradle(project: &Project<'_>) -> Option<Detected> {
    let gradle = if project.has("gradlew") {
        "./gradlew --no-daemon"
    } else {
        "gradle --no-daemon"
    };
    let setup = format!("{gradle} testClasses && {{ {gradle} test --continue || true; }}");
    // A result from the build cache would be no second run.
    let command = format!("{gradle} --offline --no-build-cache test --continue");
    let detected = Detected::new(
        "Gradle",
        &setup,
        &command,
        Some("**/build/test-results/**/TEST-*.xml"),
    );
    let files = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    files
        .iter()
        .any(|file| project.has(file))
        .then_some(detected)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `setup | command`, for these files and with these programs installed.
    pub(super) fn detected(files: &[(&str, &str)], installed: &str) -> String {
        let project = Project {
            paths: files.iter().map(|(path, _)| RepoPath::new(*path)).collect(),
            read: &|path| {
                files
                    .iter()
                    .find(|(own, _)| own.as_bytes() == path.as_bytes())
                    .map(|(_, text)| text.as_bytes().into())
            },
            is_installed: &|program| installed.split(' ').any(|own| own == program),
        };
        let (test, left_out) = project
            .detect()
            .map(|found| (found.test, found.left_out))
            .unwrap_or_default();
        format!(
            "{} | {} | {}",
            test.setup.unwrap_or_default(),
            test.command.unwrap_or_default(),
            left_out.join(", ")
        )
    }

    #[test]
    fn the_language_with_the_most_files_wins() {
        let both = [
            ("Cargo.toml", ""),
            ("go.mod", ""),
            ("a.rs", ""),
            ("a.go", ""),
            ("b.go", ""),
        ];
        assert!(detected(&both, "").contains("go test"));
        assert!(detected(&both[..3], "").contains("cargo test"));
        assert_eq!(detected(&[("README.md", "")], ""), " |  | ");
    }
}
