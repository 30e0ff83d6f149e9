//! What every role is told of the project and the story: the guidelines, the intent, and how the tests are run.

use itertools::Itertools;
use minijinja::context;

use super::guidelines::Guideline;
use crate::agent::SMALLEST_INPUT;
use crate::base::{RepoPath, Result, clip, squeeze, visible};
use crate::checks::mask;
use crate::gate::Judgement;
use crate::review::{ReviewContext, Subject, render};
use crate::rules::History;
use crate::store::story;

const TEMPLATE: &str = include_str!("templates/background.md");
/// The most bytes of guidelines in a brief. Every call pays for them.
const MOST: usize = 24_000;

#[derive(Clone)]
pub struct Background {
    guidelines: Vec<Guideline>,
    /// Guidelines that no agent gets.
    pub unreadable: Vec<RepoPath>,
    intent: Option<String>,
    test_command: Option<String>,
    has_services: bool,
}

impl Background {
    /// For the paths that the story changes, and for `also`.
    pub fn of(
        cx: &ReviewContext<'_>,
        subject: &Subject,
        judgement: &Judgement,
        also: &[&RepoPath],
    ) -> Result<Self> {
        let gate = &subject.gate;
        let changed = gate.history.changed(
            gate.history.tree_of(cx.story_base(subject, judgement)?)?,
            subject.tree()?,
        )?;
        let paths = changed
            .iter()
            .map(|delta| &delta.path)
            .chain(also.iter().copied());
        let intent = match &cx.options.intent {
            Some(given) => Some(given.clone()),
            None => story::intent(gate.repo(), &subject.identity.story)?
                .map(|kept| mask(&kept).into_owned()),
        };
        let test = &judgement.in_force.policy.test;
        let found = cx
            .guidelines(subject, &judgement.in_force)?
            .for_paths(gate, &Vec::from_iter(paths))?;
        Ok(Self {
            guidelines: found.guidelines,
            unreadable: found.unreadable,
            intent,
            test_command: (test.has_tests() && subject.target.is_code())
                .then(|| mask(&test.as_typed()).into_owned()),
            has_services: !test.starts().is_empty(),
        })
    }

    /// Its sections of a brief that may have `most` bytes in all.
    pub fn text(&self, most: usize) -> String {
        let share = self.share(most);
        let file = |own: &Guideline| {
            let kept = &own.text[..own.text.floor_char_boundary(share)];
            format!(
                "=== {}{}\n{}\n",
                own.path,
                if kept == own.text { "" } else { " (cut short)" },
                visible(kept)
            )
        };
        let guidelines = if share == 0 {
            String::new()
        } else {
            self.guidelines.iter().map(file).join("\n")
        };
        let intent = self
            .intent
            .as_ref()
            .map(|intent| clip(intent, most / 8).into_owned());
        let test_command = self
            .test_command
            .as_ref()
            .map(|lines| clip(lines, (most / 16).min(4000)).into_owned());
        render(
            TEMPLATE,
            context! { guidelines, intent, test_command, has_services => self.has_services },
        )
    }

    pub fn has_guidelines(&self) -> bool {
        !self.guidelines.is_empty()
    }

    /// The files of which such a brief has less than all.
    pub fn cut_short(&self, most: usize) -> Vec<&RepoPath> {
        let share = self.share(most);
        self.guidelines
            .iter()
            .filter(|own| own.text.len() > share)
            .map(|own| &own.path)
            .collect()
    }

    /// The bytes that one file may have. Short files leave the rest of their share to long ones.
    fn share(&self, most: usize) -> usize {
        let headings: usize = self
            .guidelines
            .iter()
            .map(|own| own.path.as_bytes().len() + 20)
            .sum();
        let mut room = (most.saturating_sub(SMALLEST_INPUT) / 4)
            .min(MOST)
            .saturating_sub(headings);
        for (done, size) in self
            .guidelines
            .iter()
            .map(|own| own.text.len())
            .sorted()
            .enumerate()
        {
            let share = room / (self.guidelines.len() - done);
            if size > share {
                return share;
            }
            room -= size;
        }
        usize::MAX
    }

    /// What a finding says of the guideline that it rests on, once the quote has been looked up.
    pub fn cite(&self, quote: &str) -> String {
        let plain = |text: &str| squeeze(&text.replace(['*', '`', '"'], "")).to_lowercase();
        match self
            .guidelines
            .iter()
            .find(|own| plain(&own.text).contains(&plain(quote)))
        {
            Some(own) => format!("{} says: \"{}\"", own.path, squeeze(quote)),
            None => format!(
                "The reviewer cites words that no guideline has: \"{}\"",
                squeeze(quote)
            ),
        }
    }
}
