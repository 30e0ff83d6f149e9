//! Bringing a proven commit to the user's branch, or leaving it where they can take it.

use std::io::{self, Read};

use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{CommitId, Error, Result, one_line, shell_word};
use crate::git::Repo;
use crate::review::{Subject, Target};
use crate::rules::Delta;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Waiting {
    pub commit: CommitId,
    #[serde(rename = "ref")]
    pub name: String,
    pub why: String,
    /// The command that takes it.
    #[serde(rename = "next")]
    pub take: String,
}

/// Where fixes go, as it was when the run began.
pub enum Landing {
    /// With the branch that it had checked out.
    Worktree(Box<Repo>, Option<String>),
    /// A branch that no worktree has.
    Branch(String),
    /// A ref that the first fix on top of `start` creates.
    NewRef { name: String, start: CommitId },
    /// The commit is no branch's tip.
    Nowhere,
}

impl Landing {
    pub fn of(subject: &Subject) -> Result<Self> {
        let repo = subject.gate.repo();
        if let Target::Documents(documents) = &subject.target {
            // The series never holds the code's commit, so each fix moves it on from its parent.
            return Ok(documents
                .series
                .as_ref()
                .map_or(Self::Nowhere, |series| Self::NewRef {
                    name: series.reference.clone(),
                    start: documents.code,
                }));
        }
        if let Some(start) = subject.line_from {
            let name = super::line::ref_of(subject, start);
            return Ok(Self::NewRef { name, start });
        }
        let Some(named) = &subject.address.head else {
            return Ok(repo.workdir().map_or(Self::Nowhere, |_| {
                Self::Worktree(Box::new(repo.clone()), repo.branch())
            }));
        };
        let branch = named.trim_start_matches("refs/heads/");
        if repo.reference(&format!("refs/heads/{branch}"))?.is_none() {
            return Ok(Self::Nowhere);
        }
        let own = repo.worktree_on(branch)?;
        if own.is_none() && repo.is_checked_out(branch)? {
            return Err(Error::usage(format!(
                "{branch} is checked out in a worktree that has been moved or deleted"
            ))
            .hint("run `git worktree repair` where it is now, or `git worktree prune`"));
        }
        Ok(own.map_or_else(
            || Self::Branch(branch.into()),
            |own| Self::Worktree(Box::new(own), Some(branch.into())),
        ))
    }

    /// Brings the commits `parent..commit`. They get a ref first, so that they are not lost whatever happens next.
    pub fn land(&self, repo: &Repo, parent: CommitId, commit: CommitId) -> Result<Option<Waiting>> {
        let name = format!("refs/redteam/fixes/{commit:.12}");
        repo.update_ref(&name, commit, repo.commit_at(&name)?)?;
        let Err(why) = self.advance(repo, parent, commit) else {
            return repo.delete_ref(&name, commit).map(|()| None);
        };
        // A cherry-pick is right only where the branch that was fixed is checked out.
        let worktree = match self {
            Self::Worktree(own, None) => {
                Some((**own).clone()).filter(|own| own.branch().is_none() && !own.is_bisecting())
            }
            Self::Worktree(_, Some(branch)) | Self::Branch(branch) => repo.worktree_on(branch)?,
            Self::NewRef { .. } | Self::Nowhere => None,
        };
        let is_here = |other: &Repo| {
            other.git_dir() == repo.git_dir()
                && std::env::current_dir().is_ok_and(|here| here.starts_with(other.top()))
        };
        let commits = if repo.commit(commit)?.parents == [parent] {
            name.clone()
        } else {
            format!("{parent:.12}..{name}")
        };
        let take = match worktree {
            Some(own) if is_here(&own) => format!("git cherry-pick --ff {commits}"),
            Some(other) => format!(
                "git -C {} cherry-pick --ff {commits}",
                shell_word(&other.top().to_string_lossy())
            ),
            None => format!("git branch fix-{commit:.7} {name}"),
        };
        Ok(Some(Waiting {
            commit,
            why: one_line(&why.message),
            take,
            name,
        }))
    }

    fn advance(&self, repo: &Repo, parent: CommitId, commit: CommitId) -> Result<()> {
        let (worktree, branch) = match self {
            Self::Worktree(worktree, branch) => (worktree, branch),
            Self::Branch(branch) if repo.is_checked_out(branch)? => {
                return Err(Error::usage(format!(
                    "{branch} has been checked out since the fixer started"
                )));
            }
            Self::Branch(branch) => {
                return repo.create_or_advance(
                    &format!("refs/heads/{branch}"),
                    commit,
                    Some(parent),
                );
            }
            Self::NewRef { name, start } => {
                return repo.create_or_advance(name, commit, (parent != *start).then_some(parent));
            }
            Self::Nowhere => {
                return Err(Error::usage(format!(
                    "{parent:.7} is not checked out, and was not named by a branch"
                )));
            }
        };
        if branch.is_some() && worktree.symbolic_target("HEAD").is_none() {
            return Err(Error::usage(
                "a rebase is under way, and aborting it would drop the fix",
            ));
        }
        if worktree.is_bisecting() {
            return Err(Error::usage(
                "a bisection is under way, and ending it would drop the fix",
            ));
        }
        if worktree.head()? != parent || worktree.branch() != *branch {
            return Err(Error::usage("HEAD has moved since the fixer started"));
        }
        // Git would update the files first, and leave the fix half applied.
        if let Some(lock) = branch
            .iter()
            .map(|name| repo.common_dir().join(format!("refs/heads/{name}.lock")))
            .find(|lock| lock.exists())
        {
            return Err(Error::usage(format!(
                "another git process holds {}",
                lock.display()
            )));
        }
        // Git would put a file back that the user has deleted; that is their change too.
        let changed = repo.changed(repo.commit(parent)?.tree, repo.commit(commit)?.tree)?;
        let uncommitted = worktree
            .uncommitted_among(&changed.iter().map(|delta| &delta.path).collect::<Vec<_>>())?;
        if let Some(delta) = changed.iter().find(|delta| {
            uncommitted
                .iter()
                .any(|path| path.as_bytes() == delta.path.as_bytes())
        }) {
            return Err(Error::usage(format!(
                "{} has an uncommitted change; commit that first",
                delta.path
            )));
        }
        check_room(worktree, &changed)?;
        worktree.fast_forward(commit)
    }
}

/// Git removes a file before it writes the new one, and leaves half of that when the disk is full. So as much is written
/// first, to a file that has no name.
fn check_room(worktree: &Repo, changed: &[Delta]) -> Result<()> {
    /// For a file's last block, and the folders on its way.
    const SLACK: u64 = 16 << 10;
    let mut bytes = 0;
    for entry in changed.iter().filter_map(|delta| delta.new) {
        // A checkout may turn each line feed into two bytes.
        bytes += worktree.blob_size(entry.id)? * 2 + SLACK;
    }
    tempfile::tempfile_in(worktree.top())
        .and_then(|mut trial| io::copy(&mut io::repeat(b'x').take(bytes), &mut trial))
        .map(drop)
        .map_err(|cause| Error::io(format!("its files cannot be written: {cause}")))
}
