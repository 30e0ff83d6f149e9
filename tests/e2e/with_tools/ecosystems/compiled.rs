//! Cargo, Go, Maven and Gradle.

use std::fs;

use serde_json::json;

use super::{DEBIANS_JARS, is_proven, project, sees_a_change};
use crate::support::World;

const CALC_JAVA: &str = "public class Calc { static int add(int a, int b) { return a + b; } }\n";
const TEST_JAVA: &str = "import static org.junit.Assert.assertEquals;\npublic class CalcTest {\n\
    @org.junit.Test public void adds() { assertEquals(5, Calc.add(2, 3)); }\n\
    @org.junit.Test public void zero() { assertEquals(0, Calc.add(0, 0)); }\n}\n";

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
    project(
        "cargo",
        &[("src/lib.rs", INLINE), ("Cargo.toml", manifest)],
        "true",
    )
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
fn a_nested_go_module() {
    let tests = |name: &str| {
        format!(
            "package {name}\nimport \"testing\"\nfunc TestAdd(t *testing.T) {{ if Add(2, 3) != 5 {{ t.Fail() }} }}\n"
        )
    };
    let files = [
        (
            "sub/a.go",
            "package sub\nfunc Add(a, b int) int { return a + b }\n",
        ),
        ("sub/a_test.go", &tests("sub")),
        ("sub/go.mod", "module sub\n"),
        (
            "a.go",
            "package top\nfunc Add(a, b int) int { return a + b }\n",
        ),
        ("a_test.go", &tests("top")),
        ("go.mod", "module top\n"),
    ];
    sees_a_change(&project("Go", &files, "true"), files[0]);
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
