//! Putting a change to its adversaries, and storing each report as it comes.

use std::path::PathBuf;

use itertools::Itertools;
use minijinja::context;

use super::locate::{Locator, Scrubber};
use crate::agent::runner;
use crate::agent::{Agent, Answer, Doing, SMALLEST_INPUT, Task};
use crate::backend::report::DIMENSIONS;
use crate::backend::{AdversaryReport, Part};
use crate::base::{
    Digest, Error, EventId, FindingId, Kind, Result, clip, count, decode_lossy, one_line,
};
use crate::gate::{Gate, Judgement};
use crate::review::change::context::Surroundings;
use crate::review::change::excerpt::Layout;
use crate::review::prompt::{brief, rubric};
use crate::review::{Briefing, Change, Plan, ReviewContext, Subject, render};
use crate::rules::{Audited, Fact, Finding, History, ReviewReport, RubricAnswer};
use crate::store::files;

const SECOND_LOOK: &str = include_str!("../prompt/templates/second-look.md");
/// Kept free in each brief, for what a second reviewer is told of the first.
const SECOND_LOOK_ROOM: usize = 800;

/// A stored report.
pub struct ReceivedReport {
    pub event: EventId,
    pub report: ReviewReport,
    pub verbatim: String,
}

/// One brief for one agent.
#[derive(Clone)]
pub struct Ask<'a> {
    pub agent: &'a Agent,
    pub briefing: &'a Briefing,
    pub brief: String,
    pub doing: String,
    /// Its findings are shown and never block.
    pub advisory: bool,
    pub second_look: bool,
}

impl Ask<'_> {
    fn key(&self) -> Digest {
        let model = self.agent.entry.model.as_deref().unwrap_or_default();
        Digest::of(&[
            self.agent.name.as_bytes(),
            model.as_bytes(),
            self.brief.as_bytes(),
            &[u8::from(self.advisory)],
        ])
    }
}

/// What an agent said, kept until the pass file has it.
pub fn verbatim_file(gate: &Gate, report: EventId) -> PathBuf {
    gate.repo()
        .state_dir()
        .join("reports")
        .join(report.to_string())
}

/// The reviewers of one planned change.
#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub cx: &'a ReviewContext<'a>,
    pub subject: &'a Subject,
    pub before: &'a Judgement,
    pub plan: &'a Plan<'a>,
}

impl Panel<'_> {
    /// The briefs that show each of `agents` the whole change.
    pub fn asks<'a>(&self, briefing: &'a Briefing, agents: &'a [Agent]) -> Result<Vec<Ask<'a>>> {
        self.asks_within(briefing, agents, usize::MAX)
    }

    fn asks_within<'a>(
        &self,
        briefing: &'a Briefing,
        agents: &'a [Agent],
        bytes: usize,
    ) -> Result<Vec<Ask<'a>>> {
        let mut asks = Vec::new();
        let is_follow_up = self
            .plan
            .start
            .base
            .is_some_and(|base| self.before.verdict.range.commits.contains(&base));
        let policy = &self.before.in_force.policy;
        let around = Surroundings {
            gate: &self.subject.gate,
            policy,
            is_follow_up,
            tree: self.subject.tree()?,
        };

        for agent in agents.iter().filter(|agent| agent.is_model()) {
            // An audit has no second look, and its parts are told how to run commands.
            let most = agent.max_input_bytes().min(bytes) - SECOND_LOOK_ROOM.max(runner::ROOM);
            let briefs = brief::write(
                briefing,
                &self.plan.change,
                &around,
                Layout::for_agent(agent),
                most,
            )?;
            let parts = briefs.len();
            for (at, brief) in briefs.into_iter().enumerate() {
                let doing = match parts {
                    1 => format!("reviewing {}", count(self.plan.change.files.len(), "file")),
                    _ => format!("reviewing part {} of {parts}", at + 1),
                };
                asks.push(Ask {
                    agent,
                    briefing,
                    brief,
                    doing,
                    advisory: false,
                    second_look: false,
                });
            }
        }
        Ok(asks)
    }

    /// The panel, a second reviewer for each shallow report, and then those who only advise.
    pub fn review<'a>(
        &'a self,
        briefing: &'a Briefing,
        mut asks: Vec<Ask<'a>>,
        received: &mut Vec<ReceivedReport>,
    ) -> Result<()> {
        while let Err(error) = self.collect(&asks, received) {
            let bytes = asks.iter().map(|ask| ask.brief.len()).max().unwrap_or(0) / 2;
            if error.kind != Kind::Overflow || bytes < SMALLEST_INPUT {
                return Err(error);
            }
            let Ok(shorter) = self.asks_within(briefing, &self.cx.roles.adversaries, bytes) else {
                return Err(error);
            };
            self.cx.notify.warn(&format!(
                "{error}; asking again in briefs of at most {bytes} bytes. A max_input_bytes of that size would do so from the start"
            ));
            asks = shorter;
        }
        let needed = if self
            .plan
            .change
            .files
            .iter()
            .all(|file| file.path().is_prose())
        {
            3
        } else {
            4
        };
        let second_looks: Vec<Ask<'_>> = asks
            .iter()
            .filter_map(|ask| self.second_look(ask, received, needed))
            .collect();
        self.collect(&second_looks, received)?;

        for agent in &self.cx.roles.advisers {
            let asks = self.asks(briefing, std::slice::from_ref(agent));
            let advised = asks.and_then(|asks| {
                self.collect(
                    &asks
                        .into_iter()
                        .map(|ask| Ask {
                            advisory: true,
                            ..ask
                        })
                        .collect::<Vec<_>>(),
                    received,
                )
            });
            match advised {
                Err(
                    error @ Error {
                        kind: Kind::Interrupted,
                        ..
                    },
                ) => return Err(error),
                Err(error) => self
                    .cx
                    .notify
                    .warn(&format!("there is no advice from {}: {error}", agent.name)),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// A report that does not say which dimensions it covered has claimed nothing, and is let be.
    fn second_look<'a>(
        &'a self,
        ask: &Ask<'a>,
        received: &[ReceivedReport],
        needed: usize,
    ) -> Option<Ask<'a>> {
        let key = Some(ask.key());
        let first = &received
            .iter()
            .find(|received| received.report.brief == key)?
            .report;
        let covered = first
            .dimensions
            .as_ref()
            .filter(|covered| covered.len() < needed)?;
        let examined = format!(
            "{} examined only {} of the 6 dimensions",
            first.agent,
            covered.len()
        );
        self.cx.notify.note(&format!(
            "{examined}, so a second reviewer looks for what it missed"
        ));
        let missed: Vec<&str> = DIMENSIONS
            .into_iter()
            .filter(|name| covered.iter().all(|own| own != name))
            .collect();
        let titles = first
            .findings
            .iter()
            .map(|finding| one_line(&finding.title))
            .join("\n");
        let known = &titles[..titles.floor_char_boundary(400)];
        let brief = render(
            SECOND_LOOK,
            context! { brief => &ask.brief, missed => missed.join(", "), known },
        );
        let other = self.cx.roles.adversaries.iter().find(|other| {
            other.is_model()
                && other.name != ask.agent.name
                && other.max_input_bytes() >= ask.agent.max_input_bytes()
                && other.can_search() >= ask.agent.can_search()
        });
        let agent = other.unwrap_or(ask.agent);
        Some(Ask {
            agent,
            brief,
            doing: "taking a second look".into(),
            second_look: true,
            ..ask.clone()
        })
    }

    /// Adds a report for each ask to `received`. One that a failed pass has left behind is not asked for again.
    pub fn collect(&self, asks: &[Ask<'_>], received: &mut Vec<ReceivedReport>) -> Result<()> {
        let tree = self.subject.tree()?;
        let records = self.subject.gate.store().records(self.subject.head())?;
        let used = |id: EventId| {
            records
                .iter()
                .filter_map(|record| record.pass())
                .any(|pass| pass.reports.contains(&id))
        };
        let mut unanswered = Vec::new();
        for ask in asks {
            let key = Some(ask.key());
            if received.iter().any(|received| received.report.brief == key) {
                continue;
            }
            let mut reports = records
                .iter()
                .filter_map(|record| Some((record.id, record.report()?)));
            if let Some((event, report)) =
                reports.find(|(id, report)| report.brief == key && !used(*id))
                && let Some(said) = files::read(&verbatim_file(&self.subject.gate, event))?
            {
                received.push(ReceivedReport {
                    event,
                    report: report.clone(),
                    verbatim: decode_lossy(&said),
                });
            } else {
                unanswered.push(ask);
            }
        }
        let tree = self
            .cx
            .specs(self.subject)?
            .shown_with(self.subject, tree)?;
        let mut tasks = Vec::new();
        for Ask {
            agent,
            briefing,
            brief,
            doing,
            advisory,
            ..
        } in unanswered.iter().copied().cloned()
        {
            let runs = match briefing.part {
                Part::Audit(_) => {
                    self.cx
                        .runs(self.subject, self.plan.start.base, self.plan.start.base)?
                }
                _ => None,
            };
            tasks.push(Task {
                agent,
                part: briefing.part,
                tree,
                brief,
                runs,
                rubric: &briefing.rubric,
                doing: Doing::Work(doing),
                advisory,
            });
        }
        self.cx
            .dispatcher
            .ask_all(&tasks, |at, answer: Answer<AdversaryReport>| {
                let report = self.report_of(unanswered[at], &answer, received)?;
                let event = self
                    .subject
                    .record(Fact::Report(report.clone()), Vec::new())?;
                // Without its verbatim file, the report is never taken for the answer to a later pass.
                answer.require_complete()?;
                files::replace(
                    &verbatim_file(&self.subject.gate, event),
                    answer.verbatim.as_bytes(),
                )?;
                received.push(ReceivedReport {
                    event,
                    report,
                    verbatim: answer.verbatim,
                });
                Ok(())
            })
    }

    /// All that the trunk lacks, where the pass shows less. What an earlier commit of it brought is still its own.
    fn whole_change(&self) -> Result<Option<Change>> {
        let gate = &self.subject.gate;
        let base = self.cx.story_base(self.subject, self.before)?;
        if gate.history.tree_of(base)? == self.plan.start.from.tree
            || !self.subject.target.is_code()
        {
            return Ok(None);
        }
        Change::since(
            gate,
            &self.before.in_force.policy,
            base,
            self.subject.tree()?,
        )
        .map(Some)
    }

    fn report_of(
        &self,
        ask: &Ask<'_>,
        answer: &Answer<AdversaryReport>,
        received: &[ReceivedReport],
    ) -> Result<ReviewReport> {
        let report = &answer.report;
        let scrubber = Scrubber::new(&self.subject.identity, &answer.folder);
        let claims = rubric::claims(&ask.briefing.items, report);
        let whole = if claims.is_empty() {
            None
        } else {
            self.whole_change()?
        };
        let locator = Locator {
            history: &self.subject.gate.history,
            change: &self.plan.change,
            whole: whole.as_ref().unwrap_or(&self.plan.change),
            tree: self.subject.tree()?,
            scrubber: &scrubber,
        };
        let mut findings: Vec<Finding> = Vec::new();
        for claim in &claims {
            let mut finding = Finding {
                advisory: ask.advisory,
                ..locator.finding(claim)?
            };
            if !claim.guideline.trim().is_empty() {
                finding.scenario += &format!(
                    " {}",
                    scrubber.scrub(&ask.briefing.background.cite(&claim.guideline), 600)
                );
            }
            // No command can show that a document is wrong.
            finding.repro.take_if(|_| !self.subject.target.is_code());
            // A defect that was reported before keeps its id, whatever words it comes in, and so appears once.
            let earlier = self
                .before
                .verdict
                .findings
                .iter()
                .map(|state| &state.finding);
            let mut known = earlier.chain(
                received
                    .iter()
                    .flat_map(|received| &received.report.findings),
            );
            let taken = |id: FindingId| findings.iter().any(|other| other.id == id);
            finding.id = known
                .find(|known| known.resembles(&finding) && !taken(known.id))
                .map_or(finding.id, |known| known.id);
            findings.push(finding);
        }
        let scrubbed = |texts: &[String], most| {
            texts
                .iter()
                .take(50)
                .map(|text| scrubber.scrub(text, most))
                .collect()
        };
        let examined = |named: &Vec<String>| {
            let is_named = |name: &&str| {
                named.iter().any(|own| {
                    clip(own, 200)
                        .to_lowercase()
                        .replace([' ', '_'], "-")
                        .contains(*name)
                })
            };
            DIMENSIONS
                .into_iter()
                .filter(is_named)
                .map(str::to_owned)
                .collect()
        };
        let audit_part = if let Part::Audit(part) = ask.briefing.part {
            Some(part)
        } else {
            None
        };
        Ok(ReviewReport {
            model: answer.model.clone(),
            effort: answer.effort.clone(),
            instead_of: answer.instead_of.clone(),
            audited: audit_part.map(|part| {
                let asked = report.rubric.iter().filter_map(|answer| {
                    let id = ask
                        .briefing
                        .rubric
                        .iter()
                        .find(|id| answer.is_for(id))?
                        .clone();
                    let status = scrubber.scrub(&answer.status, 40);
                    let note = scrubber.scrub(&answer.note, 1000);
                    Some(RubricAnswer { id, status, note })
                });
                Audited {
                    part,
                    answers: asked.collect(),
                }
            }),
            brief: Some(ask.key()),
            summary: scrubber.scrub(&report.summary, 2000),
            unchecked: scrubbed(&report.unchecked, 500),
            invariants: scrubbed(&report.invariants, 300),
            dimensions: report.dimensions.as_ref().map(examined),
            rubric: rubric::answers(&ask.briefing.items, report, |text| {
                scrubber.scrub(text, 500)
            }),
            primed: ask.second_look || ask.briefing.primed || answer.primed,
            advisory: ask.advisory,
            ..self.subject.report(&answer.agent, findings)?
        })
    }
}
