//! Findings, gaps and links as they are shown: each with how it stands.

use schemars::JsonSchema;
use serde::Serialize;

use super::findings::locate::find_quote;
use super::identity::Subject;
use crate::base::error::Result;
use crate::base::id::{CommitId, FindingId};
use crate::base::path::RepoPath;
use crate::gate::{Gate, Judgement};
use crate::rules::cover::{How, Link};
use crate::rules::event::{Assurance, Decision, Fact, Judge, ReproRun, Ruling, Source};
use crate::rules::finding::{Finding, Gap, Status};
use crate::rules::history::{Entry, History, Mode};
use crate::rules::open::FindingState;
use crate::rules::rulings::rulings_on;
use crate::rules::verdict::{GapState, acceptance, assurance_of};

#[derive(Clone, Serialize, JsonSchema)]
pub struct ShownFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub status: Status,
    /// The ruling that closed it, else the last word on it for this tree.
    pub ruling: Option<Ruling>,
    /// What its repro did, if that was run.
    pub repro_runs: Vec<ReproRun>,
    /// The lines around it, and the number of the first.
    #[serde(skip)]
    pub source: Option<(u32, String)>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ShownGap {
    pub id: FindingId,
    pub text: String,
    pub path: Option<RepoPath>,
    pub status: Status,
    pub ruling: Option<Ruling>,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownLink {
    /// `pass`, `sign-off`, `carry`, `merge` or `empty`.
    pub kind: &'static str,
    pub base: Option<CommitId>,
    pub head: CommitId,
    pub commits: usize,
    pub assurance: Option<Assurance>,
    /// The reviews that it rests on, as `claude, pass 2 of cycle work`.
    pub reviews: Vec<String>,
    /// The reviewed change that it carries.
    pub carried_from: Option<Source>,
}

impl ShownGap {
    pub fn of(state: &GapState) -> Self {
        Self {
            id: state.gap.id,
            text: state.gap.text.clone(),
            path: state.gap.path.clone(),
            status: state.status,
            ruling: state.closed_by.clone(),
        }
    }

    /// Also for a gap of a pass that the verdict does not rest on.
    pub fn anywhere(gate: &Gate, judgement: &Judgement, gap: Gap) -> Result<Self> {
        if let Some(state) = judgement.verdict.gaps.iter().find(|state| state.gap.id == gap.id) {
            return Ok(Self::of(state));
        }
        let ruling = acceptance(&gate.history, &gap)?;
        Ok(Self {
            id: gap.id,
            text: gap.text,
            path: gap.path,
            status: if ruling.is_some() { Status::Accepted } else { Status::Open },
            ruling,
        })
    }
}

impl ShownLink {
    pub fn of(link: &Link, judgement: &Judgement) -> Self {
        let (kind, carried_from) = match &link.how {
            How::Recorded(record) => match &record.event.fact {
                Fact::Carry(carry) => ("carry", Some(carry.source)),
                Fact::SignOff(_) => ("sign-off", None),
                _ => ("pass", None),
            },
            How::Carried(source) => ("carry", Some(*source)),
            How::Merge => ("merge", None),
            How::Empty => ("empty", None),
        };
        let review = |fact: &Fact| match fact {
            Fact::Pass(pass) => {
                Some(format!("{}, pass {} of cycle {}", pass.agents.join(" and "), pass.number, pass.cycle))
            }
            Fact::SignOff(sign_off) => {
                Some(format!("{}{}", sign_off.owner.name, if sign_off.owner.unattended { ", unattended" } else { "" }))
            }
            _ => None,
        };
        Self {
            kind,
            base: link.bases.first().copied(),
            head: link.head,
            commits: judgement.unpublished.between(&link.bases, link.head).commits.len(),
            assurance: link.records().filter_map(|record| assurance_of(record)).min(),
            reviews: link.records().filter_map(|record| review(&record.event.fact)).collect(),
            carried_from,
        }
    }
}

impl ShownFinding {
    pub fn of(gate: &Gate, head: CommitId, state: &FindingState) -> Result<Self> {
        let ruling = state
            .closed_by
            .as_ref()
            .or(state
                .rulings_here
                .iter()
                .max_by_key(|ruling| (ruling.result == Decision::Confirmed, ruling.by == Judge::Arbiter)))
            .cloned();
        let placed = Self::placed(gate, head, state.finding.clone(), state.status, ruling)?;
        Ok(Self { repro_runs: state.runs.clone(), ..placed })
    }

    /// As it stands on the judged commit, or else on `commit`, where it was raised.
    pub fn anywhere(subject: &Subject, judgement: &Judgement, finding: Finding, commit: CommitId) -> Result<Self> {
        let gate = &subject.gate;
        let there = (commit != judgement.verdict.head && gate.repo().has(commit.as_bytes()))
            .then(|| gate.judge(commit))
            .transpose()?;
        let verdict = &there.as_ref().unwrap_or(judgement).verdict;
        let fixed = rulings_on(&gate.history, finding.id)?
            .iter()
            .filter_map(|record| record.ruling())
            .find(|r| r.result == Decision::Fixed)
            .cloned();
        match verdict.findings.iter().find(|state| state.finding.id == finding.id) {
            Some(state) if there.is_none() || fixed.is_none() => Self::of(gate, verdict.head, state),
            _ => Self::placed(
                gate,
                verdict.head,
                finding,
                if fixed.is_some() { Status::Fixed } else { Status::Open },
                fixed,
            ),
        }
    }

    /// Its line is where the quote is now, if it still is anywhere in that file.
    pub fn placed(
        gate: &Gate,
        head: CommitId,
        mut finding: Finding,
        status: Status,
        ruling: Option<Ruling>,
    ) -> Result<Self> {
        let now = finding
            .path
            .as_ref()
            .map(|path| gate.history.entry(gate.history.commit(head)?.tree, path))
            .transpose()?
            .flatten();
        let then = finding.blob.filter(|id| gate.repo().has(id.as_bytes())).map(|id| Entry { mode: Mode::File, id });
        let mut source = None;
        for entry in now.into_iter().chain(then).filter(|_| finding.quote_found) {
            let text = gate.history.text(entry)?.unwrap_or_default();
            if let Some((line, _)) = find_quote(&text, &finding.quote, finding.line) {
                let first = line.saturating_sub(2).max(1);
                let lines = text.lines().skip(first as usize - 1).take((line - first) as usize + 2);
                finding.line = Some(line);
                source = Some((first, lines.collect::<Vec<_>>().join("\n")));
                break;
            }
        }
        Ok(Self { finding, status, ruling, repro_runs: Vec::new(), source })
    }

    pub fn blocks(&self) -> bool {
        self.status == Status::Open && self.finding.blocks()
    }
}
