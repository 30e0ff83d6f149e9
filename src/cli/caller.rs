//! `brief` and `submit`: the two ends of a review, for a caller that starts its own agent.

use std::io::Read;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::review::Target;
use super::{CommandOutput, ReviewArgs, review};
use crate::agent::dispatch::caller::Handout;
use crate::base::{Context, Notify, Result, count, decode_exactly};
use crate::commands;
use crate::git::Repo;
use crate::output::Console;
use crate::review::{Options, ReviewContext, Scope, Subject, handover};

#[derive(clap::Args)]
pub struct BriefArgs {
    /// As for `review`
    target: Option<Target>,
    /// A design, a plan or any other document, in place of the commit
    #[arg(long, value_name = "PATH", conflicts_with_all = ["target", "scope"])]
    file: Option<PathBuf>,
    /// `full`, `diff-from:REV` or `paths:GLOB` [default: what the next push still lacks]
    #[arg(long)]
    scope: Option<Scope>,
    #[command(flatten)]
    review: ReviewArgs,
}

#[derive(clap::Args)]
pub struct SubmitArgs {
    /// The agent's report; `-` for standard input
    file: PathBuf,
}

#[derive(Serialize, JsonSchema)]
pub struct Briefs {
    /// Always `briefed`. With nothing to hand out, `brief` answers as `review` does.
    outcome: &'static str,
    #[serde(flatten)]
    first: Handout,
    /// Other briefs, which may be answered at the same time.
    more: Vec<Handout>,
}

pub fn brief(args: BriefArgs, console: &Console) -> Result<CommandOutput> {
    let dry_run = args.review.dry_run;
    args.review.run(console, |subject, options| {
        let scope = args.scope.or(args.target.map(|_| Scope::Full));
        let subject =
            review::subject_of(subject, args.file.as_deref(), args.target, scope.as_ref())?;
        let implementation = args.target == Some(Target::Implementation);
        let cx = handover::start(
            &subject,
            Options {
                scope,
                implementation,
                ..options
            },
            console,
        )?;
        if dry_run {
            review::preview(&cx, &subject)
        } else {
            hand_out(&cx, &subject, console)
        }
    })
}

fn hand_out(cx: &ReviewContext<'_>, subject: &Subject, console: &Console) -> Result<CommandOutput> {
    let summary = commands::review::run(cx, subject)?;
    let mut handouts = cx.dispatcher.caller.borrow().handed_out.clone().into_iter();
    let Some(first) = handouts.next() else {
        return review::done(&summary);
    };
    let agent = format!("a fresh agent that works in {}", first.snapshot.display());
    console.note(&format!(
        "Give this brief to {agent}, then run `git redteam submit FILE` on its report."
    ));
    if handouts.len() > 0 {
        console.note(&format!(
            "{} will follow; --json gives them all at once.",
            count(handouts.len(), "more brief")
        ));
    }
    let text = first.brief.clone();
    CommandOutput::new(
        0,
        &Briefs {
            outcome: "briefed",
            first,
            more: handouts.collect(),
        },
        text,
    )
}

pub fn submit(args: &SubmitArgs, console: &Console) -> Result<CommandOutput> {
    let report = decode_exactly(&args.file.display().to_string(), &read(&args.file)?)?;
    let (cx, subject) = handover::resume(&Repo::discover()?, report, console)?;
    review::done(&commands::review::run(&cx, &subject)?)
}

/// What goes past the limit on an agent's output is not read, so such a report is refused as cut off.
fn read(path: &Path) -> Result<Vec<u8>> {
    let what = format_args!("read {}", path.display());
    let input: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).cannot(what)?)
    };
    let mut bytes = Vec::new();
    input
        .take(crate::agent::MOST_OUTPUT as u64)
        .read_to_end(&mut bytes)
        .cannot(what)?;
    Ok(bytes)
}
