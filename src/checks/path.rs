//! What a path says about its file.

pub fn extension(path: &str) -> String {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase()
}

/// Text for people, not for a compiler.
pub fn is_prose(path: &str) -> bool {
    let name = file_name(path);
    has_extension(path, &["md", "markdown", "mdx", "rst", "adoc", "asciidoc", "org", "tex", "srt", "vtt"])
        || (has_extension(path, &["txt"]) && name != "CMakeLists.txt" && !name.starts_with("requirements"))
        || ["README", "AUTHORS", "CONTRIBUTORS", "CHANGELOG", "NEWS", ".mailmap"].contains(&name)
}

pub fn is_translation(path: &str) -> bool {
    const FOLDERS: &[&str] = &["locale", "locales", "i18n", "l10n", "lang", "translations"];
    // A program in such a folder is still a program.
    let is_data = has_extension(path, &["json", "yml", "yaml", "toml", "xml", "properties", "ini", "csv", "txt"]);
    has_extension(path, &["po", "pot", "xlf", "xliff", "ftl", "arb", "resx", "strings", "stringsdict", "xcstrings"])
        || file_name(path) == "strings.xml"
        || (is_data && has_folder(path, FOLDERS))
}

pub fn is_test(path: &str) -> bool {
    let name = file_name(path);
    has_folder(path, &["t", "test", "tests", "testsuite", "testing", "__tests__", "spec", "e2e"])
        || name.split(['.', '_', '-']).any(|word| matches!(word, "test" | "tests" | "spec" | "conftest"))
        || name.contains("Test.")
        || name.contains("Tests.")
}

/// Input or expected output of a test, or a patch: it holds odd text on purpose.
pub fn is_fixture(path: &str) -> bool {
    has_folder(path, &["fixture", "fixtures", "__fixtures__", "testdata", "test-data", "test_data", "__snapshots__"])
        || has_extension(path, &["snap", "golden", "expect", "expected", "stderr", "stdout", "patch", "diff"])
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    extensions.contains(&extension(path).as_str())
}

fn has_folder(path: &str, names: &[&str]) -> bool {
    path.rsplit('/').skip(1).any(|folder| names.iter().any(|name| name.eq_ignore_ascii_case(folder)))
}
