//! The destination's default branch, as far as it can be told without asking.

use crate::base::shell_word;
use crate::git::Repo;
use crate::rules::full_name;

/// What a default branch is mostly called, and so what one is mostly renamed to.
pub const USUAL: [&str; 2] = ["main", "master"];

pub enum DefaultBranch {
    /// On a server, which knows.
    Own(String),
    /// As git once noted it. No fetch need have shown a rename since, so the usual names stand beside it.
    Noted(String),
    /// The branch that git noted is no longer on the remote. Any other may have taken its place.
    Gone(String),
    Unknown,
}

impl DefaultBranch {
    pub fn of(repo: &Repo, remote: &str) -> Self {
        match repo.noted_default(remote) {
            None => Self::Unknown,
            Some(branch)
                if repo.has_ref(&format!("refs/remotes/{remote}/{branch}"))
                    && !repo.was_missed_by_a_fetch(remote, &branch) =>
            {
                Self::Noted(branch)
            }
            Some(branch) => Self::Gone(branch),
        }
    }

    /// The branches that it may be, the likeliest first.
    pub fn candidates(&self) -> Vec<&str> {
        let others =
            |branch: &str| Vec::from_iter(USUAL.into_iter().filter(|name| *name != branch));
        match self {
            Self::Own(branch) => vec![branch],
            Self::Noted(branch) => [vec![branch.as_str()], others(branch)].concat(),
            Self::Gone(branch) => [others(branch), vec![branch.as_str()]].concat(),
            Self::Unknown => USUAL.into(),
        }
    }

    pub fn full_names(&self) -> Vec<String> {
        self.candidates().into_iter().map(full_name).collect()
    }

    /// What is amiss, if anything.
    pub fn fault(&self, remote: &str) -> Option<String> {
        let Self::Gone(branch) = self else {
            return None;
        };
        Some(format!(
            "{remote} no longer has its default branch {branch}, so each of its branches is guarded as if it were the trunk"
        ))
    }

    /// The command that has git note the default branch afresh.
    pub fn cure(remote: &str) -> String {
        let remote = shell_word(remote);
        format!("git fetch {remote} && git remote set-head {remote} --auto")
    }
}
