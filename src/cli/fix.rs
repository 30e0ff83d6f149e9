//! `fix`.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::{CommandOutput, ReviewArgs};
use crate::base::Result;
use crate::commands::fixing::{Fixed, Work};
use crate::commands::{Summary, fixing};
use crate::fix::{Choice, Fixes, HandoffOptions};
use crate::output::{Console, fixes};
use crate::review::ReviewContext;
use crate::trial::reports;

const DRY_RUN: &str = "Call the fixer and prove each fix, but print its patch and commit nothing";

#[derive(clap::Args)]
#[command(mut_arg("dry_run", |flag| flag.help(DRY_RUN)))]
pub struct Args {
    /// The findings to fix [default: every open one that blocks]
    ids: Vec<String>,
    /// Answer the fixer's question on this finding, or say how it is to be fixed
    #[arg(long, value_name = "TEXT", requires = "ids")]
    answer: Option<String>,
    /// Fix the minor findings of a commit that is signed off
    #[arg(long, conflicts_with = "ids")]
    minors: bool,
    /// Close the failures in JUnit reports (a file, a folder or a glob), a list of test ids or a failures.jsonl, one class a commit
    #[arg(long, value_name = "FILE", conflicts_with_all = ["ids", "minors"])]
    from: Option<PathBuf>,
    /// Put the commits on this new branch, and leave yours alone
    #[arg(long, value_name = "NAME", conflicts_with = "dry_run")]
    branch: Option<String>,
    /// Write the commits to this folder as patches, and leave your branch alone
    #[arg(long, value_name = "DIR", conflicts_with = "dry_run")]
    patches: Option<PathBuf>,
    /// Review the commits on a new branch, push it and open a pull request with gh; failing that, write patches
    #[arg(long, conflicts_with = "dry_run")]
    pr: bool,
    #[command(flatten)]
    review: ReviewArgs,
}

pub fn run(args: Args, console: &Console) -> Result<CommandOutput> {
    let dry_run = args.review.dry_run;
    let failures = args.from.map(|path| reports::read(&[path])).transpose()?;
    let work = match (&failures, args.minors, args.ids.as_slice()) {
        (Some(failures), ..) => Work::Failures(failures),
        (_, true, _) => Work::Findings(Choice::Minors),
        (_, _, []) => Work::Findings(Choice::Blocking),
        (_, _, ids) => Work::Findings(Choice::Named(ids)),
    };
    let handoff = HandoffOptions {
        branch: args.branch,
        patches: args.patches,
        pull_request: args.pr,
    };
    args.review.run(console, |subject, options| {
        if let Some(text) = &args.answer
            && !subject.answer(&args.ids, text, std::io::stdin().is_terminal())?
        {
            let nothing = Fixed {
                summary: Summary::of(&subject, subject.judge()?)?,
                fixes: Fixes::default(),
            };
            let said = "The answer is kept. Run the loop on its document again, and the fixer will get it.\n";
            return CommandOutput::new(0, &nothing, said.into());
        }
        let fixed = fixing::fix(
            &ReviewContext::new(&subject, options, console)?,
            &subject,
            &work,
            handoff,
            dry_run,
        )?;
        let shown_all =
            dry_run && !fixed.fixes.patches.is_empty() && fixed.summary.reason().is_none();
        let shown_all = shown_all && fixed.fixes.residuals.is_empty();
        let text = failures.as_ref().map_or_else(
            || fixes::fixed(&fixed),
            |all| fixes::closed(&fixed, all.len()),
        );
        CommandOutput::new(
            if shown_all {
                0
            } else {
                fixed.summary.outcome().exit_code()
            },
            &fixed,
            text,
        )
    })
}
