//! `fix`.

use super::Done;
use super::args::ReviewArgs;
use crate::drive::fixing;
use crate::fix::findings::Choice;
use crate::model::error::Result;
use crate::render::console::Console;
use crate::render::fixes;
use crate::review::Job;

#[derive(clap::Args)]
pub struct Args {
    /// The findings to fix [default: every open one that blocks]
    ids: Vec<String>,
    /// Fix the minor findings of a commit that is signed off
    #[arg(long, conflicts_with = "ids")]
    minors: bool,
    #[command(flatten)]
    review: ReviewArgs,
}

pub fn run(args: Args, console: &Console) -> Result<Done> {
    let dry_run = args.review.dry_run;
    let choice = match (args.minors, args.ids.as_slice()) {
        (true, _) => Choice::Minors,
        (_, []) => Choice::Blocking,
        (_, ids) => Choice::Named(ids),
    };
    args.review.run(|subject, options| {
        let fixed = fixing::fix(&mut Job::new(subject, options, console)?, &choice, dry_run)?;
        let shown_all = dry_run && !fixed.fixes.patches.is_empty() && fixed.summary.reason.is_none();
        Done::new(if shown_all { 0 } else { fixed.summary.outcome.exit_code() }, &fixed, fixes::fixed(&fixed))
    })
}
