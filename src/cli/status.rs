//! `status`.

use std::time::Duration;

use super::Done;
use super::args::SubjectArgs;
use crate::gate::running::{self, Review};
use crate::model::error::Result;
use crate::model::notify::Notify;
use crate::render::board;
use crate::render::console::Console;
use crate::render::style::indented;
use crate::render::summary::{self, Detail};
use crate::review::identity::Subject;
use crate::review::summary::Summary;
use crate::store::background::Background;

#[derive(clap::Args)]
pub struct Args {
    /// The commit [default: HEAD]
    #[arg(conflicts_with = "head")]
    rev: Option<String>,
    /// First wait for any review of it that is running
    #[arg(long)]
    wait: bool,
    /// Show the board of all stories, as `story list` does
    #[arg(long, conflicts_with_all = ["rev", "wait", "SubjectArgs"])]
    all: bool,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: Args, console: &Console) -> Result<Done> {
    if args.all {
        return super::story::list();
    }
    let subject = args.subject.at(args.rev).resolve()?;
    if args.wait {
        wait(&subject, console)?;
    }
    let mut summary = Summary::of(&subject, subject.judge()?)?;
    let (repo, head) = (subject.gate.repo(), summary.head);
    let running = running::bearing_on(repo, &summary.judgement.verdict);
    let next = subject.gate.next(&summary.judgement.verdict, &subject.address)?;
    summary.set_next(next.map(|next| running::or_wait(next, &running, head, &subject.address)));
    let log = Some(Background::of(&repo.state_dir()).log(head)).filter(|log| log.exists());
    let note = match &log {
        Some(log) if running.is_empty() && !summary.judgement.verdict.is_covered() => {
            indented(&format!("A review in the background ended without covering it. See {}", log.display()), "  ")
        }
        _ => board::running(&running),
    };
    summary.judgement.rules.warnings(subject.gate.repo()).iter().for_each(|warning| console.warn(warning));
    let text = summary::text_with(&summary, Detail::Rows, note);
    let mut done = Done::new(summary.outcome.exit_code(), &summary, text)?;
    (done.json["running"], done.json["log"]) =
        (serde_json::json!(running), log.map(|log| log.display().to_string()).into());
    Ok(done)
}

/// The story's other commits count too: the review of one that was since reworded may be carried.
fn wait(subject: &Subject, console: &Console) -> Result<()> {
    let verdict = subject.judge()?.verdict;
    let matters = |review: &Review| review.bears_on(&verdict) || review.story == subject.identity.story;
    let mut progress = None;
    while let Some(review) = running::all(subject.gate.repo()).into_iter().find(matters) {
        progress.get_or_insert_with(|| console.working(&format!("Waiting for the review of {:.7}", review.head)));
        std::thread::sleep(Duration::from_millis(100));
    }
    subject.gate.store().refresh()
}
