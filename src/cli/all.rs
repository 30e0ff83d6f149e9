//! `--all`: one command over every worktree's story, side by side and from one budget.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::done::CommandOutput;
use crate::agent::Budget;
use crate::base::process::threads;
use crate::base::{Notify, Result, one_line};
use crate::commands::board::{Row, State};
use crate::gate::running;
use crate::git::Repo;
use crate::output::board;
use crate::review::{Options, ReviewContext, Subject, SubjectOptions};

#[derive(Serialize, JsonSchema)]
pub struct All {
    /// What the command gives for each story that had no sign-off, with its `story`.
    results: Vec<Value>,
    /// The board afterwards.
    stories: Vec<Row>,
}

/// Puts the story's name before all that is said of it.
struct OfStory<'a>(&'a str, &'a dyn Notify);

impl Notify for OfStory<'_> {
    fn warn(&self, message: &str) {
        self.1.warn(&format!("{}: {message}", self.0));
    }

    fn note(&self, message: &str) {
        self.1.note(&format!("{}: {message}", self.0));
    }

    fn show(&self, text: &str) {
        self.1.show(text);
    }

    /// Several stories cannot share one prompt.
    fn ask(&self, _question: &str) -> Option<bool> {
        None
    }

    fn working(&self, label: &str) -> Box<dyn Send + '_> {
        self.1.working(&format!("{}: {label}", self.0))
    }

    fn busy(&self) -> Box<dyn Send + '_> {
        self.1.busy()
    }

    fn stage(&self, id: &str, title: &str, stage: &str) {
        self.1.stage(&format!("{}: {id}", self.0), title, stage);
    }
}

/// One story's failure stops no other. The exit code is the highest of theirs.
pub fn run(
    here: &Subject,
    options: &Options,
    notify: &dyn Notify,
    work: fn(&ReviewContext<'_>, &Subject) -> Result<CommandOutput>,
) -> Result<CommandOutput> {
    let mut gate = here.gate.clone();
    let mut due = gate.board()?;
    due.retain(|row| matches!(row.verdict, State::Unreviewed | State::Blocked));
    let budget = Arc::new(Budget::new(
        gate.personal.settings.limits.clone(),
        gate.repo().state_dir(),
    ));
    let done = threads::map(due.len(), &(), due.iter(), |(), row| {
        let story = one_line(&row.story);
        let notify = OfStory(&story, notify);
        let in_its_worktree = || {
            running::wait(&Repo::open(&row.path)?, &notify, |review| {
                review.story == row.story
            })?;
            let mut subject = Subject::resolve(Repo::open(&row.path)?, &SubjectOptions::default())?;
            subject.address.story = Some(row.story.clone());
            subject.gate.profile = options.profile;
            let mut cx = ReviewContext::new(&subject, options.clone(), &notify)?;
            cx.dispatcher.spend_from(&budget);
            work(&cx, &subject)
        };
        let mut done = in_its_worktree().unwrap_or_else(|error| {
            notify.warn(&format!(
                "{error}{}",
                error
                    .hint
                    .as_ref()
                    .map(|hint| format!("; {hint}"))
                    .unwrap_or_default()
            ));
            CommandOutput::failed(&error)
        });
        done.json["story"] = row.story.clone().into();
        Ok(done)
    })?;
    gate.store().refresh()?;
    let stories = gate.board()?;
    let told = due
        .iter()
        .zip(&done)
        .filter(|(_, done)| !done.text.is_empty());
    let text: String = told
        .map(|(row, done)| format!("== {} ==\n\n{}\n", one_line(&row.story), done.text))
        .collect();
    let exit = done.iter().map(|done| done.exit).max().unwrap_or(0);
    let text = text + &board::text(&stories);
    CommandOutput::new(
        exit,
        &All {
            results: done.into_iter().map(|done| done.json).collect(),
            stories,
        },
        text,
    )
}
