//! Findings, gaps and links as they are shown: each with how it stands.

use schemars::JsonSchema;
use serde::Serialize;

use super::Subject;
use super::findings::locate::find_quote;
use crate::base::{CommitId, FindingId, RepoPath, Result, display_as_json};
use crate::gate::{Gate, Judgement};
use crate::rules::fixing::left_alone;
use crate::rules::{
    Assurance, Attempt, AttemptStatus, Decision, Entry, Fact, Finding, FindingState, Gap, GapState,
    History, How, Judge, Link, Mode, ReproRun, Ruling, Source, Status, Verdict, acceptance,
    assurance_of, records_on,
};
use crate::store::patches;

#[derive(Clone, Serialize, JsonSchema)]
pub struct ShownFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub status: Status,
    /// The ruling that closed it, else the last word on it for this tree.
    pub ruling: Option<Ruling>,
    pub evidence_kind: EvidenceKind,
    /// The command that runs it again, where it has one that was run.
    pub replay: Option<String>,
    /// What its repro did, if that was run.
    pub repro_runs: Vec<ReproRun>,
    /// A fixer's question that waits for an answer.
    pub question: Option<String>,
    /// How it was last said that it is to be fixed.
    pub answer: Option<String>,
    /// While it is open: the last fix that was discarded or withheld.
    pub unlanded: Option<Unlanded>,
    /// Other defects that its fixers saw, and that no finding tells of.
    pub left_alone: Vec<String>,
    /// The lines around it, and the number of the first.
    #[serde(skip)]
    pub source: Option<(u32, String)>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Unlanded {
    pub status: AttemptStatus,
    pub summary: String,
    pub reason: String,
    /// The command that applies its patch, where this clone has that.
    pub apply: Option<String>,
}

impl Unlanded {
    fn of(gate: &Gate, state: &FindingState) -> Option<Self> {
        let is_unlanded = |attempt: &&Attempt| match attempt.status {
            AttemptStatus::NeedsDecision => attempt.patch.is_some(),
            status => matches!(
                status,
                AttemptStatus::Discarded | AttemptStatus::Withheld | AttemptStatus::BudgetExceeded
            ),
        };
        let attempt = state.attempts().filter(is_unlanded).last()?;
        let patch = attempt
            .patch
            .as_ref()
            .and_then(|name| patches::find(gate.repo(), name));
        (state.status == Status::Open).then(|| Self {
            status: attempt.status,
            summary: attempt.summary.clone(),
            reason: attempt.reason.clone(),
            apply: patch.map(|patch| patches::command_to_apply(gate.repo(), &patch)),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EvidenceKind {
    /// A command was seen to fail because of the defect.
    Ran,
    /// It rests on reading the code.
    Read,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ShownGap {
    pub id: FindingId,
    pub text: String,
    pub path: Option<RepoPath>,
    pub status: Status,
    pub ruling: Option<Ruling>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LinkKind {
    Pass,
    SignOff,
    Carry,
    Merge,
    Empty,
}

display_as_json!(LinkKind);

#[derive(Serialize, JsonSchema)]
pub struct ShownLink {
    pub kind: LinkKind,
    pub base: Option<CommitId>,
    pub head: CommitId,
    pub commits: usize,
    pub assurance: Option<Assurance>,
    /// The reviews that it rests on, as `claude, pass 2 of cycle work`.
    pub reviews: Vec<String>,
    /// The reviewed change that it carries.
    pub carried_from: Option<Source>,
    /// The others, where it is a squash of several.
    pub also_carried: Vec<Source>,
}

impl ShownGap {
    pub fn of(state: &GapState) -> Self {
        let GapState {
            gap,
            status,
            closed_by,
        } = state.clone();
        Self {
            id: gap.id,
            text: gap.text,
            path: gap.path,
            status,
            ruling: closed_by,
        }
    }

    /// Also for a gap of a pass that the verdict does not rest on.
    pub fn anywhere(gate: &Gate, judgement: &Judgement, gap: Gap) -> Result<Self> {
        if let Some(state) = judgement
            .verdict
            .gaps
            .iter()
            .find(|state| state.gap.id == gap.id)
        {
            return Ok(Self::of(state));
        }
        let ruling = acceptance(&gate.history, &gap)?;
        let status = if ruling.is_some() {
            Status::Accepted
        } else {
            Status::Open
        };
        Ok(Self {
            id: gap.id,
            text: gap.text,
            path: gap.path,
            status,
            ruling,
        })
    }
}

impl ShownLink {
    pub fn of(link: &Link, judgement: &Judgement) -> Self {
        let (kind, carried_from) = match &link.how {
            How::Recorded(record) => match &record.event.fact {
                Fact::Carry(carry) => (LinkKind::Carry, Some(carry.source)),
                Fact::SignOff(_) => (LinkKind::SignOff, None),
                _ => (LinkKind::Pass, None),
            },
            How::Carried(source) => (LinkKind::Carry, Some(*source)),
            How::Merge => (LinkKind::Merge, None),
            How::Empty => (LinkKind::Empty, None),
        };
        let review = |fact: &Fact| match fact {
            Fact::Pass(pass) => Some(format!(
                "{}, pass {} of cycle {}",
                pass.agents.join(" and "),
                pass.number,
                pass.cycle
            )),
            Fact::SignOff(sign_off) => Some(sign_off.owner.to_string()),
            _ => None,
        };
        Self {
            kind,
            base: link.bases.first().copied(),
            head: link.head,
            commits: judgement
                .unpublished
                .between(&link.bases, link.head)
                .commits
                .len(),
            assurance: link
                .records()
                .filter_map(|record| assurance_of(record))
                .min(),
            reviews: link
                .records()
                .filter_map(|record| review(&record.event.fact))
                .collect(),
            carried_from,
            also_carried: link.also.clone(),
        }
    }
}

impl ShownFinding {
    pub fn of(gate: &Gate, verdict: &Verdict, state: &FindingState) -> Result<Self> {
        let weight = |ruling: &&Ruling| {
            (
                ruling.result.confirms(),
                ruling.by == Judge::Arbiter,
                ruling.by != Judge::Repro,
            )
        };
        let ruling = state
            .closed_by
            .as_ref()
            .or(state.rulings_here().max_by_key(weight))
            .cloned();
        let placed = Self::placed(
            gate,
            verdict.head,
            state.finding.clone(),
            state.status,
            ruling,
        )?;
        let replay = match state.repro_runs() {
            _ if !state.is_shown() => None,
            [] => (!state.finding.origin.tests().is_empty()).then(|| "git redteam test".into()),
            _ => Some(format!(
                "git redteam test --repro {}",
                state.finding.id.short()
            )),
        };
        let evidence_kind = if state.is_shown() {
            EvidenceKind::Ran
        } else {
            EvidenceKind::Read
        };
        Ok(Self {
            evidence_kind,
            replay,
            repro_runs: state.repro_runs().to_vec(),
            question: state.question().map(str::to_owned),
            answer: state.answers().last().map(|answer| answer.text.clone()),
            unlanded: Unlanded::of(gate, state),
            left_alone: left_alone(state.attempts(), verdict),
            ..placed
        })
    }

    /// As it stands on the judged commit, or else on `commit`, where it was raised.
    pub fn anywhere(
        subject: &Subject,
        judgement: &Judgement,
        finding: Finding,
        commit: CommitId,
    ) -> Result<Self> {
        let gate = &subject.gate;
        let is_elsewhere = commit != judgement.verdict.head && gate.repo().has(commit.as_bytes());
        let there = if is_elsewhere {
            Some(gate.judge(commit)?)
        } else {
            None
        };
        let verdict = &there.as_ref().unwrap_or(judgement).verdict;
        let rulings = records_on(&gate.history, finding.id)?;
        let fixed = rulings
            .iter()
            .filter_map(|record| record.ruling())
            .find(|own| own.result == Decision::Fixed);
        let status = if fixed.is_some() {
            Status::Fixed
        } else {
            Status::Open
        };
        match verdict.state_of(finding.id) {
            Some(state) if !is_elsewhere || fixed.is_none() => Self::of(gate, verdict, state),
            Some(state) => Ok(Self {
                status,
                ruling: fixed.cloned(),
                ..Self::of(gate, verdict, state)?
            }),
            None => Self::placed(gate, verdict.head, finding, status, fixed.cloned()),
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
        let now = gate.history.entry_of(gate.history.tree(head)?, &finding)?;
        let then = finding
            .blob
            .filter(|id| gate.repo().has(id.as_bytes()))
            .map(|id| Entry {
                mode: Mode::File,
                id,
            });
        let mut source = None;
        for entry in now.into_iter().chain(then).filter(|_| finding.quote_found) {
            let text = gate.history.text(entry)?.unwrap_or_default();
            if let Some((line, _)) = find_quote(&text, &finding.quote, finding.line) {
                let first = line.saturating_sub(2).max(1);
                let lines = text
                    .lines()
                    .skip(first as usize - 1)
                    .take((line - first) as usize + 2);
                finding.line = Some(line);
                source = Some((first, lines.collect::<Vec<_>>().join("\n")));
                break;
            }
        }
        Ok(Self {
            finding,
            status,
            ruling,
            evidence_kind: EvidenceKind::Read,
            replay: None,
            repro_runs: Vec::new(),
            question: None,
            answer: None,
            unlanded: None,
            left_alone: Vec::new(),
            source,
        })
    }

    pub fn blocks(&self) -> bool {
        self.status == Status::Open && self.finding.blocks()
    }
}
