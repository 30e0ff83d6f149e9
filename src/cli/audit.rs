//! `audit`.

use std::path::PathBuf;

use super::{CommandOutput, ReviewArgs};
use crate::base::{Notify, Result, shell_word};
use crate::commands::audit;
use crate::output;
use crate::output::Console;
use crate::review::{Options, ReviewContext, Scope};

#[derive(clap::Args)]
pub struct Args {
    /// Audit from its merge base [default: the last release; for unpublished commits where no tag needs an audit, the published base]
    rev: Option<String>,
    /// Audit a plan or any other document, committed or not
    #[arg(long, value_name = "PATH", conflicts_with = "rev")]
    file: Option<PathBuf>,
    #[command(flatten)]
    review: ReviewArgs,
}

pub fn run(args: Args, console: &Console) -> Result<CommandOutput> {
    let dry_run = args.review.dry_run;
    args.review.run(console, |subject, options| {
        let subject = super::review::subject_of(subject, args.file.as_deref(), None, None)?;
        let reach = audit::reach(&subject, console)?;
        if let (None, Some(reach)) = (&args.rev, &reach) {
            console.note(&format!("auditing {}", output::audit::extent(reach)));
        }
        let scope = args.rev.map_or_else(
            || audit::default_scope(&subject, reach.as_ref()),
            Scope::DiffFrom,
        );
        let cx = ReviewContext::new(
            &subject,
            Options {
                scope: Some(scope.clone()),
                ..options
            },
            console,
        )?;
        if dry_run {
            console.note("this is the size of one part; an audit has five");
            return super::review::preview(&cx, &subject);
        }
        let verb = match (&args.file, &scope) {
            (Some(file), _) => format!("audit --file {}", shell_word(&file.to_string_lossy())),
            (None, Scope::DiffFrom(rev)) => format!("audit {}", shell_word(rev)),
            (None, _) => "audit".into(),
        };
        let audit = audit::run(&cx, &subject, &scope, &verb)?;
        CommandOutput::new(
            audit.summary.outcome().exit_code(),
            &audit,
            output::audit::text(&audit),
        )
    })
}
