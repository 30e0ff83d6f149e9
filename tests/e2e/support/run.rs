//! A command that has run, and what a test may expect of it.

use std::process::Command;

use serde_json::Value;

pub struct Run {
    line: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(line: &str, command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let run = Self {
            line: line.into(),
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(
            !run.stderr.contains("panicked at"),
            "{line}\n{}",
            run.stderr
        );
        run
    }

    /// Standard output, then standard error.
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.line, self.all());
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Where lines happen to wrap does not count.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            flat(&self.all()).contains(&flat(text)),
            "{} does not say {text:?}:\n{}",
            self.line,
            self.all()
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{}: {error}\n{}", self.line, self.all()))
    }

    pub fn next_lines(&self) -> Vec<String> {
        let command = |line: &str| {
            Some(
                line.trim_start_matches("remote: ")
                    .strip_prefix("next: ")?
                    .trim()
                    .to_owned(),
            )
        };
        self.all().lines().filter_map(command).collect()
    }
}
