//! `loop`.

use super::args::ReviewArgs;
use super::{Done, review};
use crate::drive::looping;
use crate::model::error::Result;
use crate::render::console::Console;
use crate::render::fixes;
use crate::review::Job;

pub fn run(args: ReviewArgs, console: &Console) -> Result<Done> {
    let dry_run = args.dry_run;
    args.run(|subject, options| {
        let mut job = Job::new(subject, options, console)?;
        if dry_run {
            return review::preview(&job);
        }
        let looped = looping::run(&mut job)?;
        super::second_opinion::start_if_due(&job, &looped.fixed.summary);
        Done::new(looped.fixed.summary.outcome.exit_code(), &looped, fixes::looped(&looped))
    })
}
