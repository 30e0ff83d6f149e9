//! Where the checks expect odd text, told by a file's path.

use crate::base::RepoPath;

/// Prose, and any other text that is mostly for people.
pub fn is_document(path: &RepoPath) -> bool {
    let name = path.file_name();
    path.is_prose()
        || path.has_extension("mdx org tex srt vtt")
        || (path.has_extension("txt")
            && name != "CMakeLists.txt"
            && !name.starts_with("requirements"))
        || [
            "README",
            "AUTHORS",
            "CONTRIBUTORS",
            "CHANGELOG",
            "NEWS",
            ".mailmap",
        ]
        .contains(&&*name)
}

pub fn is_translation(path: &RepoPath) -> bool {
    // A program in such a folder is still a program.
    let is_data = path.has_extension("json yml yaml toml xml properties ini csv txt");
    path.has_extension("po pot xlf xliff ftl arb resx strings stringsdict xcstrings")
        || path.file_name() == "strings.xml"
        || (is_data && has_folder(path, "locale locales i18n l10n lang translations"))
}

/// Input or expected output of a test, or a patch: it holds odd text on purpose.
pub fn is_fixture(path: &RepoPath) -> bool {
    has_folder(
        path,
        "fixture fixtures __fixtures__ testdata test-data test_data __snapshots__",
    ) || path.has_extension("snap golden expect expected stderr stdout patch diff")
}

/// Tests, their helpers and fixtures, and documents: all are full of made-up examples.
pub fn holds_examples(path: &RepoPath) -> bool {
    let is_test_word = |word: &str| matches!(word, "test" | "tests" | "spec" | "conftest");
    let name = path.file_name();
    path.is_test()
        || is_fixture(path)
        || is_document(path)
        || has_folder(path, "test tests spec testsuite testing e2e")
        || name.split(['.', '_', '-']).any(is_test_word)
        || name.contains("Test.")
        || name.contains("Tests.")
}

fn has_folder(path: &RepoPath, names: &str) -> bool {
    path.folders().any(|folder| {
        names
            .split(' ')
            .any(|name| name.as_bytes().eq_ignore_ascii_case(folder))
    })
}
