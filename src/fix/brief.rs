//! What a fixer is told.

use itertools::Itertools;
use minijinja::{Value, context};

use super::FixSession;
use crate::base::{Result, clip, clip_line, clip_words, decode_lossy, some_of, visible};
use crate::checks::mask;
use crate::review::verify::{LONGEST_COMMAND, describe, describe_runs};
use crate::review::{Target, render};
use crate::rules::{Attempt, AttemptStatus, FindingState, Judge, Verdict};

const TEMPLATE: &str = include_str!("prompt.md");
/// How many of the author's commit messages and of the other findings it is shown, and how much of each.
const MESSAGES: (usize, usize) = (12, 2000);
const OTHERS: (usize, usize) = (12, 700);

impl FixSession<'_> {
    /// `defect` tells the template what is to be fixed, and `earlier` are the attempts at that.
    pub(super) fn brief<'a>(
        &self,
        defect: Value,
        earlier: impl Iterator<Item = &'a Attempt>,
    ) -> String {
        let policy = &self.in_force.policy.fix;
        let failed = earlier
            .filter(|attempt| {
                matches!(
                    attempt.status,
                    AttemptStatus::Discarded | AttemptStatus::Withheld
                )
            })
            .map(|attempt| {
                format!(
                    "\"{}\": {}\n",
                    attempt.summary,
                    clip_words(&attempt.reason, 900)
                )
            });
        let frozen = Vec::from(policy.frozen.clone()).into_iter();
        let values = context! {
            background => &self.background,
            documents => !self.subject.target.is_code(),
            identity => self.subject.identity.to_string(),
            only => Vec::from(policy.only.clone()).join(", "),
            frozen => frozen.chain(self.also_frozen.iter().map(ToString::to_string)).join(", "),
            discarded => failed.collect::<String>(),
            ..defect
        };
        render(TEMPLATE, values)
    }

    pub(super) fn brief_for(&self, state: &FindingState, verdict: &Verdict) -> Result<String> {
        let confirmations = state
            .rulings()
            .map(|(_, ruling)| ruling)
            .filter(|own| own.result.confirms() && own.by != Judge::Repro);
        let checked = confirmations
            .min_by_key(|ruling| ruling.tree != state.tree)
            .map(|ruling| &ruling.reason);
        let (most, longest) = OTHERS;
        let others = verdict
            .blocking()
            .filter(|other| other.finding.id != state.finding.id && !other.finding.is_a_secret())
            .take(most)
            .map(|other| clip(&describe(&other.finding), longest).into_owned());
        let asked = state
            .attempts()
            .filter(|attempt| attempt.status == AttemptStatus::NeedsDecision)
            .last()
            .map(|attempt| &attempt.summary);
        let failing = self.failing.iter().map(|test| clip_line(test, 160));
        let defect = context! {
            finding => describe(&state.finding),
            checked,
            repro => describe_runs(state.repro_runs(), LONGEST_COMMAND),
            is_shown => state.is_shown(),
            is_of_tests => !state.finding.origin.tests().is_empty(),
            asked,
            answers => state.answers().map(|answer| visible(&answer.text)).join("\n"),
            history => self.history_of(state, verdict)?,
            messages => self.authors_messages(verdict)?,
            others => others.collect_vec().join("\n\n"),
            failing => &*mask(&some_of(failing, 20)),
        };
        Ok(self.brief(defect, state.attempts()))
    }

    /// The latest of them, the oldest first.
    fn authors_messages(&self, verdict: &Verdict) -> Result<String> {
        let (most, longest) = MESSAGES;
        let repo = self.subject.gate.repo();
        let mut messages = Vec::new();
        if !matches!(self.subject.target, Target::Commit) {
            return Ok(String::new());
        }
        let before = Vec::from_iter(self.base_commit);
        let story = repo.some_unpublished(&[verdict.head], &before, 1000)?;
        for commit in story.between(&before, verdict.head).commits {
            if messages.len() == most {
                break;
            }
            if !self.subject.is_a_fix(commit)? {
                let message = repo.message(commit)?;
                let text = mask(&decode_lossy(&message)).into_owned();
                messages.push(visible(&clip(text.trim(), longest)).into_owned());
            }
        }
        Ok(messages.iter().rev().join("\n\n"))
    }
}
