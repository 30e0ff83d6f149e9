//! Compiled modules, which an editable install builds only once.

use super::super::folder::{Folder, at, list_at};

/// What a manifest says when it compiles something.
const MARKS: &str = "ext_modules ext-modules cythonize rust_extensions cffi_modules setuptools-rust \
    maturin mesonpy scikit_build_core";
/// What a backend asks for only once it runs, by a word in its name.
const ASKED_LATER: [(&str, &str); 4] = [
    ("setuptools", "wheel"),
    ("mesonpy", "ninja"),
    ("scikit_build_core", "ninja"),
    ("scikit_build_core", "cmake"),
];

pub fn is_in(project: &Folder<'_>) -> bool {
    let pyproject = project.toml("pyproject.toml");
    let mut text = project.text("setup.py");
    // Elsewhere in the file, such a word may name a mere dependency.
    for key in ["build-system", "tool.setuptools"] {
        if let Some(table) = at(&pyproject, key) {
            text += &table.to_string();
        }
    }
    MARKS.split(' ').any(|mark| text.contains(mark))
}

/// What the setup must install, since the tests have no network from which to fill a build environment.
pub fn builders(project: &Folder<'_>) -> Vec<String> {
    let pyproject = project.toml("pyproject.toml");
    let backend = at(&pyproject, "build-system.build-backend").and_then(toml::Value::as_str);
    let backend = backend.unwrap_or("setuptools");
    let mut names = list_at(&pyproject, "build-system.requires");
    if backend.contains("setuptools") {
        // The first that can make an editable install. An environment may come with an older one.
        names.push("setuptools>=64");
    }
    for (word, name) in ASKED_LATER {
        if backend.contains(word) {
            names.push(name);
        }
    }
    // An environment of uv's has none.
    names.push("pip");
    names.into_iter().map(str::to_owned).collect()
}

pub fn rebuild(project: &Folder<'_>) -> String {
    let install = "python -m pip install --quiet --no-index --no-deps --no-build-isolation -e .";
    // Cython goes by the age of the C that it wrote during the setup.
    if project.files().any(|file| file.ends_with(".pyx")) {
        format!("CYTHON_FORCE_REGEN=1 {install}")
    } else {
        install.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::tests::detected;

    const REBUILT: &str = "--no-build-isolation -e . && python -m pytest";

    #[test]
    fn an_extension_is_built_again_with_what_the_setup_installed() {
        let found = detected(&[
            ("setup.py", "setup(ext_modules=cythonize('a.pyx'))"),
            ("pyproject.toml", "[build-system]\nrequires = ['Cython>=3']"),
            ("a.pyx", ""),
        ]);
        assert!(
            found.contains("pip install 'Cython>=3' 'setuptools>=64' wheel pip &&"),
            "{found}"
        );
        assert!(
            found.contains("| CYTHON_FORCE_REGEN=1 python -m pip"),
            "{found}"
        );
        assert!(found.contains(REBUILT), "{found}");
    }

    #[test]
    fn a_crate_that_is_an_extension_is_tested_from_python() {
        let found = detected(&[
            (
                "pyproject.toml",
                "[build-system]\nbuild-backend = 'maturin'",
            ),
            ("Cargo.toml", ""),
            ("src/lib.rs", "#[test]"),
            ("src/sum.rs", ""),
            ("test_a.py", ""),
        ]);
        assert!(found.contains(REBUILT), "{found}");
    }

    #[test]
    fn plain_python_is_not_built() {
        let found = detected(&[("pyproject.toml", "[project]\ndependencies = ['maturin']")]);
        assert!(found.contains("| python -m pytest"), "{found}");
    }
}
