//! Which folders hold a project whose tests are to be run.

use std::cmp::Reverse;

use super::compiled::{Cargo, Go, Gradle, Maven};
use super::ecosystem::{Ecosystem, Recipe};
use super::folder::Folder;
use super::node::Node;
use super::python::Python;

const ECOSYSTEMS: [&dyn Ecosystem; 6] = [&Python, &Node, &Cargo, &Go, &Maven, &Gradle];

pub struct Project<'a> {
    pub folder: Folder<'a>,
    pub recipe: Recipe,
    ecosystem: &'static dyn Ecosystem,
}

/// Each comes before those below it.
pub fn projects<'a>(top: &Folder<'a>) -> Vec<Project<'a>> {
    let mut found: Vec<Project<'a>> = Vec::new();
    for folder in [top.clone()].into_iter().chain(top.below()) {
        let mut tested = candidates(&folder)
            .into_iter()
            .filter(|project| !found.iter().any(|outer| outer.runs(project)))
            .filter(Project::has_tests);
        if let Some(mut first) = tested.next() {
            let others = tested.map(|other| other.recipe.tools);
            first.recipe.left_out.extend(others);
            found.push(first);
        }
    }
    if found.is_empty() {
        // Its tests may have names that we do not know.
        found.extend(candidates(top).into_iter().next());
    }
    found
}

/// Many projects have a second manifest for their docs or tools, so the language with the most files comes first.
fn candidates<'a>(folder: &Folder<'a>) -> Vec<Project<'a>> {
    let mut projects = Vec::new();
    for ecosystem in ECOSYSTEMS {
        if ecosystem.is_project(folder)
            && let Some(recipe) = ecosystem.recipe(folder)
        {
            projects.push(Project {
                folder: folder.clone(),
                recipe,
                ecosystem,
            });
        }
    }
    projects.sort_by_cached_key(|project| {
        let files = project.ecosystem.sources(folder).len();
        (project.recipe.command.is_none(), Reverse(files))
    });
    projects
}

impl Project<'_> {
    fn runs(&self, inner: &Self) -> bool {
        self.ecosystem.extensions() == inner.ecosystem.extensions()
            && self.folder.name_of(&inner.folder).is_some()
            && self.ecosystem.runs(&self.folder, &inner.folder)
    }

    fn has_tests(&self) -> bool {
        let ecosystem = self.ecosystem;
        let runs_those_of = |inner: &Folder<'_>| {
            ecosystem.runs(&self.folder, inner) && ecosystem.has_own_tests(inner)
        };
        ecosystem.has_own_tests(&self.folder)
            || ecosystem
                .projects_below(&self.folder)
                .iter()
                .any(runs_those_of)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{detected, folders};

    const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;

    #[test]
    fn the_language_with_the_most_files_wins() {
        let both = [
            ("Cargo.toml", ""),
            ("go.mod", ""),
            ("a.rs", ""),
            ("a.go", ""),
            ("b.go", ""),
        ];
        assert!(detected(&both).contains("go test"));
        assert!(detected(&both[..3]).contains("cargo test"));
        assert_eq!(detected(&[("README.md", "")]), "");
    }

    #[test]
    fn a_language_with_tests_wins_and_a_second_one_is_named() {
        let files = [
            ("package.json", JEST),
            ("a.test.js", ""),
            ("go.mod", ""),
            ("a.go", ""),
            ("b.go", ""),
            ("a_test.go", ""),
        ];
        assert!(detected(&files[..5]).contains("| jest"));
        assert!(detected(&files).ends_with("./...\nleft out: npm and jest"));
    }

    #[test]
    fn a_top_without_tests_hides_no_project() {
        let files = [
            (
                "package.json",
                r#"{"scripts": {"test": "cd web && npm test"}}"#,
            ),
            ("pyproject.toml", "[tool.ruff]"),
            ("conftest.py", ""),
            ("api/pyproject.toml", "[project]"),
            ("api/tests/test_a.py", ""),
            ("web/package.json", JEST),
            ("web/a.test.js", ""),
        ];
        assert_eq!(folders(&files), ["api", "web"]);
    }

    #[test]
    fn a_project_with_tests_is_not_lost_beside_another() {
        let web = [("web/package.json", JEST), ("web/a.test.js", "")];
        for top in [
            [
                ("pom.xml", ""),
                ("src/test/java/com/example/demo/AppTest.java", ""),
            ],
            [
                ("pytest.ini", "[pytest]\npython_files = tests.py"),
                ("shop/tests.py", ""),
            ],
            [
                (
                    "package.json",
                    r#"{"scripts": {"test": "npm run build --workspaces && mocha"}}"#,
                ),
                ("test/a.js", ""),
            ],
        ] {
            assert_eq!(folders(&[top, web].concat()), ["", "web"], "{top:?}");
        }
    }

    #[test]
    fn a_folder_must_be_near_the_top_be_no_example_and_have_tests() {
        for (dir, file, is_a_suite) in [
            ("a/b/c", "a_test.go", true),
            ("a/b/c/d", "a_test.go", false),
            ("a", "a.go", false),
            ("examples/a", "a_test.go", false),
            ("a/vendor", "a_test.go", false),
            ("tests/a", "a_test.go", false),
            (".github/a", "a_test.go", false),
        ] {
            let manifest = format!("{dir}/go.mod");
            let source = format!("{dir}/{file}");
            let found = folders(&[(&manifest, ""), (&source, "")]);
            assert_eq!(found == [dir], is_a_suite, "{source}");
        }
    }
}
