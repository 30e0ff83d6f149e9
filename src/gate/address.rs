//! How a command names a commit and where it is going.

use crate::base::{CommitId, shell_word};

/// How a command that is run in the current folder names the commit and the destination in question.
#[derive(Clone, Debug, Default)]
pub struct Address {
    pub story: Option<String>,
    /// Where the commit is not the checked-out one.
    pub head: Option<String>,
    pub remote: Option<String>,
    /// The ref that the push is for, where the command would take it for another.
    pub to: Option<String>,
    pub since: Vec<CommitId>,
}

impl Address {
    /// `git redteam VERB`, with the flags that point it at this commit.
    pub fn command(&self, verb: &str) -> String {
        let named = [
            ("story", &self.story),
            ("head", &self.head),
            ("remote", &self.remote),
            ("to", &self.to),
        ];
        let named = named
            .into_iter()
            .filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(value.as_ref()?))));
        let since = self
            .since
            .iter()
            .map(|commit| format!(" --since {commit:.12}"));
        format!(
            "git redteam {verb}{}",
            named.chain(since).collect::<String>()
        )
    }
}
