//! A small project of each ecosystem goes from `test --save` to a proven fix, with no `[test]` written by hand.
//!
//! Their dependencies come from `.ci/tools` and Debian's packages, so that no registry is asked.

mod compiled;
mod node;
mod python;

use std::process::Command;

use serde_json::json;

use crate::support::{World, tools};

const DEBIANS_JARS: &str = "/usr/share/maven-repo";

fn printed(line: &str) -> String {
    String::from_utf8(
        Command::new("sh")
            .args(["-c", line])
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap()
    .trim()
    .to_owned()
}

/// With the tools on PATH, and their installers kept offline.
fn world(files: &[(&str, &str)]) -> World {
    let tools = tools().display().to_string();
    let mut w = World::without_hook(&[], files);
    let rust = printed("rustc --print sysroot");
    let node = printed("node -p 'path.dirname(process.execPath)'");
    let bun = printed(&format!("echo '{tools}'/bun/node_modules/@oven/*/bin"));
    let path = &mut w.env.iter_mut().find(|(name, _)| name == "PATH").unwrap().1;
    *path = format!(
        "{rust}/bin:{path}:{tools}/python-tools/bin:{tools}/jest/node_modules/.bin:{tools}/node-tools/node_modules/.bin:{bun}:{node}"
    );
    let wheels = format!("{tools}/wheels");
    // npm writes in its cache even to read from it.
    let npm_cache = w.root.join("npm-cache").display().to_string();
    w.sh(&format!("cp -R '{tools}/npm-cache' '{npm_cache}'"))
        .ok();
    let offline = [
        ("PIP_NO_INDEX", "1"),
        ("PIP_FIND_LINKS", &wheels),
        ("UV_OFFLINE", "1"),
        ("UV_FIND_LINKS", &wheels),
        ("npm_config_offline", "true"),
        ("npm_config_cache", &npm_cache),
    ];
    w.env
        .extend(offline.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mirror = format!(
        "<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file://{DEBIANS_JARS}</url></mirror></mirrors></settings>"
    );
    w.write("../home/.m2/settings.xml", mirror);
    w.clone_config(&format!(
        "[sandbox]\nread = ['{tools}', '~/.m2/settings.xml']\nwrite = ['{npm_cache}']\nenv = {:?}\n",
        offline.map(|(name, _)| name)
    ));
    w
}

fn project(tools_named: &str, files: &[(&str, &str)], lock: &str) -> World {
    saved(world(files), tools_named, lock)
}

/// On a branch, with its tests saved. `lock` makes the project's lock file. Two tests pass.
fn saved(w: World, tools_named: &str, lock: &str) -> World {
    w.sh(&format!(
        "{lock} && git commit -qam Lock --allow-empty && git clean -fdxq && git push -q && git switch -qc work"
    ))
    .ok();
    w.rt("init").ok();

    let tested = w
        .sh("git redteam test --save --json || ! cat .git/redteam/logs/test-*")
        .ok()
        .json();
    assert_eq!(
        [&tested["detected"], &tested["passed"], &tested["failed"]],
        [&json!(tools_named), &json!(2), &json!(0)]
    );
    w
}

/// The first of `files` adds. The first of the two tests needs the sum, and the second must run though that one fails.
fn is_proven(tools_named: &str, files: &[(&str, &str)], lock: &str) {
    let w = project(tools_named, files, lock);
    let (source, sound) = files[0];
    let comment = if source.ends_with(".py") { "#" } else { "//" };
    w.commit(&[(
        source,
        &format!("{}{comment} FLAW[sum]\n", sound.replace("a + b", "a - b")),
    )]);
    w.rt("test").exits(1).says("1 passed, 1 failed");
    w.plan(json!({"edit": format!("sed -i 's/a - b/a + b/' {source}")}));
    w.rt("loop").ok().says("The change breaks 1 test");
    assert!(
        w.git("log -1")
            .contains("Redteam-Proof: 2 tests passed, with no regression\n"),
        "{}",
        w.git("log -1")
    );
}

/// The setup saw the sound sum, so a test fails only if the command builds the source again.
fn sees_a_change(w: &World, (source, sound): (&str, &str)) {
    w.commit(&[(source, &sound.replace("a + b", "a - b"))]);
    w.rt("test").exits(1).says("1 passed, 1 failed");
}
