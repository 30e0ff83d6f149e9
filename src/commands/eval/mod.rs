//! `eval`: a reviewer, measured on changes whose right answer the history knows.

pub mod cases;
pub mod score;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cases::{Case, Label};
use schemars::JsonSchema;
use score::{Rate, Stages};
use serde::Serialize;

use super::scratch_repo::ScratchRepo;
use crate::agent::Budget;
use crate::base::{Error, Result, interrupt, threads};
use crate::checks;
use crate::config::settings::AgentKind;
use crate::review::{ReviewContext, Subject};
use crate::rules::{Cost, Finding, FindingState, Status};

#[derive(Serialize, JsonSchema)]
pub struct Evaluation {
    pub reviewers: Vec<String>,
    pub recall: Stages<Option<Rate>>,
    pub false_blocks: Stages<Option<Rate>>,
    pub cost: Cost,
    pub cases: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    #[serde(flatten)]
    pub case: Case,
    #[serde(flatten)]
    pub result: Tried,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Tried {
    /// A planted defect was found, or a sound change blocked. `None` if the review did not finish.
    pub flagged: Option<Stages<bool>>,
    pub findings: Vec<Found>,
    pub cost: Cost,
    pub error: Option<String>,
    #[serde(skip)]
    pub exit: u8,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    #[serde(flatten)]
    finding: Finding,
    status: Status,
    at_the_change: bool,
}

/// `cx` and `subject` give the reviewers, the policy and the limits, which hold for all the cases together.
pub fn run(cx: &ReviewContext<'_>, subject: &Subject, reviewer: Option<&str>, cases: Vec<Case>) -> Result<Evaluation> {
    if cx.roles.adversaries.is_empty() || cx.roles.adversaries.iter().any(|agent| agent.kind == AgentKind::Caller) {
        return Err(Error::usage("there is no reviewer that `eval` can start")
            .hint("name one with --reviewer NAME, or set roles.adversary"));
    }
    let repo = subject.gate.repo();
    let notify = cx.notify;
    let policy = subject.judge_again()?.rules.file.clone();
    let budget = Arc::new(Budget::new(subject.gate.personal.settings.limits.clone(), repo.state_dir()));
    let done = AtomicUsize::new(0);
    let at_once = budget.limits.max_parallel.get().min(cases.len());
    let results = threads::map(at_once, repo, cases.iter(), |repo, case| {
        interrupt::check()?;
        let mut tried = Tried::default();
        let scratch = ScratchRepo::new(repo, policy.as_deref(), (case.tree, &case.to_base), case.tree);
        let reviewed = scratch.and_then(|scratch| scratch.review(reviewer, &budget, notify));
        if let Err(error) = reviewed.and_then(|(states, cost)| tried.note(case, states, cost)) {
            tried.exit = error.exit_code();
            tried.error = Some(checks::mask(&error.message).into_owned());
        }
        notify.note(&format!("{} of {} cases done", done.fetch_add(1, Relaxed) + 1, cases.len()));
        Ok(tried)
    })?;
    interrupt::check()?;
    let rows: Vec<Row> = cases.into_iter().zip(results).map(|(case, result)| Row { case, result }).collect();
    Ok(Evaluation {
        reviewers: cx.roles.adversaries.iter().map(|agent| agent.name.clone()).collect(),
        recall: score::rates(&rows, Label::Planted),
        false_blocks: score::rates(&rows, Label::Sound),
        cost: Cost::from_iter(&budget.calls()),
        cases: rows,
    })
}

impl Tried {
    fn note(&mut self, case: &Case, states: Result<Vec<FindingState>>, cost: Cost) -> Result<()> {
        self.cost = cost;
        let states = states?;
        let counts = |state: &&FindingState| case.label == Label::Sound || case.is_at_the_change(&state.finding);
        self.flagged = Some(Stages {
            before_verification: states.iter().filter(counts).any(|state| state.finding.blocks()),
            after_verification: states.iter().filter(counts).any(FindingState::blocks),
        });
        for FindingState { finding, status, .. } in states {
            self.findings.push(Found { at_the_change: case.is_at_the_change(&finding), finding, status });
        }
        Ok(())
    }
}
