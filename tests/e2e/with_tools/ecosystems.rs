//! A small project of each ecosystem goes from `test --save` to a proven fix, with no `[test]` written by hand.
//!
//! Their dependencies come from `.ci/tools` and Debian's packages, so that no registry is asked.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{World, tools};

const CALC_PY: &str = "def add(a, b):\n    return a + b\n";
const TEST_PY: &str = "from calc import add\ndef test_add(): assert add(2, 3) == 5\ndef test_zero(): assert add(0, 0) == 0\n";
const CALC_JS: &str = "exports.add = (a, b) => a + b;\n";
const CALC_JAVA: &str = "public class Calc { static int add(int a, int b) { return a + b; } }\n";
const TEST_JAVA: &str = "import static org.junit.Assert.assertEquals;\npublic class CalcTest {\n\
    @org.junit.Test public void adds() { assertEquals(5, Calc.add(2, 3)); }\n\
    @org.junit.Test public void zero() { assertEquals(0, Calc.add(0, 0)); }\n}\n";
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

/// On a branch, with its tests saved. `lock` makes the project's lock file. Two tests pass.
fn project(tools_named: &str, files: &[(&str, &str)], lock: &str) -> World {
    let tools = tools().display().to_string();
    let mut w = World::without_hook(&[], files);
    let rust = printed("rustc --print sysroot");
    let node = printed("node -p 'path.dirname(process.execPath)'");
    let path = &mut w.env.iter_mut().find(|(name, _)| name == "PATH").unwrap().1;
    *path = format!(
        "{rust}/bin:{path}:{tools}/python-tools/bin:{tools}/jest/node_modules/.bin:{tools}/node-tools/node_modules/.bin:{node}"
    );
    let wheels = format!("{tools}/wheels");
    let offline = [
        ("PIP_NO_INDEX", "1"),
        ("PIP_FIND_LINKS", &wheels),
        ("UV_OFFLINE", "1"),
        ("UV_FIND_LINKS", &wheels),
        ("npm_config_offline", "true"),
    ];
    w.env
        .extend(offline.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mirror = format!(
        "<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file://{DEBIANS_JARS}</url></mirror></mirrors></settings>"
    );
    w.write("../home/.m2/settings.xml", mirror);
    w.clone_config(&format!(
        "[sandbox]\nread = ['{tools}', '~/.m2/settings.xml']\nenv = {:?}\n",
        offline.map(|(name, _)| name)
    ));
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
    w.rt("loop")
        .ok()
        .says("1 test failed in the sandbox before any fix");
    assert!(
        w.git("log -1")
            .contains("Redteam-Proof: 2 tests passed, with no regression\n"),
        "{}",
        w.git("log -1")
    );
}

#[test]
#[ignore = "needs .ci/tools"]
fn pip() {
    let pyproject = "[project]\nname = 'calc'\nversion = '1'\noptional-dependencies.test = ['pytest']\n\
        [build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n\
        [tool.pytest.ini_options]\naddopts = '-x'\n";
    let files = [
        ("src/calc.py", CALC_PY),
        ("tests/test_calc.py", TEST_PY),
        ("pyproject.toml", pyproject),
    ];
    is_proven("pip and pytest", &files, "true");
}

#[test]
#[ignore = "needs .ci/tools"]
fn uv() {
    let pyproject = "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.11'\n\
        [build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n[dependency-groups]\ntests = []\n";
    let files = [
        ("src/calc.py", CALC_PY),
        ("tests/test_calc.py", TEST_PY),
        ("pyproject.toml", pyproject),
    ];
    is_proven("uv and pytest", &files, "uv lock -q && git add uv.lock");
}

#[test]
#[ignore = "needs .ci/tools"]
fn poetry() {
    let pyproject = "[tool.poetry]\nname = 'calc'\nversion = '1'\n[tool.poetry.dependencies]\npython = '^3.11'\n";
    let files = [
        ("src/calc/__init__.py", CALC_PY),
        ("tests/test_calc.py", TEST_PY),
        ("pyproject.toml", pyproject),
    ];
    is_proven("Poetry and pytest", &files, "true");
}

fn test_js(import: &str, is: &str) -> String {
    format!(
        "{import}\ntest('adds', () => {});\ntest('zero', () => {});\n",
        is.replace('X', "add(2, 3)").replace('Y', "5"),
        is.replace('X', "add(0, 0)").replace('Y', "0")
    )
}

#[test]
#[ignore = "needs .ci/tools"]
fn npm_and_jest() {
    let package = r#"{"name": "calc", "scripts": {"test": "jest --bail"}, "jest": {"bail": 1}}"#;
    let tests = test_js("const { add } = require('./calc');", "expect(X).toBe(Y)");
    is_proven(
        "npm and jest",
        &[
            ("calc.js", CALC_JS),
            ("calc.test.js", &tests),
            ("package.json", package),
        ],
        "true",
    );
}

#[test]
#[ignore = "needs .ci/tools"]
fn pnpm_and_vitest() {
    let package = r#"{"packageManager": "pnpm@10.34.10", "scripts": {"test": "vitest --globals"}}"#;
    let tests = test_js("import { add } from './calc.js';", "expect(X).toBe(Y)");
    let files = [
        ("calc.js", "export const add = (a, b) => a + b;\n"),
        ("calc.test.js", &tests),
        ("package.json", package),
        (
            "vitest.config.mjs",
            "export default { test: { bail: 1 } };\n",
        ),
    ];
    is_proven("pnpm and vitest", &files, "true");
}

#[test]
#[ignore = "needs .ci/tools"]
fn yarn_and_nodes_runner() {
    let tests = test_js(
        "const test = require('node:test'), { add } = require('./calc');",
        "require('assert').equal(X, Y)",
    );
    let package = r#"{"private": true, "scripts": {"test": "node --test calc.test.js"}}"#;
    let files = [
        ("calc.js", CALC_JS),
        ("calc.test.js", &tests),
        ("package.json", package),
    ];
    is_proven(
        "yarn and node's runner",
        &files,
        "yarn install --offline && git add yarn.lock",
    );
}

#[test]
#[ignore = "needs .ci/tools"]
fn cargo() {
    let source = "/// ```\n/// assert_eq!(calc::add(0, 0), 0);\n/// ```\npub fn add(a: i32, b: i32) -> i32 { a + b }\n";
    let files = [
        ("src/lib.rs", source),
        (
            "tests/sums.rs",
            "#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5); }\n",
        ),
        ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
    ];
    is_proven("cargo", &files, "true");
}

const INLINE: &str = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n\n#[cfg(test)]\nmod tests {\n    \
    #[test]\n    fn adds() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n\n    #[test]\n    fn zero() {\n        \
    assert_eq!(super::add(0, 0), 0);\n    }\n}\n";

fn crate_with_inline_tests() -> World {
    let manifest = "[package]\nname = 'calc'\nedition = '2021'\n";
    let w = project(
        "cargo",
        &[("src/lib.rs", INLINE), ("Cargo.toml", manifest)],
        "true",
    );
    w.sh("printf '[review]\\ntests = true\\n' >> .git/redteam/config.toml")
        .ok();
    w
}

#[test]
#[ignore = "needs .ci/tools"]
fn a_fix_that_rewrites_a_published_inline_test_waits_for_the_owner() {
    let w = crate_with_inline_tests();
    w.blocked(&[("src/lib.rs", &INLINE.replace("a + b", "a * b"))]);
    w.plan(json!({"edit": "sed -i 's/3), 5/3), 6/' src/lib.rs"}));
    w.rt("fix")
        .exits(3)
        .says("only by changing published tests")
        .says("adds");
}

#[test]
#[ignore = "needs .ci/tools"]
fn a_test_binary_that_aborts_breaks_its_tests() {
    let w = crate_with_inline_tests();
    w.commit(&[(
        "src/lib.rs",
        &INLINE.replace(
            "a + b",
            "if a == 0 { std::process::abort() } else { a + b }",
        ),
    )]);
    w.rt("review").exits(1).says("The change breaks");
}

#[test]
#[ignore = "needs .ci/tools"]
fn go() {
    let tests = "package calc\nimport \"testing\"\nfunc TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n\
        func TestZero(t *testing.T) { if Add(0, 0) != 0 { t.Fail() } }\n";
    let files = [
        (
            "calc.go",
            "package calc\nfunc Add(a, b int) int { return a + b }\n",
        ),
        ("calc_test.go", tests),
        ("go.mod", "module calc\n"),
    ];
    is_proven("Go", &files, "true");
}

#[test]
#[ignore = "needs .ci/tools"]
fn maven() {
    let plugin = |name: &str| {
        let versions = fs::read_dir(format!(
            "{DEBIANS_JARS}/org/apache/maven/plugins/maven-{name}-plugin"
        ))
        .unwrap();
        let version = versions
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .min()
            .unwrap();
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
        )
    };
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>calc</artifactId><version>1</version>\
         <properties><maven.compiler.release>11</maven.compiler.release>\
         <surefire.skipAfterFailureCount>1</surefire.skipAfterFailureCount></properties><dependencies><dependency>\
         <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
         <build><plugins>{}</plugins></build></project>",
        ["resources", "compiler", "surefire"].map(plugin).concat()
    );
    let files = [
        ("src/main/java/Calc.java", CALC_JAVA),
        ("src/test/java/CalcTest.java", TEST_JAVA),
        ("pom.xml", &pom),
    ];
    is_proven("Maven", &files, "true");
}

#[test]
#[ignore = "needs .ci/tools"]
fn gradle() {
    let build = "apply plugin: 'java'\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
    let files = [
        ("src/main/java/Calc.java", CALC_JAVA),
        ("src/test/java/CalcTest.java", TEST_JAVA),
        ("build.gradle", build),
    ];
    is_proven("Gradle", &files, "true");
}
