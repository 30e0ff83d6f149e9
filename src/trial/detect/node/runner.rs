//! The test runners that can be made to report each test.

use itertools::Itertools;

use super::step;

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Vitest,
    Jest,
    Node,
    Bun,
}

impl Runner {
    /// The one that a step starts.
    pub fn of(step: &str) -> Option<Self> {
        let words: Vec<&str> = step.split_whitespace().collect();
        // A runner in quotes is another program's argument.
        let unquoted = step.split(['"', '\'']).step_by(2).join(" ");
        let calls = |program| step::calls(&unquoted, program);
        // Our flags would go to the last program of the step.
        let is_compound = words.iter().any(|word| matches!(*word, "|" | "||" | ";"));
        if is_compound || step::is_end_to_end(step) {
            None
        } else if calls("vitest") {
            Some(Self::Vitest)
        } else if calls("jest") {
            Some(Self::Jest)
        } else if words.windows(2).any(|pair| pair == ["bun", "test"]) {
            Some(Self::Bun)
        } else {
            let runs_tests = words.contains(&"--test") && !step.contains("--test-reporter");
            (runs_tests && (calls("node") || calls("tsx"))).then_some(Self::Node)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Node => "node's runner",
            Self::Bun => "bun's runner",
        }
    }

    /// `step` with the flags that make it run once, report each test, and go on after a failure.
    pub fn reporting(self, step: &str, junit: &str) -> String {
        let words = without_bail_or_watch(step);
        let step = words.join(" ");
        match self {
            Self::Vitest => format!(
                "{} --bail=0 --reporter=default --reporter=junit --outputFile.junit={junit}",
                vitest_once(words)
            ),
            // It has no JUnit reporter of its own, so what it prints is read. Its usual cache, in TMPDIR, would not last.
            // Where watchman cannot start, jest would exit with 0 and run nothing.
            Self::Jest => format!(
                "{step} --json --bail=0 --watchman=false --cacheDirectory=node_modules/.cache/jest"
            ),
            // Node takes no flag after a file's name.
            Self::Node => {
                let flags = format!(
                    "--test --test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit \
                    --test-reporter-destination={junit}"
                );
                words
                    .into_iter()
                    .map(|word| if word == "--test" { &flags } else { word })
                    .join(" ")
            }
            Self::Bun => format!("{step} --reporter=junit --reporter-outfile={junit}"),
        }
    }
}

/// They are taken out, and not overruled, since jest and vitest take a flag that is given twice for a list.
fn without_bail_or_watch(step: &str) -> Vec<&str> {
    let mut words = step.split(' ').peekable();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        match word.split('=').next() {
            Some("--bail" | "-b" | "--watch" | "--watchAll" | "--watchman" | "--ui") => {
                words
                    .next_if(|value| value.parse::<u32>().is_ok() || value.parse::<bool>().is_ok());
            }
            _ => kept.push(word),
        }
    }
    kept
}

/// Only `run` outranks a `watch` in the project's config.
fn vitest_once(mut words: Vec<&str>) -> String {
    let program = words.iter().position(|word| step::calls(word, "vitest"));
    let mut arguments = words.split_off(program.map_or(words.len(), |at| at + 1));
    if matches!(arguments.first(), Some(&("watch" | "dev"))) {
        arguments.remove(0);
    }
    arguments.retain(|word| !matches!(*word, "run" | "--run" | "-w"));
    [words, vec!["run"], arguments].concat().join(" ")
}

#[cfg(test)]
mod tests {
    use super::Runner;

    #[test]
    fn a_wrapper_gets_no_runners_flags() {
        assert!(Runner::of(r#"concurrently "vitest run" "tsc""#).is_none());
    }

    #[test]
    fn a_runner_runs_once_and_to_the_end() {
        for (step, expected) in [
            ("vitest", "vitest run --bail=0 "),
            ("vitest --coverage run", "vitest run --coverage --bail=0 "),
            ("vitest watch src --ui", "vitest run src --bail=0 "),
            ("vitest run --mode dev", "vitest run --mode dev --bail=0 "),
            ("TZ=UTC vitest -w", "TZ=UTC vitest run --bail=0 "),
            ("jest --watchAll -w 2", "jest -w 2 --json "),
            ("jest --watch=true --watchman false", "jest --json "),
            ("jest --bail 2 -b --bail=1 src", "jest src --json "),
            ("node --watch --test t", "node --test --test-reporter=spec "),
            ("bun test --watch --bail", "bun test --reporter=junit "),
        ] {
            let line = Runner::of(step).unwrap().reporting(step, "junit.xml");
            assert!(line.starts_with(expected), "{line}");
        }
    }
}
