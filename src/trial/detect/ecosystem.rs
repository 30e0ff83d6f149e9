//! What the rules of each language answer.

use super::folder::{Folder, is_aside, is_within};
use crate::base::RepoPath;
use crate::rules::test_policy::Variables;

/// How one project is installed and tested.
#[derive(Default)]
pub struct Recipe {
    pub tools: String,
    pub setup: String,
    /// Where the setup runs: the project's folder, or the root of its workspace.
    pub setup_dir: String,
    /// For the setup and the command.
    pub env: Variables,
    /// `None` where every test is left out.
    pub command: Option<String>,
    pub junit: Option<&'static str>,
    pub left_out: Vec<String>,
}

pub trait Ecosystem {
    /// Those of its source files, separated by spaces.
    fn extensions(&self) -> &'static str;

    fn is_project(&self, folder: &Folder<'_>) -> bool;

    fn recipe(&self, project: &Folder<'_>) -> Option<Recipe>;

    /// Whether the command of `outer` also runs the tests of `inner`, a project below it.
    fn runs(&self, outer: &Folder<'_>, inner: &Folder<'_>) -> bool;

    fn holds_tests(&self, _project: &Folder<'_>, source: &str) -> bool {
        RepoPath::new(source).is_test()
    }

    fn projects_below<'a>(&self, outer: &Folder<'a>) -> Vec<Folder<'a>> {
        let mut folders = outer.below();
        folders.retain(|folder| self.is_project(folder));
        folders
    }

    /// Without those of examples and the like. Below `src`, such a name is a package's, as in `com/example`.
    fn sources<'a>(&self, project: &Folder<'a>) -> Vec<&'a str> {
        project
            .files()
            .filter(|file| RepoPath::new(*file).has_extension(self.extensions()))
            .filter(|file| {
                !file
                    .split('/')
                    .take_while(|name| *name != "src")
                    .any(is_aside)
            })
            .collect()
    }

    /// Whether it has a test that lies in no project below it.
    fn has_own_tests(&self, project: &Folder<'_>) -> bool {
        let inner = self.projects_below(project);
        let inner = Vec::from_iter(inner.iter().filter_map(|inner| project.name_of(inner)));
        self.sources(project)
            .into_iter()
            .filter(|source| !inner.iter().any(|folder| is_within(source, folder)))
            .any(|source| self.holds_tests(project, source))
    }
}
