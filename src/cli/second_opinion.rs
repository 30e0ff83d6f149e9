//! Starting a second opinion in the background, and passing on what it found.

use std::env;

use serde_json::json;

use super::CommandOutput;
use crate::base::{Command, Context, Error, Notify, Result, TreeId, clip, one_line, os};
use crate::commands::Summary;
use crate::commands::second_opinion;
use crate::git::Repo;
use crate::review::{ReviewContext, Subject};
use crate::store::{Opinion, Opinions};

/// Whatever goes wrong here, the sign-off stands.
pub fn start_if_due(cx: &ReviewContext<'_>, subject: &Subject, summary: &Summary) {
    let start = || -> Result<()> {
        let Some(opinion) = second_opinion::due(cx, subject, summary)? else {
            return Ok(());
        };
        let repo = subject.gate.repo();
        let Some((lock, log)) = Opinions::of(&repo.state_dir()).claim(&opinion)? else {
            return Ok(());
        };
        // In the common directory, since the worktree may be removed meanwhile.
        Command::new(
            env::current_exe().cannot("find this program's own path")?,
            repo.common_dir(),
        )
        .args(["hook", "second-opinion", &opinion.tree.to_string()])
        .detach(lock, log)
        .cannot("start it in the background")?;
        cx.notify.note(&format!(
            "{} gives a second opinion in the background; it cannot block.",
            opinion.second
        ));
        Ok(())
    };
    if let Err(error) = start() {
        cx.notify
            .warn(&format!("there is no second opinion: {error}"));
    }
}

pub fn run(tree: &str, notify: &dyn Notify) -> Result<CommandOutput> {
    os::leave_terminal();
    let repo = Repo::discover()?;
    let asked = TreeId::parse(tree).and_then(|tree| Opinions::of(&repo.state_dir()).get(tree));
    let opinion = asked.filter(|opinion| opinion.objections.is_none());
    second_opinion::give(
        &repo,
        opinion.ok_or_else(|| Error::usage("no second opinion is due on that tree"))?,
        notify,
    )?;
    CommandOutput::new(0, &json!({"outcome": "given"}), String::new())
}

pub fn show_divergences(notify: &dyn Notify) {
    // A background run writes to a log, where nobody would see it.
    if env::args_os().any(|arg| arg.to_string_lossy().starts_with("--background-run")) {
        return;
    }
    let Ok(repo) = Repo::discover() else { return };
    for opinion in Opinions::of(&repo.state_dir()).take_unseen() {
        let Opinion { second, head, .. } = &opinion;
        let mut text = format!("in a second opinion, {second} would have blocked {head:.7}. ");
        text += "This is advice: the sign-off stands";
        for finding in opinion.objections.iter().flatten() {
            let title = one_line(&finding.title);
            let scenario = one_line(&finding.scenario);
            text += &format!(
                "\n{} at {}: {title}. {}",
                finding.severity,
                finding.place(),
                clip(&scenario, 400)
            );
        }
        notify.warn(&text);
    }
}
