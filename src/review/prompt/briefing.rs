//! What the adversaries of one pass are told, beside the change itself.

use std::collections::BTreeSet;

use minijinja::{Value, context};

use super::background::Background;
use super::rubric::Item;
use super::{rubric, threat};
use crate::backend::Part;
use crate::base::some_of;
use crate::base::{Result, one_line};
use crate::gate::Judgement;
use crate::review::{Plan, ReviewContext, Subject};
use crate::rules::profile::Memory;
use crate::rules::{Finding, Rounds};

#[derive(Clone)]
pub struct Briefing {
    pub part: Part,
    /// What `templates/adversary.md` is told of this pass.
    pub values: Value,
    pub background: Background,
    /// In an audit, the part's own instructions.
    pub audit: String,
    /// In an audit, what the parts before it reported.
    pub reports: String,
    /// The ids that a report's `rubric` must answer.
    pub rubric: Vec<String>,
    /// The policies and minor checks among them.
    pub items: Vec<Item>,
    /// It tells of other reviewers' findings, so agreeing with them verifies nothing.
    pub primed: bool,
}

impl Briefing {
    pub fn new(
        cx: &ReviewContext<'_>,
        subject: &Subject,
        before: &Judgement,
        plan: &Plan<'_>,
    ) -> Result<Self> {
        let memory = before.in_force.policy.profile.memory;
        let rounds = subject.rounds()?;
        let smallest = cx
            .roles
            .adversaries
            .iter()
            .map(|agent| agent.max_input_bytes())
            .min();
        let most = smallest.unwrap_or(0) / 10;
        let background = Background::of(
            cx,
            subject,
            before,
            &Vec::from_iter(plan.change.files.iter().map(|file| file.path())),
        )?;
        let cut = background.cut_short(smallest.unwrap_or(usize::MAX));
        if !cut.is_empty() && cx.roles.adversaries.iter().any(|agent| agent.is_model()) {
            cx.notify.warn(&format!(
                "a brief has no room for all of {}; review.guidelines can name shorter files",
                some_of(cut, 3)
            ));
        }
        if !background.unreadable.is_empty() {
            cx.notify.warn(&format!(
                "no agent gets the guidelines in {}: such a file must be text, or a link to a text file of the repository",
                some_of(&background.unreadable, 3)
            ));
        }
        let specs = cx.specs(subject)?;
        let threats = threat::chosen(&subject.gate, cx, before, &plan.change)?;
        let items = rubric::items(subject, before, cx.notify)?;
        let values = context! {
            identity => subject.identity.to_string(),
            range => plan.range(subject.head()),
            documents => !subject.target.is_code(),
            rubric => rubric::list(&items),
            keeps_invariants => memory == Memory::Invariants,
            remembered => remembered(memory, &rounds, most),
            last_pass_found_nothing => rounds.passes.last().is_some_and(|last| last.raised.is_empty()),
            specs_folders => specs.folders(),
            specs_digest => specs.tree.map(|digest| digest.to_string()),
            implementation => cx.options.implementation,
            threats,

        };
        Ok(Self {
            part: Part::Adversary,
            values,
            background,
            audit: String::new(),
            reports: String::new(),
            rubric: items.iter().map(|item| item.id.clone()).collect(),
            items,
            primed: memory == Memory::Titles && !rounds.passes.is_empty(),
        })
    }
}

/// What the profile lets a reviewer know of the passes before, within `most` bytes.
fn remembered(memory: Memory, rounds: &Rounds, most: usize) -> Option<String> {
    let passes = rounds.passes.iter();
    let titled = |finding: &Finding| format!("{} {}", finding.id.short(), one_line(&finding.title));
    let lines: BTreeSet<String> = match memory {
        Memory::None => return None,
        Memory::Invariants => passes
            .flat_map(|pass| &pass.invariants)
            .map(|invariant| one_line(invariant))
            .collect(),
        Memory::Titles => passes.flat_map(|pass| &pass.raised).map(titled).collect(),
    };
    let text = Vec::from_iter(lines).join("\n");
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(most)].to_owned())
}
