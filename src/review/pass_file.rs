//! A pass file and its index: the pass as a person, or another tool, reads it later.

use std::fmt::Write;

use serde_json::{Value, json};

use super::change::scope::Scope;
use super::findings::ask::ReceivedReport;
use super::identity::Identity;
use super::plan::Plan;
use crate::base::markdown::{fenced, inline};
use crate::base::text::visible;
use crate::gate::Judgement;
use crate::rules::cost::Cost;
use crate::rules::event::Pass;
use crate::rules::finding::{Finding, Status};
use crate::rules::rounds::Rounds;
use crate::store;

pub struct PassFile<'a> {
    pub identity: &'a Identity,
    pub plan: &'a Plan<'a>,
    pub pass: &'a Pass,
    pub received: &'a [ReceivedReport],
    pub before: &'a Judgement,
    pub judgement: &'a Judgement,
    pub previous: Option<u32>,
    /// This pass is the last of them.
    pub rounds: &'a Rounds,
}

/// JSON is YAML, and quotes whatever needs it.
fn front_matter(fields: &Value) -> String {
    let fields = fields.as_object().into_iter().flatten().map(|(key, value)| match value.as_str() {
        Some(word) if key == "document_type" => format!("{key}: {word}\n"),
        _ => format!("{key}: {}\n", visible(&value.to_string())),
    });
    format!("---\n{}---\n", fields.collect::<String>())
}

impl PassFile<'_> {
    /// This pass's findings, each once.
    fn findings(&self) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = self.received.iter().flat_map(|received| &received.report.findings).collect();
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.id));
        let mut seen = std::collections::HashSet::new();
        findings.retain(|finding| seen.insert(finding.id));
        findings
    }

    fn status(&self, finding: &Finding) -> Status {
        let mut states = self.judgement.verdict.findings.iter();
        states.find(|state| state.finding.id == finding.id).map_or(Status::Open, |state| state.status)
    }

    pub fn text(&self) -> String {
        let Self { identity, plan, pass, .. } = self;
        let mut models: Vec<&String> =
            self.received.iter().filter_map(|received| received.report.model.as_ref()).collect();
        models.dedup();
        let mut text = front_matter(&json!({
            "document_type": "adversarial-review",
            "version": 1,
            "pass": pass.number,
            "previous_review": self.previous.map(|number| format!("pass-{number}.md")),
            "cycle": pass.cycle,
            "timestamp": store::now(),
            "worktree-abs-path": identity.worktree.to_string_lossy(),
            "feature-HEAD-SHA": identity.head,
            "story-id": identity.story,
            "canonical-repo-root": identity.canonical_root.to_string_lossy(),
            "base": pass.span.base,
            "head": identity.head,
            "scope": plan.scope.to_string(),
            "specs-digest": pass.specs,
            "assurance": pass.assurance,
            "agent": pass.agents.join(", "),
            "model": models.first(),
            "cost": Cost::from_iter(&pass.calls),
        }));
        let _ = writeln!(text, "\n# Adversarial review, pass {}\n", pass.number);
        let _ = match plan.scope {
            Scope::Full => writeln!(text, "Every file of {}.", identity.head),
            Scope::Documents(name, _) => {
                writeln!(text, "**Limited scope:** only the documents {}. This pass signs nothing off.", inline(name))
            }
            Scope::Paths(list, _) => {
                writeln!(text, "**Limited scope:** only the paths {}. This pass signs nothing off.", inline(list))
            }
            _ => writeln!(text, "**Limited scope:** only the change {}.", plan.range(identity.head)),
        };

        text.push_str("\n## Findings\n");
        let findings = self.findings();
        text.push_str(if findings.is_empty() { "\nNone.\n" } else { "" });
        for finding in findings {
            let id = finding.id.short();
            let place = inline(&finding.place().to_string());
            let _ = writeln!(
                text,
                "\n### {id}: {}\n\n{}, {}, at {place}",
                inline(&finding.title),
                finding.severity,
                self.status(finding)
            );
            let state = self.judgement.verdict.findings.iter().find(|state| state.finding.id == finding.id);
            for ruling in state.iter().flat_map(|state| &state.rulings_here) {
                let _ = writeln!(text, "\nRuled {} by the {}: {}", ruling.result, ruling.by, inline(&ruling.reason));
            }
            for run in state.iter().flat_map(|state| &state.runs) {
                let _ = write!(text, "\n{}", fenced(&format!("$ {}\n{run}", run.command)));
            }
            text.push_str(if finding.advisory { "\nIt is advice, and does not block.\n" } else { "" });
            text.push_str(if finding.introduced { "" } else { "\nThe change neither brings nor worsens it.\n" });
            text.push_str(if finding.quote_found { "" } else { "\nIts quote is not in the code.\n" });
            let _ = write!(text, "\n{}\n{}\n", fenced(&finding.quote), inline(&finding.scenario));
        }

        let earlier = self.before.verdict.blocking().map(|state| &state.finding);
        section(
            &mut text,
            "Earlier findings",
            earlier.map(|f| format!("{}, {}: {}", f.id.short(), self.status(f), f.title)),
        );
        let answers = self.received.iter().flat_map(|ReceivedReport { report: raised, .. }| {
            raised.rubric.iter().map(|own| format!("{}, by {}: {}. {}", own.id, raised.agent, own.status, own.note))
        });
        section(&mut text, "Rubric", answers);
        section(&mut text, "Gaps", pass.gaps.iter().map(|gap| format!("{}: {}", gap.id.short(), gap.text)));
        let silent_twice = self.rounds.passes.iter().rev().take_while(|pass| pass.raised.is_empty()).count() > 1;
        let read = self
            .received
            .iter()
            .filter(|_| silent_twice)
            .map(|received| format!("{}: {}", received.report.agent, received.report.summary));
        section(&mut text, "What was read, since two passes in a row found nothing", read);
        section(&mut text, "Reviewed", pass.coverage.reviewed.iter().map(ToString::to_string));
        section(
            &mut text,
            "Skipped",
            pass.coverage.skipped.iter().map(|file| format!("{} ({})", file.path, file.reason)),
        );
        section(
            &mut text,
            "Not checked, by the reviewer's own account",
            self.received.iter().flat_map(|received| received.report.unchecked.clone()),
        );
        for received in self.received.iter().filter(|received| !received.verbatim.is_empty()) {
            let _ = write!(
                text,
                "\n## Output of {}, verbatim\n\n{}",
                inline(&received.report.agent),
                fenced(&received.verbatim)
            );
        }
        text + &self.novelty()
    }

    fn novelty(&self) -> String {
        let passes = &self.rounds.passes;
        let (new, all) = passes.last().map_or((0, 0), |last| (last.new, last.raised.len()));
        let scores: Vec<String> = passes.iter().map(|pass| pass.score.to_string()).collect();
        let is_sound =
            matches!(self.plan.scope, Scope::Documents(..)) && self.pass.open.is_empty() && self.pass.gaps.is_empty();
        let verdict = if self.pass.signed_off || is_sound { "CONVERGENCE_REACHED" } else { "FINDINGS_REMAIN" };
        format!(
            "\n## Novelty Assessment\n\n- New findings: {new}\n- Raised before: {}\n- Trajectory of the score: {}\n\n{verdict}\n",
            all - new,
            scores.join(" → ")
        )
    }

    pub fn index(&self) -> String {
        let number = self.pass.number;
        let findings = self.findings();
        let fields = json!({"document_type": "adversarial-review-index", "version": 1, "pass": number, "cycle": self.pass.cycle, "total_findings": findings.len()});
        let mut text = front_matter(&fields);
        let _ = writeln!(
            text,
            "\n# Findings of [pass {number}](pass-{number}.md)\n\n| id | severity | status | place | title |\n|---|---|---|---|---|"
        );
        for finding in findings {
            let place = inline(&finding.place().to_string());
            let title = inline(&finding.title);
            let _ = writeln!(
                text,
                "| {} | {} | {} | {place} | {title} |",
                finding.id.short(),
                finding.severity,
                self.status(finding)
            );
        }
        text
    }
}

fn section(text: &mut String, heading: &str, items: impl Iterator<Item = String>) {
    let list: String = items.map(|item| format!("- {}\n", inline(&item))).collect();
    if !list.is_empty() {
        let _ = write!(text, "\n## {heading}\n\n{list}");
    }
}
