//! What must be built again for each run, or the tests would judge the commit that was set up.

use itertools::Itertools;

use super::super::ecosystem::Ecosystem;
use super::manager::Manager;
use super::package::Package;
use super::{Node, step};

/// The scripts that an install runs, in its order.
const ON_INSTALL: [&str; 3] = ["install", "postinstall", "prepare"];

/// Command lines for the folder of `package`, which is `root` or a member of it.
pub fn before_the_tests(
    package: &Package<'_>,
    root: &Package<'_>,
    manager: &Manager,
) -> Vec<String> {
    let members = root.members();
    let is_the_root = package.folder.dir == root.folder.dir;
    let build = manager.run("build");
    let mut lines = Vec::new();
    let mut add =
        |of: &Package<'_>, line: &str| lines.push(package.folder.run_in(&of.folder, line));

    for line in on_install(root, manager) {
        add(root, &line);
    }
    // Tests at the root may load any member, and the root's own script knows how to build them all.
    if is_the_root && !members.is_empty() && root.script("build").is_some() {
        add(root, &build);
        return lines.into_iter().unique().collect();
    }
    let mut needed = Vec::new();
    for member in &members {
        if is_the_root || member.folder.dir == package.folder.dir {
            gather(member, &members, &mut Vec::new(), &mut needed);
        }
    }
    for member in needed {
        for line in on_install(member, manager) {
            add(member, &line);
        }
        let is_loaded = member.folder.dir != package.folder.dir || loads_its_own_build(member);
        if is_loaded && !member.built_entries().is_empty() {
            let mut builders = [member, root].into_iter();
            if let Some(builder) = builders.find(|builder| builder.script("build").is_some()) {
                add(builder, &build);
            }
        }
    }
    lines.into_iter().unique().collect()
}

/// Adds `member` to `order`, after the members that it depends on. `path` leads to it, and ends a cycle.
fn gather<'m, 'a>(
    member: &'m Package<'a>,
    members: &'m [Package<'a>],
    path: &mut Vec<&'m Package<'a>>,
    order: &mut Vec<&'m Package<'a>>,
) {
    if path
        .iter()
        .chain(order.iter())
        .any(|seen| seen.folder.dir == member.folder.dir)
    {
        return;
    }
    path.push(member);
    for other in members {
        if other.name().is_some_and(|name| member.depends_on(name)) {
            gather(other, members, path, order);
        }
    }
    path.pop();
    order.push(member);
}

/// Whether a test imports the package by its name, or from the folder that its build fills.
fn loads_its_own_build(package: &Package<'_>) -> bool {
    let entries = package.built_entries().into_iter();
    let folders = entries.filter_map(|entry| Some(format!("./{}", entry.split_once('/')?.0)));
    let names = package
        .name()
        .into_iter()
        .flat_map(|name| [format!("'{name}'"), format!("\"{name}\"")]);
    let marks = Vec::from_iter(folders.chain(names));
    Node.sources(&package.folder)
        .into_iter()
        .filter(|source| Node.holds_tests(&package.folder, source))
        .map(|test| package.folder.text(test))
        .any(|text| marks.iter().any(|mark| text.contains(mark)))
}

fn on_install(package: &Package<'_>, manager: &Manager) -> Vec<String> {
    let scripts = ON_INSTALL.iter();
    scripts
        .filter_map(|name| builds_in(package, name, manager))
        .collect()
}

fn builds_in(package: &Package<'_>, script: &str, manager: &Manager) -> Option<String> {
    let all = package.steps(script);
    let kept = Vec::from_iter(all.iter().filter(|step| !step::only_equips(step)));
    if kept.iter().all(|step| step.starts_with("cd ")) {
        None
    } else if kept.len() == all.len() {
        // Only so does it get the manager's variables, and its node-gyp.
        Some(manager.run(script))
    } else {
        // Neither its `cd` nor its `||` may reach the tests.
        Some(format!(
            "({})",
            kept.iter().map(|step| manager.step(step)).join(" && ")
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::tests::detected;

    #[test]
    fn what_an_install_builds_is_built_for_each_run() {
        for (scripts, expected) in [
            (
                r#""postinstall": "mkdir -p dist && cp a.js dist/""#,
                "npm run postinstall && ",
            ),
            (
                r#""install": "node-gyp rebuild", "prepare": "tsc""#,
                "npm run install && npm run prepare && ",
            ),
            (
                r#""prepare": "husky && tsup src/hooks""#,
                "(tsup src/hooks) && ",
            ),
            (
                r#""postinstall": "cd web && npm ci && npm run gen", "gen": "x""#,
                "(cd web && npm run gen) && ",
            ),
            (r#""prepare": "cd a && yarn && cd ../b && yarn""#, ""),
            (
                r#""postinstall": "patch-package && playwright install""#,
                "",
            ),
        ] {
            let package = format!(r#"{{"scripts": {{"test": "jest", {scripts}}}}}"#);
            let found = detected(&[("package.json", &package)]);
            assert!(found.contains(&format!("| {expected}jest ")), "{found}");
        }
    }

    fn member(name: &str, main: &str, needs: &str) -> String {
        format!(
            r#"{{"name": "{name}", "main": "{main}", "dependencies": {{"{needs}": "*"}},
            "scripts": {{"build": "tsc", "test": "jest"}}}}"#
        )
    }

    #[test]
    fn a_member_builds_the_siblings_that_it_loads_built_in_their_order() {
        let found = detected(&[
            (
                "package.json",
                r#"{"workspaces": ["app", "libs/*"], "scripts": {"prepare": "gen"}}"#,
            ),
            ("app/package.json", &member("app", "dist/a.js", "a")),
            ("app/a.test.js", ""),
            ("libs/a/package.json", &member("a", "dist/a.js", "source")),
            (
                "libs/source/package.json",
                &member("source", "./src/a.js", "z"),
            ),
            ("libs/source/src/a.js", ""),
            (
                "libs/unused/package.json",
                &member("unused", "dist/a.js", "a"),
            ),
            ("libs/z/package.json", &member("z", "dist/a.js", "a")),
        ]);
        let expected = "app:  | (cd .. && npm run prepare) && (cd ../libs/z && npm run build) && \
            (cd ../libs/a && npm run build) && jest ";
        assert!(found.contains(expected), "{found}");
    }

    #[test]
    fn a_member_builds_itself_if_its_tests_load_the_build() {
        for (test, is_built) in [
            ("require('../dist/a')", true),
            ("require('lib')", true),
            ("require('../src/a')", false),
        ] {
            let found = detected(&[
                ("package.json", r#"{"workspaces": ["lib"]}"#),
                ("lib/package.json", &member("lib", "dist/a.js", "x")),
                ("lib/test/a.js", test),
            ]);
            assert_eq!(
                found.contains("| npm run build && jest "),
                is_built,
                "{found}"
            );
        }
    }

    #[test]
    fn the_root_builds_a_sibling_that_has_no_script_for_it() {
        let found = detected(&[
            (
                "package.json",
                r#"{"workspaces": ["*"], "scripts": {"build": "tsc -b"}}"#,
            ),
            ("app/package.json", &member("app", "a.js", "lib")),
            ("app/a.test.js", ""),
            (
                "lib/package.json",
                r#"{"name": "lib", "exports": {".": "./dist/a.js"}}"#,
            ),
        ]);
        assert!(
            found.contains("| (cd .. && npm run build) && jest "),
            "{found}"
        );
    }
}
