//! A pass file and its index: the pass as a person, or another tool, reads it later.

use std::fmt::Write;

use itertools::Itertools;
use serde_json::{Value, json};

use super::verify::{LONGEST_COMMAND, describe_runs};
use super::{PassRun, ReceivedReport, Scope, Subject};
use crate::base::markdown::{fenced, inline};
use crate::base::visible;
use crate::gate::Judgement;
use crate::rules::{Cost, Finding, Pass, Rounds, Status};
use crate::store;

pub struct PassFile<'a> {
    pub run: &'a PassRun<'a>,
    pub pass: &'a Pass,
    pub received: &'a [ReceivedReport],

    pub judgement: &'a Judgement,
    pub previous: Option<u32>,
    /// This pass is the last of them.
    pub rounds: &'a Rounds,
}

/// JSON is YAML, and quotes whatever needs it.
fn front_matter(fields: &Value) -> String {
    let fields = fields
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| match value.as_str() {
            Some(word) if key == "document_type" => format!("{key}: {word}\n"),
            _ => format!("{key}: {}\n", visible(&value.to_string())),
        });
    format!("---\n{}---\n", fields.collect::<String>())
}

impl PassFile<'_> {
    /// This pass's findings, each once.
    fn findings(&self) -> Vec<&Finding> {
        let all = self
            .received
            .iter()
            .flat_map(|received| &received.report.findings);
        all.sorted_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.id))
            .unique_by(|own| own.id)
            .collect()
    }

    fn status(&self, finding: &Finding) -> Status {
        self.judgement
            .verdict
            .state_of(finding.id)
            .map_or(Status::Open, |state| state.status)
    }

    pub fn text(&self) -> String {
        let PassRun {
            subject: Subject { identity, .. },
            plan,
            before,
            ..
        } = self.run;
        let pass = self.pass;
        let reports = self.received.iter().map(|received| &received.report);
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
            "model": reports.clone().find_map(|report| report.model.as_ref()),
            "effort": reports.clone().find_map(|report| report.effort.as_ref()),
            "cost": Cost::from_iter(&pass.calls),
        }));
        let _ = writeln!(text, "\n# Adversarial review, pass {}\n", pass.number);
        let _ = match plan.scope {
            Scope::Full => writeln!(text, "Every file of {}.", identity.head),
            Scope::Documents(name, _) => {
                writeln!(
                    text,
                    "**Limited scope:** only the documents {}. This pass signs nothing off.",
                    inline(name)
                )
            }
            Scope::Paths(list, _) => {
                writeln!(
                    text,
                    "**Limited scope:** only the paths {}. This pass signs nothing off.",
                    inline(list)
                )
            }
            _ => writeln!(
                text,
                "**Limited scope:** only the change {}.",
                plan.range(identity.head)
            ),
        };

        text.push_str("\n## Findings\n");
        let findings = self.findings();
        text.push_str(if findings.is_empty() { "\nNone.\n" } else { "" });
        for finding in findings {
            let id = finding.id.short();
            let place = inline(&finding.place().to_string());
            let status = self.status(finding);
            text += &format!(
                "\n### {id}: {}\n\n{}, {status}, at {place}\n",
                inline(&finding.title),
                finding.severity
            );
            let state = self.judgement.verdict.state_of(finding.id);
            for ruling in state.iter().flat_map(|state| state.rulings_here()) {
                let _ = writeln!(
                    text,
                    "\nRuled {} by the {}: {}",
                    ruling.result,
                    ruling.by,
                    inline(&ruling.reason)
                );
            }
            if let Some(runs) = state
                .map(|state| state.repro_runs())
                .filter(|runs| !runs.is_empty())
            {
                let _ = write!(text, "\n{}", fenced(&describe_runs(runs, LONGEST_COMMAND)));
            }
            text.push_str(if finding.advisory {
                "\nIt is advice, and does not block.\n"
            } else {
                ""
            });
            text.push_str(if finding.introduced {
                ""
            } else {
                "\nThe change neither brings nor worsens it.\n"
            });
            text.push_str(if finding.quote_found {
                ""
            } else {
                "\nIts quote is not in the code.\n"
            });
            let _ = write!(
                text,
                "\n{}\n{}\n",
                fenced(&finding.quote),
                inline(&finding.scenario)
            );
        }

        let earlier = before.verdict.blocking().map(|state| &state.finding);
        let earlier =
            earlier.map(|own| format!("{}, {}: {}", own.id.short(), self.status(own), own.title));
        text += &section("Earlier findings", earlier);
        let answers = reports.clone().flat_map(|report| {
            report.rubric.iter().map(|own| {
                format!(
                    "{}, by {}: {}. {}",
                    own.id, report.agent, own.status, own.note
                )
            })
        });
        text += &section("Rubric", answers);
        text += &section("Tests", &pass.tests);
        text += &section(
            "Gaps",
            pass.gaps
                .iter()
                .map(|gap| format!("{}: {}", gap.id.short(), gap.text)),
        );
        if self
            .rounds
            .passes
            .iter()
            .rev()
            .take_while(|pass| pass.raised.is_empty())
            .count()
            > 1
        {
            let read = reports
                .clone()
                .map(|report| format!("{}: {}", report.agent, report.summary));
            text += &section(
                "What was read, since two passes in a row found nothing",
                read,
            );
        }
        text += &section("Reviewed", &pass.coverage.reviewed);
        text += &section("Skipped", &pass.coverage.skipped);
        text += &section(
            "Not checked, by the reviewer's own account",
            reports.flat_map(|report| &report.unchecked),
        );
        for ReceivedReport {
            report, verbatim, ..
        } in self.received.iter().filter(|own| !own.verbatim.is_empty())
        {
            text += &format!(
                "\n## Output of {}, verbatim\n\n{}",
                inline(&report.agent),
                fenced(verbatim)
            );
        }
        text + &self.novelty()
    }

    fn novelty(&self) -> String {
        let passes = &self.rounds.passes;
        let (new, all) = passes
            .last()
            .map_or((0, 0), |last| (last.new, last.raised.len()));
        let scores: Vec<String> = passes.iter().map(|pass| pass.score.to_string()).collect();
        let is_sound = matches!(self.run.plan.scope, Scope::Documents(..))
            && self.pass.open.is_empty()
            && self.pass.gaps.is_empty();
        let verdict = if self.pass.signed_off || is_sound {
            "CONVERGENCE_REACHED"
        } else {
            "FINDINGS_REMAIN"
        };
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
        text += &format!("\n# Findings of [pass {number}](pass-{number}.md)\n\n");
        text += "| id | severity | status | place | title |\n|---|---|---|---|---|\n";
        for finding in findings {
            let Finding {
                id,
                severity,
                title,
                ..
            } = finding;
            let place = inline(&finding.place().to_string());
            text += &format!(
                "| {} | {severity} | {} | {place} | {} |\n",
                id.short(),
                self.status(finding),
                inline(title)
            );
        }
        text
    }
}

fn section(heading: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let list: String = items
        .into_iter()
        .map(|item| format!("- {}\n", inline(&item.to_string())))
        .collect();
    if list.is_empty() {
        list
    } else {
        format!("\n## {heading}\n\n{list}")
    }
}
