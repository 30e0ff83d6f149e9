//! Each test's result, from what a runner prints that writes no JUnit report: `cargo test`, `go test -v`, `jest --json`.

use std::collections::HashMap;

use serde_json::Value;

use super::junit::Outcome;
use crate::trial::Results;

/// `dir` is the folder that it ran in. Output in any other form adds nothing.
pub fn read(results: &mut Results, output: &str, dir: &str) {
    let output = anstream::adapter::strip_str(output).to_string();
    if output.lines().any(|line| line.starts_with("test result: ")) {
        cargo(results, &output);
    }
    // Without `-v` Go names only what fails, and a test that was mended would seem to be gone.
    if output.lines().any(|line| line.starts_with("=== RUN ")) {
        go(results, &output);
    }
    for line in output.lines().filter(|line| line.starts_with('{') && line.contains("\"testResults\"")) {
        jest(results, &serde_json::from_str(line).unwrap_or_default(), dir);
    }
}

fn cargo(results: &mut Results, output: &str) {
    let sections = output.split("\n---- ").skip(1).filter_map(|section| section.split_once(" stdout ----\n"));
    let messages: HashMap<&str, &str> =
        sections.map(|(name, text)| (name, text.split("\nfailures:\n").next().unwrap_or(text))).collect();
    let mut target = "";
    // What a test prints itself may come between its name and its result.
    let mut running = None;
    for line in output.lines() {
        if let Some(path) = line.trim_start().strip_prefix("Running ").and_then(|rest| rest.strip_suffix(')')) {
            target = path.rsplit('/').next().and_then(|file| file.rsplit_once('-')).map_or("", |(name, _)| name);
        } else if let Some(name) = line.trim_start().strip_prefix("Doc-tests ") {
            target = name;
        }
        let started = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "));
        running = started.map(|(name, _)| name.trim_end_matches(" - should panic")).or(running);
        let outcome = match started.map_or(line, |(_, result)| result) {
            "ok" => Outcome::Passed,
            "FAILED" => Outcome::Failed,
            result if result.starts_with("ignored") => Outcome::Skipped,
            _ => continue,
        };
        if let Some(name) = running.take() {
            results.add(target, name, outcome, messages.get(name).unwrap_or(&""));
        }
    }
}

/// A package is named only after its tests.
fn go(results: &mut Results, output: &str) {
    let mut tests = Vec::new();
    let mut said: HashMap<&str, String> = HashMap::new();
    let mut running = "";
    for line in output.lines() {
        let words: Vec<&str> = line.split_whitespace().take(3).collect();
        match words[..] {
            ["===", "RUN" | "CONT" | "NAME", name] => running = name,
            ["---", "PASS:", name] => tests.push((name, Outcome::Passed)),
            ["---", "SKIP:", name] => tests.push((name, Outcome::Skipped)),
            ["---", "FAIL:", name] => tests.push((name, Outcome::Failed)),
            [_, package, ..] if line.starts_with("ok  \t") || line.starts_with("FAIL\t") => {
                if line.starts_with("FAIL") && tests.iter().all(|(_, outcome)| *outcome != Outcome::Failed) {
                    results.add(
                        package,
                        "[build failed]",
                        Outcome::Failed,
                        said.get(running).map_or(line, String::as_str),
                    );
                }
                for (name, outcome) in tests.drain(..) {
                    results.add(package, name, outcome, said.get(name).map_or("", String::as_str));
                }
                said.clear();
            }
            ["PASS" | "FAIL"] => {}
            _ => said.entry(running).or_default().extend([line, "\n"]),
        }
    }
}

fn jest(results: &mut Results, report: &Value, dir: &str) {
    let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| anstream::adapter::strip_str(value.as_str().unwrap_or_default()).to_string();
    for file in list(&report["testResults"]) {
        let path = text(&file["name"]);
        let path = path.strip_prefix(dir).map_or(&*path, |below| below.trim_start_matches('/'));
        let mut has_a_failure = false;
        for test in list(&file["assertionResults"]) {
            let outcome = match test["status"].as_str() {
                Some("passed") => Outcome::Passed,
                Some("failed") => Outcome::Failed,
                _ => Outcome::Skipped,
            };
            has_a_failure |= outcome == Outcome::Failed;
            let titles: Vec<String> = list(&test["ancestorTitles"]).iter().chain([&test["title"]]).map(text).collect();
            results.add(path, &titles.join(" › "), outcome, &text(&test["failureMessages"][0]));
        }
        if file["status"] == "failed" && !has_a_failure {
            results.add(path, "[suite failed]", Outcome::Failed, &text(&file["message"]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summed(output: &str) -> (usize, usize, Vec<String>) {
        let mut results = Results::default();
        read(&mut results, output, "/copy");
        let failures = results.failures().iter().map(|failure| format!("{}: {}", failure.id, failure.message));
        (results.passed(), results.skipped(), failures.collect())
    }

    #[test]
    fn cargo_names_each_test_by_its_target() {
        let output = "     Running unittests src/lib.rs (target/debug/deps/calc-0a1b)\n\
            test a::talks ... hello\nok\ntest a::slow ... ignored, it is slow\ntest a::adds ... FAILED\n\nfailures:\n\n\
            ---- a::adds stdout ----\n1 is not 2\n\nfailures:\n    a::adds\n\ntest result: FAILED. 1 passed\n\
               Doc-tests calc\ntest src/lib.rs - add (line 3) ... ok\n";
        assert_eq!(summed(output), (2, 1, vec!["calc::a::adds: 1 is not 2".into()]));
    }

    #[test]
    fn go_names_each_test_by_its_package() {
        let output = "=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:9: no\n--- FAIL: TestA (0.00s)\n    \
            --- FAIL: TestA/x (0.00s)\nFAIL\nFAIL\tm/a\t0.01s\nFAIL\tm/b [build failed]\n\
            === RUN   TestA\n--- PASS: TestA (0.00s)\nPASS\nok  \tm/c\t0.01s\n";
        let failures =
            ["m/a::TestA: ", "m/a::TestA/x: a_test.go:9: no", "m/b::[build failed]: FAIL\tm/b [build failed]"];
        assert_eq!(summed(output), (1, 0, failures.map(String::from).into()));
        assert_eq!(summed("--- FAIL: TestA (0.00s)\nFAIL\tm/a\t0.01s\n"), (0, 0, Vec::new()));
    }

    #[test]
    fn jest_names_each_test_by_its_file() {
        let report = serde_json::json!({"testResults": [
            {"name": "/copy/a.test.js", "status": "failed", "assertionResults": [
                {"ancestorTitles": ["sum"], "title": "adds", "status": "failed", "failureMessages": ["no"]},
                {"ancestorTitles": [], "title": "later", "status": "todo"},
                {"ancestorTitles": [], "title": "loads", "status": "passed"},
            ]},
            {"name": "/copy/b.test.js", "status": "failed", "message": "bad syntax", "assertionResults": []},
        ]});
        let failures = ["a.test.js::sum › adds: no", "b.test.js::[suite failed]: bad syntax"];
        assert_eq!(summed(&format!("> jest --json\n{report}\n")), (1, 1, failures.map(String::from).into()));
    }
}
