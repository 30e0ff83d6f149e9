//! `loop`.

use super::{CommandOutput, ReviewArgs, review};
use crate::base::Result;
use crate::commands::looping;
use crate::output::{Console, fixes};
use crate::review::ReviewContext;

pub fn run(args: ReviewArgs, console: &Console) -> Result<CommandOutput> {
    let dry_run = args.dry_run;
    args.run(|subject, options| {
        let cx = ReviewContext::new(&subject, options, console)?;
        if dry_run {
            return review::preview(&cx, &subject);
        }
        let looped = looping::run(&cx, &subject)?;
        super::second_opinion::start_if_due(&cx, &subject, &looped.fixed.summary);
        CommandOutput::new(looped.fixed.summary.outcome().exit_code(), &looped, fixes::looped(&looped))
    })
}
