//! `status`.

use super::Done;
use super::args::SubjectArgs;
use crate::model::error::Result;
use crate::model::notify::Notify;
use crate::render::console::Console;
use crate::render::summary::{self, Detail};
use crate::review::summary::Summary;

#[derive(clap::Args)]
pub struct Args {
    /// The commit [default: HEAD]
    #[arg(conflicts_with = "head")]
    rev: Option<String>,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: Args, console: &Console) -> Result<Done> {
    let subject = args.subject.at(args.rev).resolve()?;
    let summary = Summary::of(&subject, subject.judge()?)?;
    summary.judgement.rules.warnings(subject.gate.repo()).iter().for_each(|warning| console.warn(warning));
    Done::new(summary.outcome.exit_code(), &summary, summary::text(&summary, Detail::Rows))
}
