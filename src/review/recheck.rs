//! Re-checking open findings after the code has changed. A later clean pass closes nothing; only a proof does.

use super::change::Change;
use super::dispatch::{Answer, TICKET_ROOM, Task};
use super::locate::Scrubber;
use super::scope::Scope;
use super::{Job, brief};
use crate::gate::Judgement;
use crate::model::cover::Start;
use crate::model::error::Result;
use crate::model::event::{Decision, Judge, Ruling};
use crate::model::finding::Finding;
use crate::model::history::History;
use crate::model::open::Standing;
use crate::model::report::{Verification, VerifierReport};
use crate::model::text::visible;

const INSTRUCTIONS: &str = include_str!("prompts/recheck.md");

/// The change since a finding was raised is only a pointer; the verifier has the files.
const MOST_CHANGE: usize = 24_000;

/// A finding as another agent is told of it.
pub fn describe(finding: &Finding) -> String {
    let Finding { title, severity, quote, scenario, .. } = finding;
    brief::as_data(&visible(&format!(
        "title: {title}\nseverity: {severity}\nplace: {}\nquote: {quote}\nscenario: {scenario}",
        finding.place()
    )))
}

impl Job<'_> {
    pub(super) fn recheck(&self, judgement: &Judgement) -> Result<()> {
        let due = judgement.verdict.findings.iter().filter(|standing| standing.recheck_due());
        let (by_check, by_verifier): (Vec<&Standing>, Vec<&Standing>) =
            due.partition(|standing| standing.finding.check.is_some());
        self.recheck_by_checks(judgement, &by_check)?;

        let Some(agent) = &self.verifier else { return Ok(()) };
        let (identity, mut tasks) = (&self.subject.identity, Vec::new());
        let tree = self.gate().facts.commit(identity.head)?.tree;
        for standing in &by_verifier {
            let mut brief = format!(
                "{INSTRUCTIONS}\n## Under review\n\n{identity}\n## The defect\n\n{}",
                describe(&standing.finding)
            );
            let room = agent.max_input_bytes().saturating_sub(brief.len() + TICKET_ROOM + 200).min(MOST_CHANGE);
            brief.extend(self.change_since(judgement, standing, room)?);
            tasks.push(Task {
                agent,
                part: "verifier",
                tree,
                brief,
                doing: format!("checking finding {} again", standing.finding.id.short()),
            });
        }
        self.dispatcher.ask_all(&tasks, |at, answer: Answer<VerifierReport>| {
            let result = match answer.report.result {
                Verification::Refuted => Decision::Fixed,
                Verification::Confirmed => Decision::Confirmed,
                Verification::Partial => Decision::Partial,
                Verification::Unavailable => Decision::Unavailable,
            };
            let evidence = Scrubber::new(identity, &answer.folder).scrub(&answer.report.evidence, 4000);
            self.rule(by_verifier[at], result, Judge::Verifier, evidence)
        })
    }

    /// What has happened to the finding's file since it was raised, if that fits in `room`.
    fn change_since(&self, judgement: &Judgement, standing: &Standing, room: usize) -> Result<Option<String>> {
        let gate = self.gate();
        if room < 4000 || !gate.repo().has(standing.commit.as_bytes()) {
            return Ok(None);
        }
        let start = Start::plain(Some(standing.commit), gate.facts.commit(standing.commit)?.tree);
        let mut change = Change::load(gate, &judgement.rules.policy, &start, judgement.verdict.head, &Scope::Needed)?;
        let map = brief::map(&change, room / 4);
        change
            .files
            .retain(|file| [Some(file.path()), file.change.from.as_ref()].contains(&standing.finding.path.as_ref()));
        let own = brief::pack(&change.files, room * 2 / 3).into_iter().next().unwrap_or_default().text;
        Ok(Some(format!("\n## What has changed since\n\n{}", brief::as_data(&(map + &own)))))
    }

    /// The checks run again over all that the push would publish.
    fn recheck_by_checks(&self, judgement: &Judgement, due: &[&Standing]) -> Result<()> {
        if due.is_empty() {
            return Ok(());
        }
        let (gate, verdict) = (self.gate(), &judgement.verdict);
        let base = gate.facts.independent(&verdict.range.boundary)?.first().copied();
        // What was raised on published code is looked for in the whole file, where a diff would not show it.
        let base = base.filter(|_| due.iter().all(|standing| !verdict.range.boundary.contains(&standing.commit)));
        let change = Change::load(
            gate,
            &judgement.rules.policy,
            &Start::plain(base, gate.facts.tree_of(base)?),
            verdict.head,
            &Scope::Needed,
        )?;
        let found: Vec<Finding> = change.files.iter().flat_map(|file| file.inspect()).collect();
        for standing in due {
            let old = &standing.finding;
            let moved = |new: &Finding| {
                new.path
                    .as_ref()
                    .and_then(|path| change.file(path))
                    .is_some_and(|file| file.change.old.is_none() || file.change.from.is_some())
            };
            match found.iter().find(|new| {
                new.blocks() && new.check == old.check && new.quote == old.quote && (new.path == old.path || moved(new))
            }) {
                Some(new) => self.rule(
                    standing,
                    Decision::Confirmed,
                    Judge::Check,
                    format!("the check still fires at {}", new.place()),
                )?,
                None => self.rule(standing, Decision::Fixed, Judge::Check, "the check is quiet".into())?,
            }
        }
        Ok(())
    }

    fn rule(&self, standing: &Standing, result: Decision, by: Judge, reason: String) -> Result<()> {
        let mut ruling: Ruling = self.subject.ruling(standing.finding.id, result, by, reason)?;
        if result == Decision::Fixed {
            let file =
                standing.finding.path.as_ref().map(|path| self.gate().facts.entry(ruling.tree, path)).transpose()?;
            (ruling.blob, ruling.anchor_gone) = (file.flatten().map(|entry| entry.id), !standing.anchored);
        }
        self.subject.record_ruling(ruling, standing.events.clone())
    }
}
