//! `story new`, `story list` and `story done`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::CommandOutput;
use crate::base::{Notify, Result};
use crate::commands::board::Row;
use crate::commands::next::{Next, Situation};
use crate::gate::{Destination, Gate};
use crate::git::Repo;
use crate::output::board;
use crate::output::style::next_line;
use crate::review::prompt::threat;
use crate::setup::story::new::NewStory;
use crate::setup::story::{done, new};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a branch and a worktree for story ID
    New {
        id: String,
        /// Where the branch starts [default: the trunk]
        #[arg(long, value_name = "REV")]
        from: Option<String>,
        /// The branch; one that exists, here or on a remote, is checked out [default: story/ID]
        #[arg(long, value_name = "NAME")]
        branch: Option<String>,
        /// The worktree's folder [default: REPOSITORY.stories/ID]
        #[arg(long, value_name = "DIR")]
        path: Option<PathBuf>,
        /// A file that says what the story is meant to do; every agent that works on it is told
        #[arg(long, value_name = "FILE")]
        intent: Option<PathBuf>,
    },
    /// Show each worktree's story, head, verdict, open findings and running review
    List,
    /// Remove a story's worktree, if nothing would be lost. Its branch and records stay
    Done {
        /// [default: this worktree's story]
        id: Option<String>,
        /// Let ignored files, such as .env or node_modules, go with it
        #[arg(long)]
        discard_ignored: bool,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct Board<'a> {
    stories: &'a [Row],
}

pub fn run(command: Command, notify: &dyn Notify) -> Result<CommandOutput> {
    match command {
        Command::New {
            id,
            from,
            branch,
            path,
            intent,
        } => {
            let intent = intent.as_deref().map(threat::read_intent).transpose()?;
            let new = new::start(
                &Repo::discover()?,
                NewStory {
                    id,
                    from,
                    branch,
                    path,
                    intent,
                },
                notify,
            )?;
            let which = match &new.remote {
                Some(remote) => format!("{remote}'s"),
                None if new.resumed => "the existing".into(),
                None => "the new".into(),
            };
            let mut text = format!(
                "Story {} is on {which} branch {}, at {:.7}.\n",
                new.story, new.branch, new.head
            );
            if let Some(file) = &new.intent {
                text += &format!(
                    "Its intent is kept in {}, where you can edit it.\n",
                    file.display()
                );
            }
            CommandOutput::new(
                0,
                &new,
                text + &next_line(&Next::of(Situation::StoryStarted(&new.path))?),
            )
        }
        Command::List => list(notify),
        Command::Done {
            id,
            discard_ignored,
        } => {
            let done = done::finish(&Repo::discover()?, id.as_deref(), discard_ignored)?;
            let branch = done
                .branch
                .as_ref()
                .map(|branch| format!(" and the branch {branch}"))
                .unwrap_or_default();
            CommandOutput::new(
                0,
                &done,
                format!(
                    "Removed {}. Its records{branch} stay.\n",
                    done.path.display()
                ),
            )
        }
    }
}

pub fn list(notify: &dyn Notify) -> Result<CommandOutput> {
    let mut gate = Gate::open(Repo::discover()?, Destination::default())?;
    super::sync::catch_up(&gate, super::sync::BRIEFLY, notify);
    let rows = gate.board()?;
    CommandOutput::new(0, &Board { stories: &rows }, board::text(&rows))
}
