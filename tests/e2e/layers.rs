//! Imports point down the list of layers, and git and programs each have one door.

use std::fs;
use std::path::Path;

/// From the top down. Neighbours in one row may use each other.
const LAYERS: [&str; 16] = [
    "cli",
    "output",
    "commands",
    "fix",
    "review",
    "gate setup",
    "agent",
    "trial",
    "sandbox",
    "checks snapshot",
    "store",
    "git",
    "config",
    "backend",
    "rules",
    "base",
];

fn rank(layer: &str) -> Option<usize> {
    LAYERS
        .iter()
        .position(|row| row.split(' ').any(|name| name == layer))
}

/// The path under `src`, the layer and the code of each source file, without comments and unit tests.
fn sources() -> Vec<(String, String, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut todo, mut found) = (vec![src.clone()], Vec::new());
    while let Some(path) = todo.pop() {
        let name = path.strip_prefix(&src).unwrap().display().to_string();
        if path.is_dir() {
            todo.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if let Some((layer, _)) = name.split_once('/').filter(|_| name.ends_with(".rs")) {
            let text = fs::read_to_string(path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<&str> = lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            found.push((name.clone(), layer.to_owned(), code.join("\n")));
        }
    }
    assert!(!found.is_empty());
    found
}

#[test]
fn imports_point_down() {
    let mut upward = Vec::new();
    for (name, layer, code) in sources() {
        let own = rank(&layer).unwrap_or_else(|| panic!("{name} is in no layer"));
        for path in code.split("crate::").skip(1) {
            let is_name = |c: char| c.is_alphanumeric();
            let roots = match path.strip_prefix('{') {
                Some(list) => list.split('}').next().unwrap(),
                None => path.split(|c| !is_name(c)).next().unwrap(),
            };
            for used in roots.split(|c| !is_name(c)) {
                if rank(used).is_some_and(|other| other < own) {
                    upward.push(format!("{name} uses {used}"));
                }
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn only_git_names_gix_and_only_process_and_sandbox_start_programs_or_know_the_system() {
    for (name, layer, code) in sources() {
        assert!(
            layer == "git" || !code.contains("gix::"),
            "{name} names gix"
        );
        if name.starts_with("base/process/") || name.starts_with("sandbox/mechanism/") {
            continue;
        }
        let of_the_system = [
            "std::os::",
            "rustix",
            "libc::",
            "signal_hook",
            "target_os",
            "cfg(unix)",
        ];
        assert!(
            !of_the_system.iter().any(|word| code.contains(word)),
            "{name} knows the system"
        );
        let starts = |rest: &str| rest.split([';', '(']).next().unwrap().contains("Command");
        assert!(
            !code.split("std::process").skip(1).any(starts),
            "{name} starts a program"
        );
    }
}
