//! What a review or `status` ends with: the one value that both the text and the JSON are made from.

use std::collections::HashSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::documents::Documents;
use super::identity::Subject;
use super::locate::find_quote;
use super::pass::Concluded;
use crate::gate::next::{Actor, Next};
use crate::gate::{Gate, Judgement};
use crate::model::cost::Cost;
use crate::model::cover::{How, Link};
use crate::model::error::Result;
use crate::model::event::{Assurance, Coverage, Decision, Fact, Judge, Ruling, Source};
use crate::model::finding::{Finding, Gap, Status, display_as_json};
use crate::model::history::{Entry, History, Mode};
use crate::model::id::{CommitId, CycleName, FindingId};
use crate::model::open::{Standing, rulings_on};
use crate::model::verdict::{GapStanding, acceptance, assurance_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    SignedOff,
    Clean,
    Blocked,
    Deferred,
    Escalated,
}

display_as_json!(Outcome);

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::SignedOff | Self::Clean => 0,
            Self::Blocked => 1,
            Self::Deferred | Self::Escalated => 3,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    pub outcome: Outcome,
    /// Why a person is needed.
    pub reason: Option<&'static str>,
    /// The same, in a sentence.
    pub message: Option<String>,
    pub assurance: Option<Assurance>,
    pub head: CommitId,
    /// Where the pass started; with no pass, where the chain does. Null for the empty tree.
    pub base: Option<CommitId>,
    /// The scope, where documents were reviewed and not code. `head` is then a commit that holds them alone.
    pub documents: Option<String>,
    pub story: String,
    pub cycle: Option<CycleName>,
    pub pass: Option<u32>,
    pub pass_file: Option<PathBuf>,
    pub findings: Vec<ShownFinding>,
    pub gaps: Vec<ShownGap>,
    pub coverage: Coverage,
    /// What the reviewer says it could not check.
    pub unchecked: Vec<String>,
    /// How each part of the unpublished history is covered, the oldest first.
    pub chain: Vec<ShownLink>,
    /// The commits that nothing covers.
    pub unreviewed: Vec<CommitId>,
    /// Why records that exist do not count.
    pub objections: Vec<String>,
    /// Of this command.
    pub cost: Cost,
    /// Of all that is recorded for the story.
    pub story_cost: Cost,
    pub next: Option<String>,
    pub next_actor: Option<Actor>,
    #[serde(skip)]
    pub judgement: Judgement,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ShownFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub status: Status,
    /// The ruling that closed it, else the last word on it for this tree.
    pub ruling: Option<Ruling>,
    /// The lines around it, and the number of the first.
    #[serde(skip)]
    pub source: Option<(u32, String)>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ShownGap {
    pub id: FindingId,
    pub text: String,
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
    fn of(standing: &GapStanding) -> Self {
        Self {
            id: standing.gap.id,
            text: standing.gap.text.clone(),
            status: standing.status,
            ruling: standing.closed_by.clone(),
        }
    }

    /// Also for a gap of a pass that the verdict does not rest on.
    pub fn anywhere(gate: &Gate, judgement: &Judgement, gap: Gap) -> Result<Self> {
        if let Some(standing) = judgement.verdict.gaps.iter().find(|standing| standing.gap.id == gap.id) {
            return Ok(Self::of(standing));
        }
        let ruling = acceptance(&gate.facts, &gap)?;
        Ok(Self {
            id: gap.id,
            text: gap.text,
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
    pub fn of(gate: &Gate, head: CommitId, standing: &Standing) -> Result<Self> {
        let ruling = standing
            .closed_by
            .as_ref()
            .or(standing
                .rulings_here
                .iter()
                .max_by_key(|ruling| (ruling.result == Decision::Confirmed, ruling.by == Judge::Arbiter)))
            .cloned();
        Self::placed(gate, head, standing.finding.clone(), standing.status, ruling)
    }

    /// As it stands on the judged commit, or else on `commit`, where it was raised.
    pub fn anywhere(subject: &Subject, judgement: &Judgement, finding: Finding, commit: CommitId) -> Result<Self> {
        let gate = &subject.gate;
        let there = (commit != judgement.verdict.head && gate.repo().has(commit.as_bytes()))
            .then(|| gate.judge(commit))
            .transpose()?;
        let verdict = &there.as_ref().unwrap_or(judgement).verdict;
        let fixed = rulings_on(&gate.facts, finding.id)?
            .iter()
            .filter_map(|record| record.ruling())
            .find(|r| r.result == Decision::Fixed)
            .cloned();
        match verdict.findings.iter().find(|standing| standing.finding.id == finding.id) {
            Some(standing) if there.is_none() || fixed.is_none() => Self::of(gate, verdict.head, standing),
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
            .map(|path| gate.facts.entry(gate.facts.commit(head)?.tree, path))
            .transpose()?
            .flatten();
        let then = finding.blob.filter(|id| gate.repo().has(id.as_bytes())).map(|id| Entry { mode: Mode::File, id });
        let mut source = None;
        for entry in now.into_iter().chain(then).filter(|_| finding.quote_found) {
            let text = gate.facts.text(entry)?.unwrap_or_default();
            if let Some((line, _)) = find_quote(&text, &finding.quote, finding.line) {
                let first = line.saturating_sub(2).max(1);
                let lines = text.lines().skip(first as usize - 1).take((line - first) as usize + 2);
                (finding.line, source) = (Some(line), Some((first, lines.collect::<Vec<_>>().join("\n"))));
                break;
            }
        }
        Ok(Self { finding, status, ruling, source })
    }

    pub fn blocks(&self) -> bool {
        self.status == Status::Open && self.finding.blocks()
    }
}

impl Summary {
    /// The gate's answer for the subject, as it stands.
    pub fn of(subject: &Subject, judgement: Judgement) -> Result<Self> {
        let (gate, verdict) = (&subject.gate, &judgement.verdict);
        let next = gate.next(verdict, &subject.address)?;
        let last_pass = verdict.records().filter_map(|record| record.pass()).last();
        let mut summary = Self {
            outcome: if verdict.is_signed_off() { Outcome::SignedOff } else { Outcome::Blocked },
            reason: None,
            message: None,
            cost: Cost::default(),
            story_cost: gate
                .store()
                .of_story(&subject.identity.story)?
                .iter()
                .flat_map(|record| record.calls())
                .collect(),
            assurance: verdict.assurance(),
            head: verdict.head,
            base: verdict.chain.first().map_or(verdict.range.boundary.first(), |link| link.bases.first()).copied(),
            story: subject.identity.story.clone(),
            cycle: last_pass.map(|pass| pass.cycle.clone()),
            documents: None,
            pass: None,
            pass_file: None,
            findings: verdict
                .findings
                .iter()
                .map(|standing| ShownFinding::of(gate, verdict.head, standing))
                .collect::<Result<_>>()?,
            gaps: verdict.gaps.iter().map(ShownGap::of).collect(),
            coverage: verdict.coverage(),
            unchecked: Vec::new(),
            chain: verdict.chain.iter().map(|link| ShownLink::of(link, &judgement)).collect(),
            unreviewed: verdict.unreviewed.clone(),
            objections: verdict.objections.iter().cloned().collect(),
            next: None,
            next_actor: None,
            judgement,
        };
        summary.set_next(next);
        Ok(summary)
    }

    /// Documents are never pushed as they are, so what the gate lacks for them is no news.
    pub fn is_of(&mut self, documents: &Documents) {
        self.documents = Some(documents.scope.to_string());
        (self.unreviewed, self.objections) = (Vec::new(), Vec::new());
        let actor = self.next_actor.filter(|_| self.outcome != Outcome::Blocked).unwrap_or(Actor::Anyone);
        self.set_next((self.outcome != Outcome::Clean).then(|| Next { command: documents.again.clone(), actor }));
    }

    /// A person must decide.
    pub fn escalate(&mut self, reason: &'static str, message: String) {
        (self.outcome, self.reason, self.message) = (Outcome::Escalated, Some(reason), Some(message));
        self.next_actor = self.next_actor.map(|_| Actor::Owner);
    }

    pub fn set_next(&mut self, next: Option<Next>) {
        (self.next, self.next_actor) = next.map(|next| (next.command, next.actor)).unzip();
    }

    /// Drops what was settled before this command, and is no news.
    pub(super) fn keep_findings(&mut self, ids: &HashSet<FindingId>) {
        self.findings.retain(|shown| shown.blocks() || ids.contains(&shown.finding.id));
    }

    pub(super) fn add_pass(&mut self, gate: &Gate, pass: Concluded) -> Result<()> {
        (self.pass, self.pass_file) = pass.recorded.unzip();
        (self.base, self.coverage, self.unchecked) = (pass.base, pass.coverage, pass.unchecked);
        self.assurance = self.assurance.or(self.pass.map(|_| pass.assurance));
        for finding in pass.findings {
            // Such as a secret in a commit that is published already: it is news, but no push can keep it back.
            if self.findings.iter().all(|shown| shown.finding.id != finding.id) {
                let finding = Finding { introduced: false, ..finding };
                self.findings.push(ShownFinding::placed(gate, self.head, finding, Status::Open, None)?);
            }
        }
        for gap in pass.gaps {
            if self.gaps.iter().all(|shown| shown.id != gap.id) {
                self.gaps.push(ShownGap::anywhere(gate, &self.judgement, gap)?);
            }
        }
        Ok(())
    }

    pub fn has_blockers(&self) -> bool {
        self.findings.iter().any(ShownFinding::blocks) || self.gaps.iter().any(|gap| gap.status == Status::Open)
    }
}
