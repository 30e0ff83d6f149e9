//! The folders that the user's programs need. What lies beside a program may also be a project, or a service's data.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::base::{holds_secrets, os};
use crate::store::files;

/// Where `xcode-select` keeps its choice, by the version of macOS.
const CHOSEN_XCODE: [&str; 2] = ["/var/select/developer_dir", "/var/db/xcode_select_link"];
/// One of these at the top of a folder makes it a project.
const PROJECT_MARKS: &str = ".git .hg .jj Gemfile package.json pyproject.toml setup.py Cargo.toml go.mod \
    composer.json pom.xml build.gradle build.gradle.kts mix.exs";
/// How the names start of what toolchains need in an installation's `etc`. The rest configures services.
const TOOL_SETTINGS: &str =
    "openssl ssl gnutls pki ca-certificates fonts php ImageMagick clang conda R";

/// The folders and files to lend.
pub fn of_the_users_programs() -> Vec<PathBuf> {
    let mut lent = Vec::from_iter(
        ["JAVA_HOME", "GOROOT", "PYENV_ROOT"]
            .into_iter()
            .filter_map(variable_path),
    );
    let developer_dirs = variable_path("DEVELOPER_DIR")
        .into_iter()
        .chain(CHOSEN_XCODE.map(PathBuf::from));
    lent.extend(developer_dirs.filter_map(|dir| xcode(&dir)));
    let path = env::var_os("PATH").unwrap_or_default();
    // The system's own lead nowhere new.
    for dir in env::split_paths(&path).filter(|dir| dir.is_absolute() && !is_system(dir)) {
        lent.extend(installation(&dir));
        for program in files::paths_in(&dir) {
            // A program is often a link into its installation.
            if fs::read_link(&program).is_ok_and(|target| !target.parent().is_some_and(is_system))
                && let Ok(real) = program.canonicalize()
                && real.is_file()
            {
                lent.extend(real.parent().and_then(installation));
                lent.push(program);
            }
        }
        if is_project(&dir) {
            lent.extend(files::paths_in(&dir).filter(|file| is_program(file)));
        } else {
            lent.push(dir);
        }
    }
    lent.sort();
    lent.dedup();
    lent
}

/// What a folder of programs holds besides them: secrets, and the data and settings of services, as Homebrew's does.
pub fn private_parts(folder: &Path) -> Vec<PathBuf> {
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
    let is_for_a_tool = |path: &PathBuf| {
        TOOL_SETTINGS
            .split(' ')
            .any(|start| name(path).starts_with(start))
    };
    // Other names that suggest secrets are a toolchain's own, such as Go's `go.env` or a bundle of certificates.
    let is_private = |path: &PathBuf| match name(path).as_str() {
        "var" | "pip.conf" => true,
        name => name.starts_with('.') && holds_secrets(name),
    };
    let mut private = Vec::from_iter(files::paths_in(folder).filter(is_private));
    private.extend(files::paths_in(&folder.join("etc")).filter(|path| !is_for_a_tool(path)));
    // What a link leads to is judged where it lies.
    private.retain(|path| !path.is_symlink());
    private
}

pub fn variable_path(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}

/// On a Mac, `/usr/bin/git`, `python3` and `cc` hand over to the chosen Xcode, which loads from all over its bundle.
fn xcode(developer_dir: &Path) -> Option<PathBuf> {
    let real = developer_dir.canonicalize().ok()?;
    real.ancestors()
        .find(|above| above.extension().is_some_and(|end| end == "app"))
        .map(Path::to_owned)
}

fn is_system(programs: &Path) -> bool {
    ["/usr/bin", "/usr/sbin", "/bin", "/sbin"]
        .map(Path::new)
        .contains(&programs)
}

fn is_program(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|file| os::is_executable(&file))
}

/// Homebrew installs itself as a clone.
fn is_project(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).exists();
    PROJECT_MARKS.split_whitespace().any(has) && !has("Cellar")
}

/// An installation, such as a virtual environment, keeps its libraries beside its folder of programs. A program from
/// npm may load any package beside its own.
fn installation(programs: &Path) -> Option<PathBuf> {
    let packages = programs
        .ancestors()
        .filter(|above| above.ends_with("node_modules"))
        .last();
    let prefix = programs
        .parent()
        .filter(|above| above.join("lib").is_dir() && !is_project(above));
    packages.or(prefix).map(Path::to_owned)
}
