//! A review that counts for nothing: the ordinary job, in a throwaway repository that borrows our objects.

use std::sync::Arc;

use tempfile::TempDir;

use crate::agent::dispatch::Budget;
use crate::base::error::{Context, Error, Kind, Result};
use crate::base::id::{CommitId, TreeId};
use crate::base::notify::Notify;
use crate::base::path::RepoPath;
use crate::config::Personal;
use crate::git::{Edit, Repo};
use crate::review::change::scope::Scope;
use crate::review::identity::{Subject, SubjectOptions};
use crate::review::summary::Outcome;
use crate::review::{Job, Options};
use crate::rules::history::Mode;
use crate::rules::open::FindingState;
use crate::rules::policy;

pub struct ScratchRepo<'a> {
    lender: &'a Repo,
    repo: Repo,
    base: CommitId,
    head: CommitId,
    _dir: TempDir,
}

/// The story, and the message of both commits. It says nothing of where a change comes from.
const NAME: &str = "change";

impl<'a> ScratchRepo<'a> {
    /// Two new commits: `base` with its edits, then `head`. Both get `committed` as their policy file.
    pub fn new(lender: &'a Repo, committed: Option<&[u8]>, base: (TreeId, &[Edit]), head: TreeId) -> Result<Self> {
        // In a partial clone, only the lender knows where to get what it lacks.
        let files = lender.files(head)?.into_iter().filter(|(_, entry)| entry.mode != Mode::Submodule);
        lender.fetch_missing(files.map(|(_, entry)| entry.id))?;
        lender.fetch_blobs(&lender.changed(base.0, head)?)?;
        let dir = TempDir::with_prefix("git-redteam-").cannot("make a temporary folder")?;
        let repo = lender.lend_to(dir.path())?;
        let file = [Edit { path: RepoPath::new(policy::FILE), new: committed.map(|text| (Mode::File, text.to_vec())) }];
        let base = repo.write_own_commit(repo.edited(repo.edited(base.0, base.1)?, &file)?, &[], NAME)?;
        let head = repo.write_own_commit(repo.edited(head, &file)?, &[base], NAME)?;
        Ok(Self { lender, repo, base, head, _dir: dir })
    }

    /// One pass over the change, with the lender's settings, paid from `budget`.
    pub fn job<'n>(&self, reviewer: Option<&str>, budget: &Arc<Budget>, notify: &'n dyn Notify) -> Result<Job<'n>> {
        let (head, since) = (Some(self.head.to_string()), vec![self.base.to_string()]);
        let options = SubjectOptions { story: Some(NAME.into()), head, since, ..SubjectOptions::default() };
        let mut subject = Subject::resolve(self.repo.clone(), &options)?;
        subject.gate.personal = Personal::load(&self.lender.state_dir())?;
        subject.gate.is_throwaway = true;
        let (scope, reviewer) = (Some(Scope::DiffFrom(self.base.to_string())), reviewer.map(str::to_owned));
        let mut job = Job::new(subject, Options { scope, reviewer, ..Options::default() }, notify)?;
        job.dispatcher.spend_from(budget);
        Ok(job)
    }

    /// Runs the job. One that a limit cuts short has no result.
    pub fn findings(job: &Job<'_>) -> Result<Vec<FindingState>> {
        let summary = job.review()?;
        match summary.message.filter(|_| summary.outcome == Outcome::Escalated) {
            Some(message) => Err(Error::new(Kind::Escalated(summary.reason.unwrap_or("budget")), message)),
            None => Ok(summary.judgement.verdict.findings),
        }
    }
}
