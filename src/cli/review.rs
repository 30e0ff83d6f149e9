//! `review` and `diff-from`.

use super::Done;
use super::args::ReviewArgs;
use crate::model::error::Result;
use crate::render;
use crate::render::console::Console;
use crate::render::summary::{self, Detail};
use crate::review::scope::Scope;
use crate::review::summary::Summary;
use crate::review::{Job, Options};

#[derive(clap::Args)]
pub struct Args {
    /// Make one pass over this, whatever has been reviewed before
    target: Option<Target>,
    /// `full`, `diff-from:REV` or `paths:GLOB[,GLOB]` [default: full]
    #[arg(long, requires = "target")]
    scope: Option<Scope>,
    #[command(flatten)]
    review: ReviewArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// The code of the commit
    Implementation,
}

#[derive(clap::Args)]
pub struct DiffFromArgs {
    /// A branch, tag or commit
    rev: String,
    #[command(flatten)]
    review: ReviewArgs,
}

pub fn run(args: Args, console: &Console) -> Result<Done> {
    review(args.review, args.target.map(|_| args.scope.unwrap_or(Scope::Full)), console)
}

pub fn diff_from(args: DiffFromArgs, console: &Console) -> Result<Done> {
    review(args.review, Some(Scope::DiffFrom(args.rev)), console)
}

fn review(args: ReviewArgs, scope: Option<Scope>, console: &Console) -> Result<Done> {
    let dry_run = args.dry_run;
    args.run(|subject, options| {
        let job = Job::new(subject, Options { scope, ..options }, console)?;
        if dry_run { preview(&job) } else { done(&job.review()?) }
    })
}

pub fn preview(job: &Job<'_>) -> Result<Done> {
    let preview = job.preview()?;
    Done::new(0, &preview, render::preview::text(&preview))
}

pub fn done(summary: &Summary) -> Result<Done> {
    Done::new(summary.outcome.exit_code(), summary, summary::text(summary, Detail::Open))
}
