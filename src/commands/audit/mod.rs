//! The audit: five parts over one range, recorded as one pass that counts only when all have run.

pub mod files;
mod part;
pub mod run;

use std::collections::BTreeSet;

use files::AuditFiles;
use run::AuditRun;
use schemars::JsonSchema;
use serde::Serialize;

use crate::agent::Agent;
use crate::base::error::{Error, Kind, Result};
use crate::base::text::count;
use crate::gate::Judgement;
use crate::gate::next::{Actor, Next};
use crate::review::Job;
use crate::review::change::scope::Scope;
use crate::review::pass::{FinishedPass, Plan};
use crate::review::shown::ShownFinding;
use crate::review::summary::{Outcome, Summary};
use crate::rules::audit::Stage;
use crate::rules::finding::Status;
use crate::rules::history::History;
use crate::store::cycles::Cycles;

#[derive(Serialize, JsonSchema)]
pub struct Audit {
    #[serde(flatten)]
    pub summary: Summary,
    /// Every part ran, meta passed, and no finding or gap is open.
    pub shipped: bool,
    #[serde(flatten)]
    pub audit_files: Option<AuditFiles>,
}

/// From the last tag if the commit is published, else from the published base.
pub fn default_scope(job: &Job<'_>) -> Result<Scope> {
    if let Some(documents) = &job.subject.documents {
        return Ok(documents.scope.clone());
    }
    let (gate, verdict) = (job.gate(), job.judge()?.verdict);
    let base = if verdict.range.commits.is_empty() {
        gate.repo().tag_before(verdict.head)
    } else {
        gate.history.base_of(&verdict.range)?
    };
    Ok(base.map_or(Scope::Full, |base| Scope::DiffFrom(format!("{base:.12}"))))
}

/// `verb` is how to ask for this same audit again.
pub fn run(job: &Job<'_>, scope: &Scope, verb: &str) -> Result<Audit> {
    let before = job.begin()?;
    let plan = job.plan_over(&before, scope)?;
    let again = |actor| Some(Next { command: job.subject.address.command(verb), actor });
    let unfinished = |outcome, reason, message| {
        let mut summary = job.summary_since(&before)?;
        (summary.outcome, summary.reason, summary.message) = (outcome, Some(reason), Some(message));
        summary.set_next(again(Actor::Owner));
        Ok(Audit { summary, shipped: false, audit_files: None })
    };
    let agents: Vec<Agent> = job.adversaries.iter().filter(|agent| agent.is_model()).cloned().collect();
    if agents.is_empty() {
        let message = "an audit needs a model; install an agent CLI such as claude, or name an agent in your config";
        return unfinished(Outcome::Deferred, "no-auditor", message.into());
    }
    let mut audit_run = AuditRun::new(job, &plan, &agents);
    let worked = hear_and_record(job, &before, &plan, &mut audit_run);
    job.record_spend()?;
    let (stage, finished) = match worked {
        Err(Error { kind: Kind::Escalated(reason), message, .. }) => {
            return unfinished(Outcome::Escalated, reason, message);
        }
        worked => worked?,
    };

    let own = audit_run.judge()?;
    let mut summary = job.summary_with(&before, Some(finished))?;
    for state in &own.verdict.findings {
        summary.findings.retain(|shown| shown.finding.id != state.finding.id);
        summary.findings.push(ShownFinding::of(job.gate(), summary.head, state)?);
    }
    let findings = own.verdict.blocking().count();
    let gaps = summary.gaps.iter().filter(|gap| gap.status == Status::Open).count();
    let shipped = stage == Stage::Complete && findings + gaps == 0;
    if shipped && summary.outcome == Outcome::Blocked && !summary.has_blockers() {
        summary.outcome = Outcome::Clean;
    }
    job.subject.documents.iter().for_each(|documents| summary.is_of(documents));
    if !shipped {
        let undecided = !audit_run.disputed(&own)?.is_empty();
        let (reason, why) = match stage {
            Stage::Stale => (Some("stale"), "a premise no longer holds; correct it, or accept its gap".into()),
            Stage::Rejected => (Some("meta"), "meta rejects the reports' evidence; another run replaces them".into()),
            _ if undecided => (Some("undecidable"), "the arbiter could not settle a finding".into()),
            _ => (None, format!("{} and {} still open", count(findings, "finding"), count(gaps, "gap"))),
        };
        summary.outcome = if reason.is_some() { Outcome::Escalated } else { Outcome::Blocked };
        (summary.reason, summary.message) = (reason, Some(format!("the audit does not ship: {why}")));
        summary.set_next(again(if reason.is_some() || findings == 0 { Actor::Owner } else { Actor::Anyone }));
    }
    let audit_files =
        summary.pass_file.as_ref().map(|file| files::write(file, &summary, shipped, &audit_run.reports()));
    Ok(Audit { audit_files: audit_files.transpose()?, summary, shipped })
}

/// A run that has nothing to add ends with the pass that is there.
fn hear_and_record(
    job: &Job<'_>,
    before: &Judgement,
    plan: &Plan<'_>,
    audit_run: &mut AuditRun<'_>,
) -> Result<(Stage, FinishedPass)> {
    let reservation = job.reserve()?;
    let stage = audit_run.run()?;
    let mut finished = FinishedPass {
        recorded: None,
        base: plan.start.base,
        assurance: audit_run.assurance(),
        findings: audit_run.received.iter().flat_map(|received| &received.raised.findings).cloned().collect(),
        unchecked: Vec::new(),
        coverage: plan.change.coverage(),
        gaps: audit_run.gaps(),
    };
    let reports: BTreeSet<_> = audit_run.received.iter().map(|received| &received.event).collect();
    let records = job.gate().store().records(before.verdict.head)?;
    let same = records.iter().filter_map(|record| record.pass()).find(|pass| {
        (pass.audit, pass.span.base) == (Some(stage), plan.start.base) && BTreeSet::from_iter(&pass.reports) == reports
    });
    if let Some(pass) = same {
        finished.recorded = Some((pass.number, Cycles::of(job.gate().repo()).pass_file(&pass.cycle, pass.number)));
        return Ok((stage, finished));
    }
    Ok((stage, job.conclude(before, plan, &audit_run.received, reservation, finished, Some(stage))?))
}
