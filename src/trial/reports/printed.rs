//! Each test's result, from what a runner prints that writes no JUnit report: `cargo test`, `go test -v`, `jest --json`.
//! A test's own output may stand before a result on its line, and a test that starts and never ends has failed.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::{shell, tail};
use crate::rules::compare::Outcome;

pub struct Test {
    pub id: String,
    /// Its target, package or file.
    pub owner: String,
    pub outcome: Outcome,
    pub message: String,
}

impl Test {
    fn new(owner: &str, name: &str, outcome: Outcome, message: &str) -> Self {
        let id = if owner.is_empty() {
            name.to_owned()
        } else {
            format!("{owner}::{name}")
        };
        Self {
            id,
            owner: owner.to_owned(),
            outcome,
            message: message.to_owned(),
        }
    }
}

/// Whether the command starts one of these runners, so that its exit code alone says nothing.
pub fn names_its_tests(command: &str) -> bool {
    shell::parse(command).into_iter().flatten().any(|command| {
        let has = |wanted: &str| {
            command
                .words
                .iter()
                .any(|word| word.rsplit('/').next() == Some(wanted))
        };
        let is_quiet = has("-q") || has("--quiet");
        (has("cargo") && has("test") && !is_quiet)
            || (has("go") && has("test") && has("-v") && !has("-json"))
            || ((has("jest") || has("jest.js")) && has("--json"))
    })
}

/// Output in any other form has none.
pub fn tests(output: &str) -> Vec<Test> {
    let mut tests = cargo(output);
    // Without `-v` Go names only what fails, and a test that was mended would seem to be gone.
    if output.contains("=== RUN ") {
        tests.extend(go(output));
    }
    for line in output
        .lines()
        .filter(|line| line.contains("\"testResults\""))
    {
        let start = line
            .find("{\"numFailedTestSuites\"")
            .or(line.find('{'))
            .unwrap_or(0);
        let report = serde_json::Deserializer::from_str(&line[start..])
            .into_iter::<Value>()
            .next();
        tests.extend(
            report
                .into_iter()
                .flatten()
                .flat_map(|report| jest(&report)),
        );
    }
    tests
}

/// What one of cargo's test programs printed.
#[derive(Default)]
struct Target<'a> {
    name: &'a str,
    has_started: bool,
    lines: Vec<&'a str>,
}

fn cargo(output: &str) -> Vec<Test> {
    let mut targets = vec![Target::default()];
    // A test may run its own program, whose report then stands inside the outer one.
    let mut outer = Vec::new();
    let mut last = 0;
    for line in output.lines() {
        let starts = matches!(Vec::from_iter(line.split(' '))[..], ["running", number, "test" | "tests"] if number.parse::<u32>().is_ok());
        if let Some(name) = target_named(line) {
            outer.clear();
            last = targets.len();
            targets.push(Target {
                name,
                ..Target::default()
            });
        } else if starts && targets[last].has_started {
            targets.push(Target {
                name: targets[last].name,
                has_started: true,
                lines: Vec::new(),
            });
            outer.push(last);
            last = targets.len() - 1;
        } else {
            targets[last].has_started |= starts;
            targets[last].lines.push(line);
            if line.starts_with("test result: ") {
                last = outer.pop().unwrap_or(last);
            }
        }
    }
    // Where it printed only dots, as with `--quiet`, it names no test.
    let tests = Vec::from_iter(targets.iter().flat_map(Target::tests));
    if tests.iter().all(|test| test.id.ends_with(UNFINISHED)) {
        Vec::new()
    } else {
        tests
    }
}

const UNFINISHED: &str = "[suite failed]";

fn target_named(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let Some(path) = line
        .strip_prefix("Running ")
        .and_then(|rest| rest.strip_suffix(')'))
    else {
        return line.strip_prefix("Doc-tests ");
    };
    Some(path.rsplit('/').next()?.rsplit_once('-')?.0)
}

impl Target<'_> {
    fn tests(&self) -> Vec<Test> {
        let text = self.lines.join("\n");
        let has_ended = self
            .lines
            .iter()
            .any(|line| line.starts_with("test result: "));
        let sections = text
            .split("\n---- ")
            .skip(1)
            .filter_map(|section| section.split_once(" stdout ----\n"));
        let messages: HashMap<&str, &str> = sections
            .map(|(name, text)| (name, text.split("\nfailures:\n").next().unwrap_or(text)))
            .collect();
        // The list at the end names each failure, whatever the tests printed.
        let listed = text
            .rsplit_once("\nfailures:\n")
            .map_or("", |(_, rest)| rest);
        let listed = Vec::from_iter(listed.lines().map_while(|line| line.strip_prefix("    ")));
        let last_words = tail(&text, 1000);

        let mut tests = Vec::new();
        let progress = self.lines.iter().take_while(|line| **line != "failures:");
        for (name, rest) in progress
            .filter(|_| self.has_started || has_ended)
            .filter_map(|line| started(line))
        {
            let outcome = match rest {
                _ if rest == "FAILED"
                    || listed
                        .iter()
                        .any(|own| name.starts_with(own) && plain(name) == *own) =>
                {
                    Outcome::Failed
                }
                _ if rest.starts_with("ignored") => Outcome::Skipped,
                _ if rest == "ok" || has_ended => Outcome::Passed,
                _ => Outcome::Failed,
            };
            let message = messages.get(plain(name)).copied().unwrap_or(if has_ended {
                ""
            } else {
                &last_words
            });
            tests.push(Test::new(self.name, plain(name), outcome, message));
        }
        let has_failed =
            text.contains("\nerror: test failed") || text.starts_with("error: test failed");
        let is_explained = tests.iter().any(|test| test.outcome == Outcome::Failed);
        if (self.has_started && !has_ended) || (has_failed && !is_explained) {
            tests.push(Test::new(
                self.name,
                UNFINISHED,
                Outcome::Failed,
                &last_words,
            ));
        }
        tests
    }
}

/// The name of the test that starts on this line, and what follows it.
fn started(line: &str) -> Option<(&str, &str)> {
    if let Some(found) = line
        .strip_prefix("test ")
        .and_then(|rest| rest.split_once(" ... "))
    {
        return Some(found);
    }
    let (before, result) = line.rsplit_once(" ... ")?;
    let is_a_result = matches!(result, "ok" | "FAILED") || result.starts_with("ignored");
    Some((before.rsplit_once("test ")?.1, result)).filter(|_| is_a_result)
}

/// Without what says how it is run.
fn plain(name: &str) -> &str {
    [" - should panic", " - compile fail", " - compile"]
        .iter()
        .find_map(|how| name.strip_suffix(how))
        .unwrap_or(name)
}

/// A package is named only after its tests.
fn go(output: &str) -> Vec<Test> {
    let mut tests = Vec::new();
    let mut outcomes: Vec<(&str, Option<Outcome>)> = Vec::new();
    let mut said: HashMap<&str, String> = HashMap::new();
    let mut running = "";
    for line in output.lines() {
        let marks = [
            "=== RUN ",
            "=== CONT ",
            "=== NAME ",
            "--- PASS: ",
            "--- SKIP: ",
            "--- FAIL: ",
        ];
        let start = marks
            .iter()
            .filter_map(|mark| line.rfind(mark))
            .max()
            .unwrap_or(0);
        let mut end = |name: &str, outcome| {
            if let Some((_, unknown)) = outcomes.iter_mut().rfind(|(own, _)| *own == name) {
                *unknown = Some(outcome);
            }
        };
        match Vec::from_iter(line[start..].split_whitespace().take(3))[..] {
            ["===", "RUN", name] => {
                running = name;
                outcomes.push((name, None));
            }
            ["===", "CONT" | "NAME", name] => running = name,
            ["---", "PASS:", name] => end(name, Outcome::Passed),
            ["---", "SKIP:", name] => end(name, Outcome::Skipped),
            ["---", "FAIL:", name] => end(name, Outcome::Failed),
            [word, package, ..] if line.starts_with("ok  \t") || line.starts_with("FAIL\t") => {
                let said_by = |name| said.get(name).map_or("", String::as_str);
                let unended = if word == "ok" {
                    Outcome::Passed
                } else {
                    Outcome::Failed
                };
                let own = outcomes
                    .drain(..)
                    .map(|(name, outcome)| (name, outcome.unwrap_or(unended)));
                let own = Vec::from_iter(
                    own.map(|(name, outcome)| Test::new(package, name, outcome, said_by(name))),
                );
                if word == "FAIL" && own.iter().all(|test| test.outcome != Outcome::Failed) {
                    let message = said.get(running).map_or(line, String::as_str);
                    tests.push(Test::new(
                        package,
                        "[build failed]",
                        Outcome::Failed,
                        message,
                    ));
                }
                tests.extend(own);
                said.clear();
            }
            ["PASS" | "FAIL"] => {}
            _ => said.entry(running).or_default().extend([line, "\n"]),
        }
    }
    tests
}

fn jest(report: &Value) -> Vec<Test> {
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| {
        anstream::adapter::strip_str(value.as_str().unwrap_or_default()).to_string()
    };
    let mut tests = Vec::new();
    for file in list(&report["testResults"]) {
        let path = text(&file["name"]);
        let mut has_a_failure = false;
        for test in list(&file["assertionResults"]) {
            let outcome = match test["status"].as_str() {
                Some("passed") => Outcome::Passed,
                Some("failed") => Outcome::Failed,
                _ => Outcome::Skipped,
            };
            has_a_failure |= outcome == Outcome::Failed;
            let titles: Vec<String> = list(&test["ancestorTitles"])
                .iter()
                .chain([&test["title"]])
                .map(text)
                .collect();
            tests.push(Test::new(
                &path,
                &titles.join(" › "),
                outcome,
                &text(&test["failureMessages"][0]),
            ));
        }
        if file["status"] == "failed" && !has_a_failure {
            tests.push(Test::new(
                &path,
                UNFINISHED,
                Outcome::Failed,
                &text(&file["message"]),
            ));
        }
    }
    tests
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids, with `!` before a failure and `?` before a skip.
    fn read(output: &str) -> String {
        let mark = |test: &Test| ["", "?", "!"][test.outcome as usize];
        Vec::from_iter(
            tests(output)
                .iter()
                .map(|test| format!("{}{}", mark(test), test.id)),
        )
        .join(", ")
    }

    const UNIT: &str =
        "     Running unittests src/lib.rs (target/debug/deps/calc-0a1b)\n\nrunning 3 tests\n";

    #[test]
    fn cargo_names_each_test_by_its_target() {
        let output = format!(
            "{UNIT}test a::slow ... ignored, it is slow\ntest a::adds ... FAILED\n\nfailures:\n\n\
            ---- a::adds stdout ----\n1 is not 2\n\nfailures:\n    a::adds\n\ntest result: FAILED. 1 passed\n\
               Doc-tests calc\n\nrunning 1 test\ntest src/lib.rs - add (line 3) ... ok\n\ntest result: ok.\n"
        );
        assert_eq!(
            read(&output),
            "?calc::a::slow, !calc::a::adds, calc::src/lib.rs - add (line 3)"
        );
        assert_eq!(tests(&output)[1].message.trim(), "1 is not 2");
        assert_eq!(read("running 2 tests\n..\ntest result: ok. 2 passed\n"), "");
    }

    #[test]
    fn a_result_is_read_though_a_tests_own_output_stands_before_it() {
        let cargo = format!(
            "{UNIT}test talks ... hello\nok\ntest asks ... Go on? FAILED\nGo on? test other ... ok\n\n\
            failures:\n\nfailures:\n    asks\n\ntest result: FAILED.\n"
        );
        assert_eq!(read(&cargo), "calc::talks, !calc::asks, calc::other");
        let go = "=== RUN   TestA\nGo on? --- FAIL: TestA (0.00s)\n.=== RUN   TestB\n.--- PASS: TestB (0.00s)\nFAIL\tm\t0s\n";
        assert_eq!(read(go), "!m::TestA, m::TestB");
        let file =
            r#"{"name": "a.js", "assertionResults": [{"title": "adds", "status": "passed"}]}"#;
        assert_eq!(
            read(&format!(
                r#"{{ dots {{"numFailedTestSuites":0,"testResults":[{file}]}}"#
            )),
            "a.js::adds"
        );
    }

    #[test]
    fn a_test_that_runs_its_own_program_is_no_crash() {
        let inner = "running 1 test\ntest child ... ok\n\ntest result: ok.\n";
        let output =
            format!("{UNIT}test parent ... \n{inner}ok\ntest later ... ok\n\ntest result: ok.\n");
        assert_eq!(read(&output), "calc::parent, calc::later, calc::child");
    }

    #[test]
    fn a_crash_is_a_failure() {
        let crashed = format!(
            "{UNIT}test first ... ok\ntest deep ... \nthread 'deep' has overflowed its stack\n"
        );
        assert_eq!(
            read(&crashed),
            "calc::first, !calc::deep, !calc::[suite failed]"
        );
        let own_harness = "     Running tests/ui.rs (target/debug/deps/ui-0a)\nerror: test failed, to rerun pass `--test ui`\n";
        let output = format!("{UNIT}test first ... ok\ntest result: ok.\n{own_harness}");
        assert_eq!(read(&output), "calc::first, !ui::[suite failed]");
        let go = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n=== RUN   TestB\nexit status 2\nFAIL\tm\t0s\n";
        assert_eq!(read(go), "!m::TestA, !m::TestB");
    }

    #[test]
    fn go_names_each_test_by_its_package() {
        let output = "=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:9: no\n--- FAIL: TestA (0.00s)\n    \
            --- FAIL: TestA/x (0.00s)\nFAIL\nFAIL\tm/a\t0.01s\nFAIL\tm/b [build failed]\n\
            === RUN   TestA\n--- PASS: TestA (0.00s)\nPASS\nok  \tm/c\t0.01s\n";
        assert_eq!(
            read(output),
            "!m/a::TestA, !m/a::TestA/x, !m/b::[build failed], m/c::TestA"
        );
        assert_eq!(tests(output)[1].message.trim(), "a_test.go:9: no");
        assert_eq!(read("--- FAIL: TestA (0.00s)\nFAIL\tm/a\t0.01s\n"), "");
    }

    #[test]
    fn jest_names_each_test_by_its_file() {
        let report = serde_json::json!({"testResults": [
            {"name": "a.test.js", "status": "failed", "assertionResults": [
                {"ancestorTitles": ["sum"], "title": "adds", "status": "failed", "failureMessages": ["no"]},
                {"ancestorTitles": [], "title": "later", "status": "todo"},
            ]},
            {"name": "b.test.js", "status": "failed", "message": "bad syntax", "assertionResults": []},
        ]});
        let expected = "!a.test.js::sum › adds, ?a.test.js::later, !b.test.js::[suite failed]";
        assert_eq!(read(&format!("> jest --json\n{report}\n")), expected);
    }

    #[test]
    fn a_runner_that_should_name_its_tests_is_known_by_its_command() {
        for command in [
            "tsc && TZ=UTC jest --json",
            "cargo test --workspace 2>&1",
            "go test -v ./...",
        ] {
            assert!(names_its_tests(command), "{command}");
        }
        for command in [
            "jest",
            "npm test",
            "go test ./...",
            "cargo test -q",
            "cargo build && ./test",
        ] {
            assert!(!names_its_tests(command), "{command}");
        }
    }
}
