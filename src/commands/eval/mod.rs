//! `eval`: a reviewer, measured on changes whose right answer the history knows.

mod baseline;
pub mod cases;
pub mod escapes;
pub mod fixes;
pub mod introduced;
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
use crate::review::EvidenceKind;
use crate::review::{ReviewContext, Subject};
use crate::rules::{Cost, Finding, FindingState, Status};

#[derive(Serialize, JsonSchema)]
pub struct Evaluation {
    pub reviewers: Vec<String>,
    pub recall: Stages<Option<Rate>>,
    pub false_blocks: Stages<Option<Rate>>,
    /// With `--baseline`.
    pub baseline: Option<Baseline>,
    /// Of the findings that block after verification, those that a command has shown.
    pub ran: Option<Rate>,
    pub cost: Cost,
    pub cases: Vec<Row>,
}

/// The same rates for a one-line prompt.
#[derive(Serialize, JsonSchema)]
pub struct Baseline {
    pub recall: Option<Rate>,
    pub false_blocks: Option<Rate>,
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
    /// With `--baseline`: the same for the one-line prompt.
    pub flagged_by_baseline: Option<bool>,
    pub baseline_findings: Vec<Finding>,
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
    evidence_kind: EvidenceKind,
    at_the_change: bool,
}

fn reviewers(cx: &ReviewContext<'_>) -> Result<Vec<String>> {
    let agents = &cx.roles.adversaries;
    if agents.is_empty() || agents.iter().any(|agent| agent.kind == AgentKind::Caller) {
        return Err(Error::usage("there is no reviewer that `eval` can start")
            .hint("name one with --reviewer NAME, or set roles.adversary"));
    }
    Ok(agents.iter().map(|agent| agent.name.clone()).collect())
}

/// `cx` and `subject` give the reviewers, the policy and the limits, which hold for all the cases together.
pub fn run(
    cx: &ReviewContext<'_>,
    subject: &Subject,
    reviewer: Option<&str>,
    cases: Vec<Case>,
    with_baseline: bool,
) -> Result<Evaluation> {
    let reviewers = reviewers(cx)?;
    let repo = subject.gate.repo();
    let notify = cx.notify;
    let policy = subject.judge_again()?.in_force.file.clone();
    let budget = Arc::new(Budget::new(
        subject.gate.personal.settings.limits.clone(),
        repo.state_dir(),
    ));
    let done = AtomicUsize::new(0);
    let at_once = budget.limits.max_parallel.get().min(cases.len());
    let results = threads::map(at_once, repo, cases.iter(), |repo, case| {
        interrupt::check()?;
        let mut tried = Tried::default();
        let mut try_it = || -> Result<()> {
            let base = case.base.map_or(Ok(case.tree), |base| {
                repo.commit(base).map(|base| base.tree)
            })?;
            let scratch =
                ScratchRepo::new(repo, policy.as_deref(), (base, &case.to_base), case.tree)?;
            // It goes first, since it refuses a large diff before anything is paid.
            if with_baseline {
                let (cx, subject) = scratch.open(reviewer, &budget, notify)?;
                tried.baseline_findings = baseline::findings(&cx, &subject, scratch.base())?;
                tried.flagged_by_baseline = Some(
                    tried
                        .baseline_findings
                        .iter()
                        .any(|own| own.blocks() && case.counts(own)),
                );
            }
            let (states, cost) = scratch.review(reviewer, &budget, notify)?;
            tried.note(case, states, cost)
        };
        if let Err(error) = try_it() {
            // Both prompts are measured on the same cases.
            tried.flagged_by_baseline = None;
            tried.exit = error.exit_code();
            tried.error = Some(checks::mask(&error.message).into_owned());
        }
        notify.note(&format!(
            "{} of {} cases done",
            done.fetch_add(1, Relaxed) + 1,
            cases.len()
        ));
        Ok(tried)
    })?;
    interrupt::check()?;
    let rows: Vec<Row> = cases
        .into_iter()
        .zip(results)
        .map(|(case, result)| Row { case, result })
        .collect();
    let found = rows.iter().flat_map(|row| &row.result.findings);
    let blocking = Vec::from_iter(
        found.filter(|found| found.status == Status::Open && found.finding.blocks()),
    );
    Ok(Evaluation {
        reviewers,
        recall: score::rates(&rows, Label::Planted),
        false_blocks: score::rates(&rows, Label::Sound),
        baseline: with_baseline.then(|| Baseline {
            recall: score::of_baseline(&rows, Label::Planted),
            false_blocks: score::of_baseline(&rows, Label::Sound),
        }),
        ran: Rate::new(
            blocking
                .iter()
                .filter(|found| found.evidence_kind == EvidenceKind::Ran)
                .count(),
            blocking.len(),
        ),
        cost: Cost::from_iter(&budget.calls()),
        cases: rows,
    })
}

impl Tried {
    fn note(&mut self, case: &Case, states: Result<Vec<FindingState>>, cost: Cost) -> Result<()> {
        self.cost = cost;
        let states = states?;
        let counts = |state: &&FindingState| case.counts(&state.finding);
        self.flagged = Some(Stages {
            before_verification: states
                .iter()
                .filter(counts)
                .any(|state| state.finding.blocks()),
            after_verification: states.iter().filter(counts).any(FindingState::blocks),
        });
        for state in states {
            let evidence_kind = if state.is_shown() {
                EvidenceKind::Ran
            } else {
                EvidenceKind::Read
            };
            let FindingState {
                finding, status, ..
            } = state;
            self.findings.push(Found {
                at_the_change: case.is_at_the_change(&finding),
                finding,
                status,
                evidence_kind,
            });
        }
        Ok(())
    }
}
