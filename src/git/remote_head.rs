//! What can be known of a remote's default branch. Git notes it when it clones, and no fetch follows a rename.

use std::path::Path;
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Repo;

/// What a fetch showed of a branch.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub at: SystemTime,
    pub was_found: bool,
}

/// A remote's own word on its branches.
pub struct Advertised {
    /// `None` where its HEAD names no commit, as before the first push.
    pub default: Option<String>,
    pub has_the_branch: bool,
}

impl Repo {
    /// The branch that `refs/remotes/REMOTE/HEAD` names.
    pub fn noted_default(&self, remote: &str) -> Option<String> {
        let prefix = format!("refs/remotes/{remote}/");
        let target = self.symbolic_target(&format!("{prefix}HEAD"))?;
        target.strip_prefix(&prefix).map(str::to_owned)
    }

    /// The tracking ref that `name`, as `upstream/HEAD`, stands for.
    pub fn followed(&self, name: &str) -> String {
        let target = self.symbolic_target(&format!("refs/remotes/{name}"));
        let target = target
            .as_deref()
            .and_then(|full| full.strip_prefix("refs/remotes/"));
        target.unwrap_or(name).to_owned()
    }

    /// When git wrote that note. A reftable does not tell.
    pub fn default_noted_at(&self, remote: &str) -> Option<SystemTime> {
        written(&self.common_dir.join(format!("refs/remotes/{remote}/HEAD")))
    }

    /// What the last fetch showed of `branch`. `None` if it did not look for it.
    pub fn last_sighting(&self, remote: &str, branch: &str) -> Option<Sighting> {
        let (at, path) = [&self.git_dir, &self.common_dir]
            .map(|dir| dir.join("FETCH_HEAD"))
            .into_iter()
            .filter_map(|path| Some((written(&path)?, path)))
            .max()?;
        let listing = std::fs::read(path).ok()?;
        let listing = String::from_utf8_lossy(&listing);
        let mut fetched = Vec::from_iter(listing.lines().filter_map(Fetched::parse));
        // Git leaves a final `.git` out there, and a folder may exist under either name.
        let is_ours = |address: &&str| {
            self.is_fetched_from(remote, address)
                || self.is_fetched_from(remote, &format!("{address}.git"))
        };
        let addresses = fetched.iter().map(|one| one.address).unique();
        let ours = Vec::from_iter(addresses.filter(is_ours));
        fetched.retain(|one| ours.contains(&one.address));
        let was_found = fetched.iter().any(|one| one.branch == branch);
        let was_sought =
            fetched.iter().any(|one| one.is_by_refspec) && self.fetches(remote, branch);
        (was_found || was_sought).then_some(Sighting { at, was_found })
    }

    /// Whether a plain fetch from `remote` asks for `branch`.
    pub fn fetches(&self, remote: &str, branch: &str) -> bool {
        let refspecs = self.strings(&format!("remote.{remote}.fetch"));
        let name = format!("refs/heads/{branch}");
        let matches = |source: &str| match source.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => source == name || source == branch,
        };
        let mut excluded = refspecs.iter().filter_map(|one| one.strip_prefix('^'));
        refspecs.iter().any(|one| matches(source_of(one))) && !excluded.any(matches)
    }

    /// The refspec that asks for `branch` by name, as a single-branch clone has.
    pub fn refspec_naming(&self, remote: &str, branch: &str) -> Option<String> {
        self.strings(&format!("remote.{remote}.fetch"))
            .into_iter()
            .find(|one| source_of(one).trim_start_matches("refs/heads/") == branch)
    }

    /// Asks the remote for its default branch, and whether it has `branch`. `None` if it does not answer at once.
    pub fn advertised(&self, remote: &str, branch: &str) -> Option<Advertised> {
        let name = format!("refs/heads/{branch}");
        let listed = self
            .list_within(
                &["--symref", "--", remote, "HEAD", &name],
                Duration::from_secs(3),
            )
            .ok()?;
        let default = listed.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        let ending = format!("\t{name}");
        Some(Advertised {
            default: default.map(str::to_owned),
            has_the_branch: listed.lines().any(|line| line.ends_with(&ending)),
        })
    }
}

fn written(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn source_of(refspec: &str) -> &str {
    let source = refspec.split(':').next().unwrap_or_default();
    source.trim_start_matches('+')
}

/// A branch in FETCH_HEAD.
struct Fetched<'a> {
    branch: &'a str,
    address: &'a str,
    /// A branch that was named on the command line is never marked `not-for-merge`.
    is_by_refspec: bool,
}

impl<'a> Fetched<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (mark, rest) = line.split_once("\tbranch '")?;
        let (branch, address) = rest.split_once("' of ")?;
        Some(Self {
            branch,
            address,
            is_by_refspec: mark.ends_with("not-for-merge"),
        })
    }
}
