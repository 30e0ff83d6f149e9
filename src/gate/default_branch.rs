//! The destination's default branch, as far as it can be told without asking.

use std::time::SystemTime;

use super::short;
use crate::base::EventId;
use crate::git::{Repo, Sighting};
use crate::rules::full_name;
use crate::store::files;

/// What a default branch is mostly called.
pub const USUAL: [&str; 2] = ["main", "master"];

#[derive(Clone)]
pub enum DefaultBranch {
    /// On a server, which knows.
    Own(String),
    /// On a server whose HEAD names a branch that it does not have.
    Unborn(String),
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
                    && !was_missed_by_a_fetch(repo, remote, &branch) =>
            {
                Self::Noted(branch)
            }
            Some(branch) => Self::Gone(branch),
        }
    }

    pub fn of_a_server(repo: &Repo) -> Self {
        match repo.symbolic_target("HEAD") {
            Some(head) if repo.has_ref(&head) => Self::Own(head),
            Some(head) => Self::Unborn(short(&head).into()),
            None => Self::Unknown,
        }
    }

    /// The branches that are guarded as the default, the likeliest first.
    pub fn candidates(&self) -> Vec<&str> {
        let others =
            |branch: &str| Vec::from_iter(USUAL.into_iter().filter(|name| *name != branch));
        match self {
            Self::Own(branch) => vec![branch],
            Self::Unborn(branch) => [others(branch), vec![branch.as_str()]].concat(),
            Self::Noted(branch) | Self::Gone(branch) => {
                [vec![branch.as_str()], others(branch)].concat()
            }
            Self::Unknown => USUAL.into(),
        }
    }

    pub fn full_names(&self) -> Vec<String> {
        self.candidates().into_iter().map(full_name).collect()
    }
}

/// Without `--prune` the tracking ref of a renamed branch stays, and only FETCH_HEAD tells. The next fetch overwrites
/// that, so a miss is kept until a later fetch finds the branch, or git notes the default afresh.
fn was_missed_by_a_fetch(repo: &Repo, remote: &str, branch: &str) -> bool {
    let Some(noted) = repo.default_noted_at(remote) else {
        return false;
    };
    let key = EventId::of(format!("{remote} {branch}").as_bytes());
    let file = repo.state_dir().join(format!("missed/{key:.32}.json"));
    // Nothing could be later than a time that a wrong clock has put in the future.
    let kept = files::read_json::<Sighting>(&file).filter(|kept| kept.at <= SystemTime::now());
    let fresh = repo.last_sighting(remote, branch);
    let Some(latest) = kept.into_iter().chain(fresh).max_by_key(|one| one.at) else {
        return false;
    };
    let is_missed = !latest.was_found && latest.at > noted;
    if Some(latest) != kept
        && (is_missed || kept.is_some())
        && let Ok(json) = serde_json::to_vec(&latest)
        && let Err(error) = files::replace(&file, &json)
    {
        tracing::warn!("what the last fetch found of {branch} was not kept: {error}");
    }
    is_missed
}
