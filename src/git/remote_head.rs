//! What can be known of a remote's default branch. Git notes it when it clones, and no fetch follows a rename.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use super::Repo;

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

    /// Whether a fetch of all branches, since the default was noted, did not find `branch`. Without `--prune` its
    /// tracking ref stays, and only FETCH_HEAD tells.
    pub fn was_missed_by_a_fetch(&self, remote: &str, branch: &str) -> bool {
        let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let Some(noted) = written(&self.common_dir.join(format!("refs/remotes/{remote}/HEAD")))
        else {
            return false;
        };
        let latest = [&self.git_dir, &self.common_dir]
            .map(|dir| dir.join("FETCH_HEAD"))
            .into_iter()
            .filter_map(|path| Some((written(&path)?, path)))
            .max();
        let Some((_, path)) = latest.filter(|(fetched, _)| *fetched > noted) else {
            return false;
        };
        let listing = std::fs::read(path).unwrap_or_default();
        addresses_without(&String::from_utf8_lossy(&listing), branch)
            // Git leaves a final `.git` out there, and a folder may exist under either name.
            .flat_map(|address| [address.to_owned(), format!("{address}.git")])
            .any(|address| self.is_fetched_from(remote, &address))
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

/// The addresses whose branches a FETCH_HEAD lists in full, and without `branch`. A branch that was named on the
/// command line is never marked `not-for-merge`, so that mark shows a fetch of them all.
fn addresses_without<'a>(
    listing: &'a str,
    branch: &str,
) -> impl Iterator<Item = &'a str> + use<'a> {
    #[derive(Default)]
    struct Seen {
        is_full: bool,
        has_it: bool,
    }
    let mut by_address: HashMap<&str, Seen> = HashMap::new();
    for line in listing.lines() {
        let Some((mark, rest)) = line.split_once("\tbranch '") else {
            continue;
        };
        let Some((name, address)) = rest.split_once("' of ") else {
            continue;
        };
        let seen = by_address.entry(address).or_default();
        seen.is_full |= mark.ends_with("not-for-merge");
        seen.has_it |= name == branch;
    }
    by_address
        .into_iter()
        .filter(|(_, seen)| seen.is_full && !seen.has_it)
        .map(|(address, _)| address)
}
