//! The audit: five parts over one range, recorded as one pass that counts only when all have run.

pub mod files;
mod part;
pub mod run;

use files::AuditFiles;
use run::AuditRun;
use schemars::JsonSchema;
use serde::Serialize;

use super::next::Work;
use super::review;
use crate::agent::Agent;
use crate::base::{Error, Kind, Notify, Reason, Result, count};
use crate::commands::{Ending, Summary};
use crate::gate::{Judgement, Reach};
use crate::review::{
    FinishedPass, PassRun, Plan, ReviewContext, Scope, ShownFinding, Subject, Target,
};
use crate::rules::Assurance;
use crate::rules::{Stage, Status};
use crate::store::Cycles;

#[derive(Serialize, JsonSchema)]
pub struct Audit {
    #[serde(flatten)]
    pub summary: Summary,
    /// Every part ran, meta passed, and no finding or gap is open.
    pub shipped: bool,
    #[serde(flatten)]
    pub audit_files: Option<AuditFiles>,
}

/// How far back the gate wants an audit to go. `None` for documents. The hook cannot ask the remote for its
/// releases, so an audit does, even one that is told where to start.
pub fn reach(subject: &Subject, notify: &dyn Notify) -> Result<Option<Reach>> {
    if matches!(subject.target, Target::Documents(_)) {
        return Ok(None);
    }
    if let Err(error) = subject.gate.ask_for_releases() {
        notify.warn(&format!(
            "{error}, so only those that it listed before count as releases"
        ));
    }
    subject.gate.reach(&subject.judge()?).map(Some)
}

pub fn default_scope(subject: &Subject, reach: Option<&Reach>) -> Scope {
    match (&subject.target, reach.and_then(|reach| reach.base)) {
        (Target::Documents(documents), _) => documents.scope.clone(),
        (_, Some(base)) => Scope::DiffFrom(format!("{base:.12}")),
        (_, None) => Scope::Full,
    }
}

/// `verb` is how to ask for this same audit again.
pub fn run(cx: &ReviewContext<'_>, subject: &Subject, scope: &Scope, verb: &str) -> Result<Audit> {
    let before = review::begin(cx, subject)?;
    let plan = Plan::over(&subject.gate, &before, scope)?;
    let unfinished = |ending| {
        let mut summary = Summary::since(cx, subject, &before, None)?;
        summary.end(subject, ending, Work::Audit { verb, stage: None })?;
        Ok(Audit {
            summary,
            shipped: false,
            audit_files: None,
        })
    };
    let agents: Vec<Agent> = cx
        .roles
        .adversaries
        .iter()
        .filter(|agent| agent.assurance() == Assurance::Adversarial)
        .cloned()
        .collect();
    if agents.is_empty() {
        let message = "an audit needs a model that we start ourselves; install an agent CLI such as claude, or name an agent in your config";
        return unfinished(Ending::Deferred(Reason::NoAuditor, Some(message.into())));
    }
    let mut audit_run = AuditRun::new(cx, subject, &plan, &agents);
    let worked = run_and_record(cx, subject, &before, &plan, &mut audit_run);
    cx.record_spend(subject)?;
    let (stage, finished) = match worked {
        Err(Error {
            kind: Kind::Escalated(reason),
            message,
            ..
        }) => {
            return unfinished(Ending::Escalated(reason, message));
        }
        worked => worked?,
    };

    let own = audit_run.judge(&before)?;
    let mut summary = Summary::since(cx, subject, &before, Some(finished))?;
    for state in &own.verdict.findings {
        summary
            .findings
            .retain(|shown| shown.finding.id != state.finding.id);
        summary
            .findings
            .push(ShownFinding::of(&subject.gate, &own.verdict, state)?);
    }
    let findings = own.verdict.blocking().count();
    let gaps = summary
        .gaps
        .iter()
        .filter(|gap| gap.status == Status::Open)
        .count();
    let is_clear = stage == Stage::Complete && findings + gaps == 0;
    let counts = audit_run
        .counted_pass(before.verdict.head, stage)?
        .is_some();
    let shipped = is_clear && (counts || !subject.target.is_code());
    if shipped {
        subject.release_documents()?;
    }
    let command = subject.address.command(verb);
    let message =
        |why: &str| format!("the audit does not ship: {why}; `{command}` goes on from there");
    let escalated = |reason, why| Ending::Escalated(reason, message(why));
    let is_undecided = own
        .verdict
        .blocking()
        .any(|state| state.on_this_tree && !state.is_confirmed());
    let ending = match stage {
        _ if shipped => Ending::Done,
        _ if is_clear => Ending::Deferred(
            Reason::Signature,
            Some("the audit found nothing, but does not ship: the policy does not accept your signature".into()),
        ),
        Stage::Stale => escalated(
            Reason::Stale,
            "a premise no longer holds; correct it, or accept its gap",
        ),
        Stage::Rejected => escalated(
            Reason::Meta,
            "meta rejects the reports' evidence; another run replaces them",
        ),
        _ if is_undecided => escalated(
            Reason::Undecidable,
            "the arbiter could not settle a finding",
        ),
        _ => {
            let why = format!(
                "{} and {} still open",
                count(findings, "finding"),
                count(gaps, "gap")
            );
            Ending::Blocked(Some(message(&why)))
        }
    };
    summary.end(
        subject,
        ending,
        Work::Audit {
            verb,
            stage: Some(stage),
        },
    )?;
    let audit_files = summary
        .pass_file
        .as_ref()
        .map(|file| files::write(file, &summary, shipped, &audit_run.reports()));
    Ok(Audit {
        audit_files: audit_files.transpose()?,
        summary,
        shipped,
    })
}

/// A run that has nothing to add ends with the pass that is there.
fn run_and_record(
    cx: &ReviewContext<'_>,
    subject: &Subject,
    before: &Judgement,
    plan: &Plan<'_>,
    audit_run: &mut AuditRun<'_>,
) -> Result<(Stage, FinishedPass)> {
    let reservation = cx.reserve(subject, cx.options.pass)?;
    let stage = audit_run.run(before)?;
    let mut finished = FinishedPass::of(plan, audit_run.assurance(), &audit_run.received);
    // What a part could not check is among the gaps.
    finished.unchecked.clear();
    finished.gaps = audit_run.gaps();
    finished.tests.clone_from(&audit_run.tests);
    if let Some(pass) = audit_run.counted_pass(before.verdict.head, stage)? {
        finished.recorded = Some((
            pass.number,
            Cycles::of(subject.gate.repo()).pass_file(&pass.cycle, pass.number),
        ));
        return Ok((stage, finished));
    }
    let run = PassRun {
        cx,
        subject,
        before,
        plan,
        on_confirmed: None,
    };
    Ok((
        stage,
        run.conclude(&audit_run.received, reservation, finished, Some(stage))?,
    ))
}
