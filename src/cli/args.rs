//! Arguments that several commands share.

use crate::model::error::Result;
use crate::repo::Repo;
use crate::review::Options;
use crate::review::identity::{Naming, Subject};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Which commit, and where it is going")]
pub struct SubjectArgs {
    /// The story whose worktree to use, found by its folder or branch
    #[arg(long, value_name = "ID")]
    pub story: Option<String>,
    /// A commit other than the checked-out one
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,
    /// Stop unless the commit is this one
    #[arg(long, value_name = "SHA")]
    pub expect_head: Option<String>,
    /// The remote that the push is for, or `none` for a bare address [default: where `git push` goes]
    #[arg(long, value_name = "NAME")]
    pub remote: Option<String>,
    /// A commit that the remote has, though no tracking ref says so
    #[arg(long, value_name = "REV")]
    pub since: Vec<String>,
}

impl SubjectArgs {
    /// For commands that also take the commit as an argument.
    pub fn at(self, revision: Option<String>) -> Self {
        Self { head: revision.or(self.head), ..self }
    }

    pub fn resolve(self) -> Result<Subject> {
        let Self { story, head, expect_head, remote, since } = self;
        Subject::resolve(Repo::discover()?, &Naming { story, head, expect_head, remote, since })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "How to review")]
pub struct ReviewArgs {
    /// The agent to use in place of the configured one; `builtin` runs only the built-in checks
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// The cycle that the pass belongs to
    #[arg(long, value_name = "NAME")]
    cycle: Option<String>,
    /// The pass's number [default: the next]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..1_000_000))]
    pass: Option<u32>,
    #[command(flatten)]
    subject: SubjectArgs,
}

impl ReviewArgs {
    pub fn resolve(self) -> Result<(Subject, Options)> {
        let Self { reviewer, cycle, pass, subject } = self;
        Ok((subject.resolve()?, Options { cycle, pass, reviewer }))
    }
}
