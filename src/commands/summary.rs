//! What a review or `status` ends with: the one value that both the text and the JSON are made from.

use std::collections::HashSet;
use std::path::PathBuf;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::next::{Next, Situation, Work};
use super::{Ending, Outcome};
use crate::base::{CommitId, CycleName, FindingId, Reason, Result, factory};
use crate::gate::push::as_typed;
use crate::gate::{Address, Basis, Gate, Judgement, NothingReviewed};
use crate::review::change::spec_doubts::SpecDoubts;
use crate::review::{
    FinishedPass, ReviewContext, ShownFinding, ShownGap, ShownLink, Subject, Target,
};
use crate::rules::{Assurance, Cost, Coverage, Finding, FindingState, Status};

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    outcome: Outcome,
    /// Why a person is needed.
    #[schemars(with = "Option<String>")]
    reason: Option<Reason>,
    /// The same, in a sentence.
    pub message: Option<String>,
    /// Why the gate lets the commit through, where nothing was reviewed.
    pub nothing_reviewed: Option<NothingReviewed>,
    pub assurance: Option<Assurance>,
    pub head: CommitId,
    /// Where the pass started; with no pass, where the chain does. Null for the empty tree.
    pub base: Option<CommitId>,
    #[serde(flatten)]
    pub of: Reviewed,

    pub story: String,
    pub cycle: Option<CycleName>,
    pub pass: Option<u32>,
    pub pass_file: Option<PathBuf>,
    pub findings: Vec<ShownFinding>,
    pub gaps: Vec<ShownGap>,
    pub coverage: Coverage,
    /// What the reviewer says it could not check.
    pub unchecked: Vec<String>,
    /// The test command that was last run, and what came of it.
    pub tests: Option<String>,
    /// Its review was carried, and `review.tests` asks for a run that this tree has not had.
    pub untested: bool,
    /// Why agents that may run commands were given no way to.
    pub no_runner: Option<String>,
    /// How each part of the unpublished history is covered, the oldest first.
    pub chain: Vec<ShownLink>,
    /// The commits that nothing covers.
    pub unreviewed: Vec<CommitId>,
    /// Why records that exist do not count.
    pub objections: Vec<String>,
    #[serde(flatten)]
    pub specs: SpecDoubts,
    /// Of this command.
    pub cost: Cost,
    /// How long it took, if it may have called an agent.
    pub elapsed_seconds: Option<f64>,
    /// Of all that is recorded for the story.
    pub story_cost: Cost,
    #[serde(flatten)]
    pub next: Next,
    #[serde(skip)]
    pub ending: Ending,
    #[serde(skip)]
    pub judgement: Judgement,
    /// `None` for a commit that the gate does not let through.
    #[serde(skip)]
    pub basis: Option<Basis>,
    /// For a commit that only a side branch has published, the command that reviews what the trunk lacks.
    #[serde(skip)]
    pub review_for_trunk: Option<String>,
}

/// What `head` holds.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(into = "ReviewedFields")]
#[schemars(with = "ReviewedFields")]
pub enum Reviewed {
    Commit,
    Uncommitted {
        concludes_a_merge: bool,
    },
    /// With their scope.
    Documents(String),
}

#[derive(Serialize, JsonSchema)]
struct ReviewedFields {
    /// The scope, where documents were reviewed and not code. `head` is then a commit that holds them alone.
    documents: Option<String>,
    /// `head` is a commit of our own, which holds work that is not committed.
    uncommitted: bool,
}

impl From<Reviewed> for ReviewedFields {
    fn from(reviewed: Reviewed) -> Self {
        match reviewed {
            Reviewed::Commit => Self {
                documents: None,
                uncommitted: false,
            },
            Reviewed::Uncommitted { .. } => Self {
                documents: None,
                uncommitted: true,
            },
            Reviewed::Documents(scope) => Self {
                documents: Some(scope),
                uncommitted: false,
            },
        }
    }
}

impl Subject {
    /// Whoever asks about a published commit with work in the worktree means that work, reviewed as the commit may be.
    fn basis(&self, judgement: &Judgement) -> Result<Option<Basis>> {
        let repo = self.gate.repo();
        let verdict = &judgement.verdict;
        let is_published = verdict.is_signed_off() && verdict.range.commits.is_empty();
        if is_published
            && repo.workdir().is_some()
            && repo.try_resolve("HEAD")? == Some(verdict.head)
            && repo.uncommitted()?.iter().any(|path| !factory::holds(path))
        {
            return Ok(Some(Basis::Nothing(NothingReviewed::Uncommitted)));
        }
        self.gate.basis(judgement)
    }

    fn review_for_trunk(
        &self,
        judgement: &Judgement,
        basis: Option<Basis>,
    ) -> Result<Option<String>> {
        let gate = &self.gate;
        let is_merely_published = matches!(
            basis,
            Some(
                Basis::PartlyReviewed
                    | Basis::LeftOpen { .. }
                    | Basis::Nothing(NothingReviewed::Published)
            )
        );
        if !is_merely_published
            || gate.protected(gate.destination.to.as_deref()).is_some()
            || gate.trunk_without(judgement.verdict.head)?.is_none()
        {
            return Ok(None);
        }
        let address = Address {
            to: Some(as_typed(&gate.trunk_ref())),
            since: Vec::new(),
            ..self.address.clone()
        };
        Ok(Some(address.command("review")))
    }
}

impl Summary {
    /// The gate's answer for the subject, as it stands.
    pub fn of(subject: &Subject, judgement: Judgement) -> Result<Self> {
        let gate = &subject.gate;
        let verdict = &judgement.verdict;
        let last_pass = verdict.records().filter_map(|record| record.pass()).last();
        let on_an_earlier_tree = last_pass
            .and_then(|pass| pass.tests.as_ref())
            .filter(|_| !verdict.is_untested())
            .map(|account| format!("{account} (on an earlier tree)"));
        let basis = subject.basis(&judgement)?;
        let of_story = gate.store().of_story(&subject.identity.story)?;
        let of = match &subject.target {
            Target::Commit => Reviewed::Commit,
            Target::Uncommitted => Reviewed::Uncommitted {
                concludes_a_merge: gate.repo().try_resolve("MERGE_HEAD")?.is_some(),
            },
            Target::Documents(documents) => Reviewed::Documents(documents.scope.to_string()),
        };
        let mut summary = Self {
            outcome: Outcome::of(
                &Ending::Verdict,
                verdict.is_signed_off(),
                verdict.is_blocked(),
            ),
            reason: None,
            message: None,
            nothing_reviewed: basis.and_then(Basis::nothing_reviewed),
            basis,
            review_for_trunk: subject.review_for_trunk(&judgement, basis)?,
            cost: Cost::default(),
            elapsed_seconds: None,
            story_cost: of_story.iter().flat_map(|record| record.calls()).collect(),
            assurance: verdict.assurance(),
            head: verdict.head,
            base: verdict
                .chain
                .first()
                .map_or(verdict.range.boundary.first(), |link| link.bases.first())
                .copied(),
            story: subject.identity.story.clone(),
            cycle: last_pass.map(|pass| pass.cycle.clone()),
            of,

            pass: None,
            pass_file: None,
            findings: verdict
                .findings
                .iter()
                .map(|state| ShownFinding::of(gate, verdict, state))
                .try_collect()?,
            gaps: verdict.gaps.iter().map(ShownGap::of).collect(),
            coverage: verdict.coverage(),
            unchecked: Vec::new(),
            tests: verdict
                .tests
                .account()
                .map(|account| account.text.to_owned())
                .or(on_an_earlier_tree),
            untested: verdict.is_untested(),
            no_runner: None,
            chain: verdict
                .chain
                .iter()
                .map(|link| ShownLink::of(link, &judgement))
                .collect(),
            unreviewed: verdict.unreviewed.clone(),
            objections: verdict.objections.iter().cloned().collect(),
            specs: SpecDoubts::of(subject, &judgement),
            next: Next::default(),
            ending: Ending::Verdict,
            judgement,
        };
        // Documents are never pushed as they are, so what the gate lacks for them is no news.
        if !subject.target.is_code() {
            summary.unreviewed.clear();
            summary.objections.clear();
        }
        summary.end(subject, Ending::Verdict, Work::None)?;
        Ok(summary)
    }

    /// The verdict now, with the findings that were open `before`, the last pass, and what the command has cost.
    pub fn since(
        cx: &ReviewContext<'_>,
        subject: &Subject,
        before: &Judgement,
        finished: Option<FinishedPass>,
    ) -> Result<Self> {
        let mut summary = Self::of(subject, subject.judge_again()?)?;
        let was_open = before.verdict.blocking().map(|state| state.finding.id);
        let raised = finished
            .iter()
            .flat_map(|pass| &pass.findings)
            .map(|finding| finding.id);
        let news: HashSet<FindingId> = was_open.chain(raised).collect();
        summary
            .findings
            .retain(|shown| shown.blocks() || news.contains(&shown.finding.id));
        summary.cycle = Some(cx.cycle.clone());
        summary.no_runner = cx.no_runner(subject);
        summary.cost = Cost::from_iter(&cx.dispatcher.calls());
        summary.elapsed_seconds = Some(cx.dispatcher.elapsed().as_secs_f64());
        if let Some(finished) = finished {
            summary.add_pass(&subject.gate, finished)?;
        }
        Ok(summary)
    }

    pub fn last_pass(&self) -> Option<(u32, PathBuf)> {
        self.pass.zip(self.pass_file.clone())
    }

    /// For the end of a loop: every finding that its passes have raised and that applies here, and its last pass.
    pub fn add_news(
        &mut self,
        subject: &Subject,
        before: &Judgement,
        last_pass: Option<(u32, PathBuf)>,
    ) -> Result<()> {
        (self.pass, self.pass_file) = last_pass.unzip();
        let verdict = &self.judgement.verdict;
        let is_news = |state: &&FindingState| {
            before
                .verdict
                .state_of(state.finding.id)
                .is_none_or(FindingState::blocks)
                || state.blocks()
        };
        let news = verdict.findings.iter().filter(is_news);
        self.findings = news
            .map(|state| ShownFinding::of(&subject.gate, verdict, state))
            .try_collect()?;
        Ok(())
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    pub fn reason(&self) -> Option<Reason> {
        self.reason
    }

    /// Gives it its outcome and its next step.
    pub fn end(&mut self, subject: &Subject, ending: Ending, work: Work<'_>) -> Result<()> {
        self.outcome = Outcome::of(
            &ending,
            self.judgement.verdict.is_signed_off(),
            self.has_blockers(),
        );
        (self.reason, self.message) = match ending.clone() {
            Ending::Verdict | Ending::Done | Ending::DoneApartFromFindings => (None, None),
            Ending::Blocked(message) => (None, message),
            Ending::Deferred(reason, message) => (Some(reason), message),
            Ending::Escalated(reason, message) => (Some(reason), Some(message)),
        };
        self.ending = ending;
        self.next = Next::of(Situation::Ended(subject, self, work))?;
        Ok(())
    }

    fn add_pass(&mut self, gate: &Gate, pass: FinishedPass) -> Result<()> {
        (self.pass, self.pass_file) = pass.recorded.unzip();
        if self.nothing_reviewed.is_some()
            && self.pass.is_some()
            && !pass.coverage.reviewed.is_empty()
        {
            self.nothing_reviewed = None;
            self.basis = gate.basis(&self.judgement)?.map(|basis| match basis {
                Basis::Nothing(_) => Basis::PartlyReviewed,
                reviewed => reviewed,
            });
        }
        self.base = pass.base;
        self.coverage = pass.coverage;
        self.unchecked = pass.unchecked;
        self.tests = pass.tests.map(|run| run.account);
        self.assurance = self.assurance.or(self.pass.map(|_| pass.assurance));
        for finding in pass.findings {
            // Such as a secret in a commit that is published already: it is news, but no push can keep it back.
            if self
                .findings
                .iter()
                .all(|shown| shown.finding.id != finding.id)
            {
                let finding = Finding {
                    introduced: false,
                    ..finding
                };
                self.findings.push(ShownFinding::placed(
                    gate,
                    self.head,
                    finding,
                    Status::Open,
                    None,
                )?);
            }
        }
        for gap in pass.gaps {
            if self.gaps.iter().all(|shown| shown.id != gap.id) {
                self.gaps
                    .push(ShownGap::anywhere(gate, &self.judgement, gap)?);
            }
        }
        Ok(())
    }

    pub fn has_blockers(&self) -> bool {
        self.findings.iter().any(ShownFinding::blocks)
            || self.gaps.iter().any(|gap| gap.status == Status::Open)
    }
}
