//! Cargo, Go, Maven and Gradle, in each of which one tool installs, builds and tests.

use super::ecosystem::{Ecosystem, Recipe};
use super::folder::{Folder, at, is_within, list_at};
use super::python;

const JVM: &str = "java kt scala groovy";
const GRADLE_SETTINGS: &str = "settings.gradle settings.gradle.kts";

fn recipe(project: &Folder<'_>, tools: &str, setup: &str, command: &str) -> Recipe {
    Recipe {
        tools: tools.to_owned(),
        setup: setup.to_owned(),
        setup_dir: project.dir.clone(),
        command: Some(command.to_owned()),
        ..Recipe::default()
    }
}

pub struct Cargo;

impl Ecosystem for Cargo {
    fn extensions(&self) -> &'static str {
        "rs"
    }

    fn is_project(&self, folder: &Folder<'_>) -> bool {
        folder.has("Cargo.toml") && !python::tests_the_crate(folder)
    }

    /// Cargo names each target on stderr, and its tests on stdout.
    fn recipe(&self, project: &Folder<'_>) -> Option<Recipe> {
        let command = "cargo test --workspace --no-fail-fast 2>&1";
        Some(recipe(project, "cargo", "cargo fetch", command))
    }

    /// Cargo refuses a crate below a workspace that is no member, unless it is excluded or a workspace itself.
    fn runs(&self, outer: &Folder<'_>, inner: &Folder<'_>) -> bool {
        let manifest = outer.toml("Cargo.toml");
        let name = outer.name_of(inner).unwrap_or_default();
        let excluded = list_at(&manifest, "workspace.exclude");
        at(&manifest, "workspace").is_some()
            && !excluded.iter().any(|folder| is_within(name, folder))
            && at(&inner.toml("Cargo.toml"), "workspace").is_none()
    }

    fn holds_tests(&self, project: &Folder<'_>, source: &str) -> bool {
        let text = project.text(source);
        let marks = ["#[test]", "::test]", "#[cfg(test)]", "/// ```", "//! ```"];
        is_within(source, "tests") || marks.iter().any(|mark| text.contains(mark))
    }
}

pub struct Go;

impl Ecosystem for Go {
    fn extensions(&self) -> &'static str {
        "go"
    }

    fn is_project(&self, folder: &Folder<'_>) -> bool {
        folder.has("go.mod")
    }

    /// Without `-count`, a second run would only repeat the first one's results.
    fn recipe(&self, project: &Folder<'_>) -> Option<Recipe> {
        let command = "go test -v -count=1 ./...";
        Some(recipe(project, "Go", "go mod download", command))
    }

    /// `./...` stops at another module, even one that `go.work` names.
    fn runs(&self, _outer: &Folder<'_>, _inner: &Folder<'_>) -> bool {
        false
    }

    fn holds_tests(&self, _project: &Folder<'_>, source: &str) -> bool {
        source.ends_with("_test.go")
    }
}

pub struct Maven;

impl Ecosystem for Maven {
    fn extensions(&self) -> &'static str {
        JVM
    }

    fn is_project(&self, folder: &Folder<'_>) -> bool {
        folder.has("pom.xml")
    }

    /// Maven and Gradle download what runs the tests only when they run them, so their setup does that once.
    fn recipe(&self, project: &Folder<'_>) -> Option<Recipe> {
        let maven = if project.has("mvnw") { "./mvnw" } else { "mvn" };
        // Without these flags, one failure would keep the later modules from running.
        let test = "--batch-mode --fail-at-end test -Dmaven.test.failure.ignore -Dsurefire.skipAfterFailureCount=0";
        let setup = format!("{maven} {test}");
        let command = format!("{maven} --offline {test}");
        Some(Recipe {
            junit: Some("**/target/surefire-reports/TEST-*.xml"),
            ..recipe(project, "Maven", &setup, &command)
        })
    }

    fn runs(&self, outer: &Folder<'_>, _inner: &Folder<'_>) -> bool {
        outer.text("pom.xml").contains("<module>")
    }
}

pub struct Gradle;

impl Ecosystem for Gradle {
    fn extensions(&self) -> &'static str {
        JVM
    }

    fn is_project(&self, folder: &Folder<'_>) -> bool {
        folder.has_any("build.gradle build.gradle.kts") || folder.has_any(GRADLE_SETTINGS)
    }

    fn recipe(&self, project: &Folder<'_>) -> Option<Recipe> {
        let gradle = if project.has("gradlew") {
            "./gradlew --no-daemon"
        } else {
            "gradle --no-daemon"
        };
        let setup = format!("{gradle} testClasses && {{ {gradle} test --continue || true; }}");
        // A result from the build cache would be no second run.
        let command = format!("{gradle} --offline --no-build-cache test --continue");
        Some(Recipe {
            junit: Some("**/build/test-results/**/TEST-*.xml"),
            ..recipe(project, "Gradle", &setup, &command)
        })
    }

    /// Settings of its own make a folder another build.
    fn runs(&self, _outer: &Folder<'_>, inner: &Folder<'_>) -> bool {
        !inner.has_any(GRADLE_SETTINGS)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::folders;

    #[test]
    fn a_nested_go_module_is_a_suite() {
        let files = [
            ("go.mod", ""),
            ("a_test.go", ""),
            ("cli/go.mod", ""),
            ("cli/a_test.go", ""),
        ];
        assert_eq!(folders(&files), ["", "cli"]);
    }

    #[test]
    fn a_crate_is_a_suite_only_outside_the_workspace() {
        let files = [
            ("Cargo.toml", "[workspace]\nexclude = ['apart']"),
            ("apart/Cargo.toml", ""),
            ("apart/src/lib.rs", "#[test]"),
            ("member/Cargo.toml", ""),
            ("member/src/lib.rs", "#[test]"),
            ("own/Cargo.toml", "[workspace]"),
            ("own/tests/a.rs", ""),
        ];
        assert_eq!(folders(&files), ["", "apart", "own"]);
    }

    #[test]
    fn the_modules_of_maven_and_gradle_are_run_from_above() {
        let files = [
            ("a/pom.xml", "<module>core</module>"),
            ("a/core/pom.xml", ""),
            ("a/core/src/test/java/ATest.java", ""),
            ("b/settings.gradle", ""),
            ("b/core/build.gradle", ""),
            ("b/core/src/test/java/ATest.java", ""),
        ];
        assert_eq!(folders(&files), ["a", "b"]);
    }
}
