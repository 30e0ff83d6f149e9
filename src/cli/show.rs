//! `show`.

use super::Done;
use super::args::SubjectArgs;
use crate::model::error::{Error, Result};
use crate::render::finding;
use crate::render::summary::{self, Detail};
use crate::review::decide::Named;
use crate::review::summary::{ShownFinding, ShownGap, Summary};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a finding or gap, or a commit [default: HEAD]
    #[arg(value_name = "ID|REV")]
    what: Option<String>,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: Args) -> Result<Done> {
    let mut subject = args.subject.clone().resolve()?;
    if let Some(what) = args.what {
        let judgement = subject.judge()?;
        let verdict = &judgement.verdict;
        let is_commit = subject.gate.repo().try_resolve(&what)?.is_some();
        match subject.look_up(&judgement, &what, !is_commit)? {
            Some((Named::Finding(found), commit)) => {
                let shown = ShownFinding::anywhere(&subject, &judgement, *found, commit)?;
                return Done::new(
                    0,
                    &shown,
                    blocks(finding::in_full(&shown), shown.blocks().then(|| summary::choices(verdict))),
                );
            }
            Some((Named::Gap(gap), _)) => {
                let shown = ShownGap::anywhere(&subject.gate, &judgement, gap)?;
                return Done::new(
                    0,
                    &shown,
                    blocks(finding::gap(&shown), shown.ruling.is_none().then(|| summary::choices(verdict))),
                );
            }
            None if is_commit => subject = args.subject.at(Some(what)).resolve()?,
            None => {
                return Err(Error::usage(format!("`{what}` names no finding, gap or commit"))
                    .hint("`git redteam log --all` lists what has been recorded"));
            }
        }
    }
    let summary = Summary::of(&subject, subject.judge()?)?;
    Done::new(0, &summary, summary::text(&summary, Detail::All))
}

fn blocks(first: String, advice: Option<String>) -> String {
    advice.filter(|advice| !advice.is_empty()).map_or(first.clone(), |advice| format!("{first}\n{advice}"))
}
