//! Refusing a version of an agent CLI that lacks a flag which we pass: some CLIs ignore what they do not know.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Agent, Failure, MOST_OUTPUT, run};
use crate::base::process::Command;

/// What a kind of agent CLI must offer.
pub struct Needs {
    /// The arguments that make it list its flags.
    pub help: &'static str,
    /// Arguments as we pass them, in any role. Each word that starts with `--` must be listed.
    pub arguments: &'static [&'static str],
}

/// By agent. Held while a help is read, so that parallel calls read it once.
static HELPS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

impl Needs {
    pub fn check(&self, agent: &Agent, deadline: Duration) -> Result<(), Failure> {
        let program = agent.program()?;
        let mut helps = HELPS.lock().unwrap_or_else(PoisonError::into_inner);
        if !helps.contains_key(&agent.name) {
            // Away from any repository, whose plugins a CLI might load even for this.
            let command = Command::new(&program, Path::new("/")).args(agent.entry.command.iter().skip(1));
            let output = run(command.args(self.help.split_whitespace()).bounded(deadline, MOST_OUTPUT))?;
            if !output.status.success() {
                return Err(Failure::Final(format!(
                    "cannot list its flags: `{}` {}",
                    self.help,
                    output.describe_failure()
                )));
            }
            helps.insert(agent.name.clone(), output.text() + "\n" + &String::from_utf8_lossy(&output.stderr));
        }
        match self.missing(&helps[&agent.name]).join(", ") {
            missing if missing.is_empty() => Ok(()),
            missing => Err(Failure::Final(format!(
                "cannot be isolated, because {} lacks {missing}; update it",
                program.display()
            ))),
        }
    }

    fn missing(&self, help: &str) -> Vec<&'static str> {
        // A description may name other flags, but it stands after a gap, or far to the right.
        let entries = help.lines().filter(|line| !line.starts_with("         ")).map(str::trim_start);
        let names = entries.filter(|line| line.starts_with('-')).filter_map(|line| line.split("  ").next());
        let listed: Vec<&str> = names.flat_map(|names| names.split([' ', ',', '='])).collect();
        let words = self.arguments.iter().flat_map(|arguments| arguments.split_whitespace());
        let mut missing: Vec<&str> = words.filter(|word| word.starts_with("--") && !listed.contains(word)).collect();
        missing.sort_unstable();
        missing.dedup();
        missing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_counts_only_where_it_has_an_entry() {
        let help = "  -a, --all <x>  Like --safe\n                 --strict too\n      --pure\n  --tools-file F\n";
        let needs = Needs { help: "--help", arguments: &["--all x --safe --pure", "--strict --tools --safe"] };
        assert_eq!(needs.missing(help), ["--safe", "--strict", "--tools"]);
    }
}
