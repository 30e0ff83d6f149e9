//! The shell script that runs a step in its folder, with its variables and programs.
//!
//! A project's variables are set here, inside the sandbox. The program that makes the sandbox must not get them, since
//! one such as `LD_PRELOAD` would run the project's code outside it.

use itertools::Itertools;

use crate::base::shell_word;
use crate::rules::test_policy::Step;

/// Where a project's own programs are installed.
const OWN_PROGRAMS: [&str; 3] = [".venv/bin", "venv/bin", "node_modules/.bin"];

/// What a script starts with. From then on `$1` is the top of the copy.
pub const PREAMBLE: &str = "set -- \"$PWD\"\n";

/// Becomes the step, run by `sh` with these flags.
pub fn exec(step: &Step, flags: &str) -> String {
    let mut script = format!("export PATH={}:\"$PATH\"\n", programs(step).join(":"));
    for scope in &step.scopes {
        for (name, value) in &scope.env {
            script += &format!("export {name}={}\n", expanded(value, &scope.dir));
        }
    }
    let dir = folder(&step.dir);
    let line = shell_word(&step.line);
    script + &format!("cd {dir} || exit 127\nexec /bin/sh {flags} {line}\n")
}

pub fn folder(dir: &str) -> String {
    match dir {
        "" => "\"$1\"".to_owned(),
        dir => format!("\"$1\"/{}", shell_word(dir)),
    }
}

/// Those of its own folder come first, then those of the folders above, then those of other suites.
fn programs(step: &Step) -> Vec<String> {
    let scopes = step.scopes.iter().map(|scope| scope.dir.as_str());
    let dirs = [step.dir.as_str()]
        .into_iter()
        .chain(scopes)
        .flat_map(|dir| {
            let above = dir.rmatch_indices('/').map(|(end, _)| &dir[..end]);
            [dir].into_iter().chain(above).chain([""])
        });
    let dirs = Vec::from_iter(dirs.unique());
    let mut programs = Vec::new();
    // A command at the top may go on to any suite's folder, and then means that suite's programs.
    if step.dir.is_empty() && dirs.len() > 1 {
        programs.extend(OWN_PROGRAMS.map(str::to_owned));
    }
    for dir in dirs {
        programs.extend(OWN_PROGRAMS.map(|own| format!("{}/{own}", folder(dir))));
    }
    programs
}

/// As one shell word. Only the names that the sandbox chooses are expanded, so a password may hold a `$`.
fn expanded(value: &str, dir: &str) -> String {
    let mut pieces = value.split('$');
    let mut word = shell_word(pieces.next().unwrap_or_default()).into_owned();
    for piece in pieces {
        let braced = piece
            .strip_prefix('{')
            .and_then(|rest| rest.split_once('}'));
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = braced.unwrap_or(piece.split_at(end.unwrap_or(piece.len())));
        word += &match name {
            "TMPDIR" | "HOME" | "PATH" => format!("\"${name}\"{}", shell_word(rest)),
            "PWD" => format!("{}{}", folder(dir), shell_word(rest)),
            _ => shell_word(&format!("${piece}")).into_owned(),
        };
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Command;

    #[test]
    fn only_the_sandboxs_own_names_are_expanded() {
        for (value, wanted) in [
            ("", ""),
            ("host=$TMPDIR/db ${TMPDIR}x", "host=/t/db /tx"),
            ("$PWD/src", "/top/a b/src"),
            ("pa$$word$ $TMPDIRS ${", "pa$$word$ $TMPDIRS ${"),
            ("it's `id` $(id) \"\n*", "it's `id` $(id) \"\n*"),
        ] {
            let script = format!("set -- /top; printf %s {}", expanded(value, "a b"));
            let shell = Command::new("/bin/sh", "/".as_ref()).env("TMPDIR", "/t");
            assert_eq!(shell.args(["-c", &script]).run().unwrap().text(), wanted);
        }
    }
}
