//! The baseline: the same agent on the same change, with a one-line prompt and no verification.

use minijinja::context;

use crate::agent::dispatch::TICKET_ROOM;
use crate::agent::{Answer, Doing, Task};
use crate::backend::{AdversaryReport, Part};
use crate::base::{CommitId, Error, Result};
use crate::checks;
use crate::review::findings::locate::Locator;
use crate::review::{Change, ReviewContext, Scrubber, Subject, render};
use crate::rules::{Finding, History};

const TEMPLATE: &str = include_str!("baseline.md");

pub fn findings(cx: &ReviewContext<'_>, subject: &Subject, base: CommitId) -> Result<Vec<Finding>> {
    let gate = &subject.gate;
    let agent = cx.roles.adversaries.iter().find(|agent| agent.is_model());
    let agent = agent.ok_or_else(|| Error::usage("a baseline needs a model"))?;
    let tree = subject.tree()?;
    let diff = gate.repo().patch(gate.history.tree(base)?, tree)?;
    let brief = render(TEMPLATE, context! { diff => &*checks::mask(&diff) });
    if brief.len() + TICKET_ROOM > agent.max_input_bytes() {
        return Err(Error::usage(
            "the diff does not fit in the baseline's one brief",
        ));
    }
    let doing = Doing::Work("reviewing with a plain prompt".into());
    let answer: Answer<AdversaryReport> = cx.dispatcher.ask(Task {
        agent,
        part: Part::Adversary,
        tree,
        brief,
        runs: None,
        rubric: &[],
        advisory: false,
        doing,
    })?;
    answer.require_complete()?;
    let change = Change::since(gate, &subject.judge()?.in_force.policy, Some(base), tree)?;
    let scrubber = Scrubber::new(&subject.identity, &answer.folder);
    let locator = Locator {
        history: &gate.history,
        change: &change,
        whole: &change,
        tree,
        scrubber: &scrubber,
    };
    answer
        .report
        .findings
        .iter()
        .map(|claim| locator.finding(claim))
        .collect()
}
