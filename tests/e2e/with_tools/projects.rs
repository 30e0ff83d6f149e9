//! Real projects go from a failing test to a proven commit, in each of Linux's sandboxes.

use std::process::Command;

use serde_json::json;

use crate::support::{World, tools};

struct Project<'a> {
    files: &'a [(&'a str, &'a str)],
    /// The file that subtracts where it should add.
    source: &'a str,
    setup: &'a str,
    command: &'a str,
    junit: &'a str,
    /// What the setup or the command prints when it does the work that is to be done only once.
    built: &'a str,
}

fn is_fixed_at_the_second_attempt(
    Project {
        files,
        source,
        setup,
        command,
        junit,
        built,
    }: Project<'_>,
) {
    let sysroot = Command::new("rustc")
        .args(["--print", "sysroot"])
        .output()
        .unwrap()
        .stdout;
    let node = Command::new("node")
        .args(["-p", "path.dirname(process.execPath)"])
        .output()
        .unwrap()
        .stdout;
    let (sysroot, node) = (
        String::from_utf8(sysroot).unwrap(),
        String::from_utf8(node).unwrap(),
    );
    let tools = tools().display().to_string();
    for mechanism in ["bubblewrap", "landlock"] {
        let w = World::with(&[], files);
        let path = format!(
            "export PATH={}/bin:{tools}/nextest/bin:$PATH:{} TOOLS={tools}",
            sysroot.trim(),
            node.trim()
        );
        w.sh(&format!("{path}; git clone -q . ../ci && cd ../ci && {setup} && ! {command} && cp {junit} ../junit.xml"))
            .ok();

        w.write("../out/log", "");
        let log = w.root.join("out/log").display().to_string();
        w.clone_config(&format!(
            "[sandbox]\nmechanism = '{mechanism}'\nread = ['{tools}']\nwrite = ['{log}']\nenv = ['TOOLS']\n\
             [test]\nsetup = '({setup}) >> {log} 2>&1'\ncommand = '{command} >> {log} 2>&1'\njunit = '{junit}'\n"
        ));
        let tried = w.root.join("tried").display().to_string();
        let edit = format!(
            "[ -e {tried} ] && sign=+ || sign='*'; touch {tried}; sed -i \"s/a - b/a $sign b/\" {source}"
        );
        w.plan(json!({"edit": edit}));
        w.sh(&format!(
            "{path}; git redteam fix --from ../junit.xml || ! cat {log}"
        ))
        .ok();

        assert_eq!(
            (
                w.calls("fixer").len(),
                w.git("diff --name-only main").as_str()
            ),
            (2, source),
            "{mechanism}"
        );
        assert!(w.read(source).contains("a + b") && w.git("log -1").contains("Redteam-Proof"));
        assert_eq!(w.read(&log).matches(built).count(), 1, "{}", w.read(&log));
    }
}

#[test]
#[ignore = "needs .ci/tools"]
fn pytest() {
    is_fixed_at_the_second_attempt(Project {
        files: &[
            ("calc.py", "def add(a, b):\n    return a - b\n"),
            (
                "test_calc.py",
                "from calc import add\ndef test_add(): assert add(2, 3) == 5\ndef test_zero(): assert add(0, 0) == 0\n",
            ),
        ],
        source: "calc.py",
        setup: "python3 -m venv --without-pip .venv && $TOOLS/pytest/bin/pip --python .venv/bin/python install --no-index -f $TOOLS/wheels pytest",
        command: ".venv/bin/pytest --junitxml=junit.xml",
        junit: "junit.xml",
        built: "Successfully installed",
    });
}

#[test]
#[ignore = "needs .ci/tools"]
fn cargo() {
    is_fixed_at_the_second_attempt(Project {
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'calc'\nedition = '2021'\n[dependencies]\nfive.path = 'five'\n",
            ),
            (
                "five/Cargo.toml",
                "[package]\nname = 'five'\nedition = '2021'\n",
            ),
            ("five/src/lib.rs", "pub const FIVE: i32 = 5;\n"),
            (
                "src/lib.rs",
                "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
            ),
            (
                "tests/sums.rs",
                "#[test]\nfn adds() -> Result<(), ()> { (calc::add(2, 3) == five::FIVE).then_some(()).ok_or(()) }\n",
            ),
            (
                ".config/nextest.toml",
                "[profile.default.junit]\npath = 'junit.xml'\n",
            ),
        ],
        source: "src/lib.rs",
        setup: "cargo fetch",
        command: "cargo nextest run --no-fail-fast",
        junit: "target/nextest/default/junit.xml",
        built: "Compiling five",
    });
}

#[test]
#[ignore = "needs .ci/tools"]
fn jest() {
    is_fixed_at_the_second_attempt(Project {
        files: &[
            (
                "package.json",
                r#"{"name": "calc", "jest": {"reporters": ["default", "jest-junit"]}}"#,
            ),
            ("calc.js", "exports.add = (a, b) => a - b;\n"),
            (
                "calc.test.js",
                "test('adds', () => expect(require('./calc').add(2, 3)).toBe(5));\n",
            ),
        ],
        source: "calc.js",
        setup: "cp -R $TOOLS/jest/node_modules . && echo modules copied",
        command: "node_modules/.bin/jest",
        junit: "junit.xml",
        built: "modules copied",
    });
}
