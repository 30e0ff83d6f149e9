//! Handing fixes over on a new branch, as patches or in a pull request, with the user's own branch left alone.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::Fixes;
use super::landing::Landing;
use crate::base::error::{Context, Error, Result};
use crate::base::id::CommitId;
use crate::base::markdown::code_span;
use crate::base::process::{Command, interrupt, os};
use crate::base::text::{count, one_line};
use crate::review::Job;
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
    pub fn plan(job: &Job<'_>, mut options: HandoffOptions) -> Result<Option<Self>> {
        let (repo, start, unique) = (job.gate().repo(), job.subject.identity.head, random_hex(3)?);
        if options.pull_request {
            options.branch.get_or_insert_with(|| format!("redteam/fix-{start:.7}-{unique}"));
        }
        if let Some(dir) = &mut options.patches {
            *dir = std::path::absolute(&dir).cannot("find the folder for the patches")?;
            if dir.ancestors().any(Path::is_file) || !patches_in(dir).is_empty() {
                return Err(Error::usage(format!("{} holds patches already, or is no folder", dir.display()))
                    .hint("name a new folder"));
            }
        }
        let name = match &options.branch {
            Some(branch) => repo.check_new_branch(branch).map(|()| format!("refs/heads/{branch}"))?,
            None if options.patches.is_some() => format!("refs/redteam/fixes/on-{start:.7}-{unique}"),
            None => return Ok(None),
        };
        Ok(Some(Self { options, start, name }))
    }

    pub fn landing(&self) -> Landing {
        Landing::NewRef { name: self.name.clone(), start: self.start }
    }

    /// For a run that ends in an error.
    pub fn say_where(&self, job: &Job<'_>) {
        if job.subject.identity.head != self.start {
            job.notify.warn(&format!("the fixes that were proven so far are on {}", self.name));
        }
    }

    /// `None` if no fix was made. Patches that stand in for a pull request go under `folder`.
    pub fn deliver(&self, job: &mut Job<'_>, fixes: &Fixes, folder: &Path) -> Result<Option<Handed>> {
        let tip = job.subject.identity.head;
        if tip == self.start {
            return Ok(None);
        }
        let mut handed = Handed { branch: self.options.branch.clone(), ..Handed::default() };
        let from = job.subject.address.head.clone().or_else(|| job.gate().repo().branch());
        if let Some(branch) = &self.options.branch {
            job.subject.address.head = Some(branch.clone());
            match self.options.pull_request.then(|| open_pull_request(job, branch, from, fixes)).transpose() {
                Ok(address) => handed.pull_request = address,
                Err(error) => handed.fallback = interrupt::check().map(|()| Some(error.message))?,
            }
        }
        let repo = job.gate().repo();
        if let Some(dir) = self.options.patches.clone().or(handed.fallback.as_ref().map(|_| folder.join("patches"))) {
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
    let mut patches: Vec<_> = paths_in(dir).filter(|path| path.extension().is_some_and(|end| end == "patch")).collect();
    patches.sort();
    patches
}

/// Reviews the branch, pushes it through the hooks and returns the request's address. `from` is the branch that was fixed.
fn open_pull_request(job: &Job<'_>, branch: &str, from: Option<String>, fixes: &Fixes) -> Result<String> {
    let (repo, address) = (job.gate().repo(), &job.subject.address);
    let gh = os::find_program("gh").ok_or_else(|| Error::usage("gh is not on PATH"))?;
    let remote = address.remote.clone().or_else(|| repo.push_remote(from.as_deref()));
    let remote = remote.ok_or_else(|| Error::usage("there is no remote to push to"))?;
    if !job.review()?.judgement.verdict.is_signed_off() {
        return Err(Error::usage(format!("{branch} is not signed off, so it was not pushed")));
    }
    repo.push_branch(&remote, branch)?;

    let kept: Vec<_> = fixes.attempts.iter().filter_map(|attempt| Some((attempt.fix?, attempt))).collect();
    let mut body = String::from("Each commit is one fix, with its proof in its trailers.\n\n");
    body.extend(kept.iter().map(|(commit, attempt)| format!("- {commit:.12} {}\n", code_span(&attempt.summary))));
    body.extend((!fixes.residuals.is_empty()).then_some("\nStill open:\n\n"));
    body.extend(fixes.residuals.iter().map(|residual| format!("- {}\n", code_span(&residual.class))));
    let title = format!("Fix {}", count(kept.len(), "defect"));
    let base =
        from.filter(|from| repo.reference(&format!("refs/remotes/{remote}/{from}")).is_ok_and(|id| id.is_some()));
    let command = Command::new(gh, repo.top())
        .args(["pr", "create", "--head", branch, "--title", &title, "--body-file", "-"])
        .args(base.iter().flat_map(|base| ["--base", base]))
        .env("GH_PROMPT_DISABLED", "1");
    let failed = |why: String| Error::usage(format!("{branch} was pushed, but `gh pr create` {why}"));
    let output =
        command.stdin(body).bounded(Duration::from_secs(120), 1 << 20).run().map_err(|why| failed(why.to_string()))?;
    if !output.status.success() {
        return Err(failed(output.describe_failure()));
    }
    Ok(one_line(output.text().trim().lines().last().unwrap_or_default()))
}
