//! Handing fixes over on a new branch, as patches or in a pull request, with the user's own branch left alone.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Fixes, Landing};
use crate::base::markdown::code_span;
use crate::base::{
    Command, CommitId, Context, Error, Notify, Result, count, interrupt, one_line, os,
};
use crate::git::Repo;
use crate::review::Subject;
use crate::store::files::paths_in;
use crate::store::random_hex;

/// What the user asked for.
#[derive(Default)]
pub struct HandoffOptions {
    pub branch: Option<String>,
    pub patches: Option<PathBuf>,
    pub pull_request: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Handed {
    pub branch: Option<String>,
    /// The files, in order.
    pub patches: Vec<PathBuf>,
    /// Its address.
    pub pull_request: Option<String>,
    /// Why patches stand in for the pull request.
    pub fallback: Option<String>,
}

pub struct Handoff {
    options: HandoffOptions,
    start: CommitId,
    /// The ref that collects the commits.
    name: String,
}

impl Handoff {
    /// `None` if fixes are to land in place. What would fail at the end fails now, before a model is paid.
    pub fn plan(subject: &Subject, mut options: HandoffOptions) -> Result<Option<Self>> {
        let repo = subject.gate.repo();
        let start = subject.head();
        let unique = random_hex(3)?;
        if options.pull_request {
            options
                .branch
                .get_or_insert_with(|| format!("redteam/fix-{start:.7}-{unique}"));
        }
        if let Some(dir) = &mut options.patches {
            *dir = std::path::absolute(&dir).cannot("find the folder for the patches")?;
            if dir.ancestors().any(Path::is_file) || !patches_in(dir).is_empty() {
                return Err(Error::usage(format!(
                    "{} holds patches already, or is no folder",
                    dir.display()
                ))
                .hint("name a new folder"));
            }
        }
        let name = match &options.branch {
            Some(branch) => repo
                .check_new_branch(branch)
                .map(|()| format!("refs/heads/{branch}"))?,
            None if options.patches.is_some() => {
                format!("refs/redteam/fixes/on-{start:.7}-{unique}")
            }
            None => return Ok(None),
        };
        Ok(Some(Self {
            options,
            start,
            name,
        }))
    }

    pub fn landing(&self) -> Landing {
        Landing::NewRef {
            name: self.name.clone(),
            start: self.start,
        }
    }

    /// For a run that ends in an error.
    pub fn say_where(&self, head: CommitId, notify: &dyn Notify) {
        if head != self.start {
            notify.warn(&format!(
                "the fixes that were proven so far are on {}",
                self.name
            ));
        }
    }

    /// The last fix, as later commands must name it.
    pub fn on_its_branch(&self, subject: &Subject) -> Subject {
        let mut subject = subject.clone();
        if self.options.branch.is_some() && subject.head() != self.start {
            subject.address.head.clone_from(&self.options.branch);
        }
        subject
    }

    /// `None` if no fix was made. `review` says whether the fixes are signed off, which a pull request needs.
    /// Patches that stand in for one go under `folder`.
    pub fn deliver(
        &self,
        subject: &Subject,
        fixes: &Fixes,
        folder: &Path,
        review: impl FnOnce() -> Result<bool>,
    ) -> Result<Option<Handed>> {
        let tip = subject.head();
        if tip == self.start {
            return Ok(None);
        }
        let mut handed = Handed {
            branch: self.options.branch.clone(),
            ..Handed::default()
        };
        if let Some(branch) = &self.options.branch
            && self.options.pull_request
        {
            match open_pull_request(subject, branch, fixes, review) {
                Ok(address) => handed.pull_request = Some(address),
                Err(error) => handed.fallback = interrupt::check().map(|()| Some(error.message))?,
            }
        }
        let repo = subject.gate.repo();
        if let Some(dir) = self
            .options
            .patches
            .clone()
            .or(handed.fallback.as_ref().map(|_| folder.join("patches")))
        {
            repo.write_patches(self.start, tip, &dir)?;
            handed.patches = patches_in(&dir);
        }
        if handed.branch.is_none() {
            repo.delete_ref(&self.name, tip)?;
        }
        Ok(Some(handed))
    }
}

fn patches_in(dir: &Path) -> Vec<PathBuf> {
    paths_in(dir)
        .filter(|path| path.extension().is_some_and(|end| end == "patch"))
        .sorted()
        .collect()
}

/// Reviews the branch, pushes it through the hooks and returns the request's address.
fn open_pull_request(
    subject: &Subject,
    branch: &str,
    fixes: &Fixes,
    review: impl FnOnce() -> Result<bool>,
) -> Result<String> {
    let repo = subject.gate.repo();
    let from = subject.address.head.clone().or_else(|| repo.branch());
    let gh = os::find_program("gh").ok_or_else(|| Error::usage("gh is not on PATH"))?;
    let remote = subject
        .address
        .remote
        .clone()
        .or_else(|| repo.push_remote(from.as_deref()));
    let remote = remote.ok_or_else(|| Error::usage("there is no remote to push to"))?;
    if !review()? {
        return Err(Error::usage(format!(
            "{branch} is not signed off, so it was not pushed"
        )));
    }
    repo.push_branch(&remote, branch)?;

    let kept: Vec<_> = fixes
        .attempts
        .iter()
        .filter_map(|attempt| Some((attempt.fix?, attempt)))
        .collect();
    let mut body = String::from("Each commit is one fix, with its proof in its trailers.\n\n");
    body.extend(
        kept.iter()
            .map(|(commit, attempt)| format!("- {commit:.12} {}\n", code_span(&attempt.summary))),
    );
    if !fixes.residuals.is_empty() {
        body += "\nStill open:\n\n";
    }
    body.extend(
        fixes
            .residuals
            .iter()
            .map(|residual| format!("- {}\n", code_span(&residual.class))),
    );
    let title = format!("Fix {}", count(kept.len(), "defect"));
    let command = Command::new(gh, repo.top())
        .args(["pr", "create"])
        .args(route(repo, &remote, branch, from.as_deref()))
        .args(["--title", &title, "--body-file", "-"])
        .env("GH_PROMPT_DISABLED", "1");
    let failed =
        |why: String| Error::usage(format!("{branch} was pushed, but `gh pr create` {why}"));
    let output = command
        .stdin(body)
        .bounded(Duration::from_secs(120), 1 << 20)
        .run()
        .map_err(|why| failed(why.to_string()))?;
    if !output.status.success() {
        return Err(failed(output.describe_failure()));
    }
    Ok(one_line(
        output.text().trim().lines().last().unwrap_or_default(),
    ))
}

/// The flags that tell gh where `branch` was pushed and where it is to be merged: into `from`, if that is published.
fn route(repo: &Repo, remote: &str, branch: &str, from: Option<&str>) -> Vec<String> {
    let base_on =
        |remote: &str| from.filter(|from| repo.has_ref(&format!("refs/remotes/{remote}/{from}")));
    let mut head = branch.to_owned();
    let mut base = base_on(remote);
    let mut inside = None;
    if let Some(fork) = repo.pushes_to(remote)
        && let Some((target, owner)) = target_of_gh(repo)
        && !owner.eq_ignore_ascii_case(&fork.owner)
    {
        if base.is_some() && base_on(&target).is_none() {
            // Only the fork has the branch that the fixes are for.
            inside = Some(format!("{}/{}/{}", fork.host, fork.owner, fork.name));
        } else {
            head = format!("{}:{branch}", fork.owner);
            base = base_on(&target);
        }
    }
    let mut flags = vec!["--head".into(), head];
    if let Some(base) = base {
        flags.extend(["--base".into(), base.into()]);
    }
    if let Some(fork) = inside {
        flags.extend(["--repo".into(), fork]);
    }
    flags
}

/// The remote in which gh opens a pull request when it is told none, and the owner of that repository.
fn target_of_gh(repo: &Repo) -> Option<(String, String)> {
    let remotes = ["upstream", "github", "origin"]
        .map(String::from)
        .into_iter()
        .chain(repo.remotes());
    let mut hosted: Vec<_> = remotes
        .filter_map(|name| Some((repo.fetches_from(&name)?.owner, name)))
        .collect();
    // `gh repo set-default` leaves `base`, or OWNER/NAME for a repository that no remote names.
    let chosen = |name: &str| repo.config(&format!("remote.{name}.gh-resolved"));
    hosted.sort_by_key(|(_, name)| chosen(name).is_none());
    let (owner, name) = hosted.into_iter().next()?;
    let other = chosen(&name).and_then(|full| full.rsplit('/').nth(1).map(String::from));
    Some((name, other.unwrap_or(owner)))
}
