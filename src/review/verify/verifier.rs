//! Putting findings to a fresh verifier or arbiter.

use itertools::Itertools;
use minijinja::{Value, context};
use serde::Serialize;

use super::Verifier;
use super::dismissals;
use super::recheck::Conclusion;
use crate::agent::dispatch::TICKET_ROOM;
use crate::agent::runner;
use crate::agent::{Agent, Answer, Task};
use crate::backend::{Part, Verification, VerifierReport};
use crate::base::{RepoPath, Result, TreeId, clip, clip_line, display_as_json, visible};
use crate::gate::Judgement;
use crate::review::change::excerpt::Layout;
use crate::review::prompt::background::Background;
use crate::review::prompt::brief;
use crate::review::{Change, Scrubber, Subject, render};
use crate::rules::{Decision, Finding, FindingState, History, Judge, Mode, ReproRun};
use crate::snapshot;

const TEMPLATE: &str = include_str!("../prompt/templates/verifier.md");

/// The change is only a pointer; the verifier has the files.
const MOST_CHANGE: usize = 24_000;
/// A longer one is not kept, and a part of it would prove nothing.
pub const LONGEST_COMMAND: usize = 8000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// Is a new finding real?
    Verify,
    /// Who is right about it?
    Arbitrate,
    /// Is it still there, now that the code has changed?
    Recheck,
}

display_as_json!(Question);

/// A finding, with what its repro did.
pub type Case<'a> = (&'a FindingState, Vec<ReproRun>);

/// A finding as another agent is told of it.
pub fn describe(finding: &Finding) -> String {
    let Finding { title, severity, quote, scenario, .. } = finding;
    let place = finding.place();
    let text = format!("title: {title}\nseverity: {severity}\nplace: {place}\nquote: {quote}\nscenario: {scenario}");
    visible(&text).into_owned()
}

/// The repro, within `most` characters, and what it did. Empty where it was not run.
pub fn describe_runs(runs: &[ReproRun], most: usize) -> String {
    let Some(first) = runs.first() else { return String::new() };
    visible(&format!("$ {}\n{}", clip(&first.command, most), runs.iter().join("\n"))).into_owned()
}

impl Verifier<'_> {
    /// Hands `take` a ruling on each case. One whose file no agent can see is `unavailable`, whatever an agent would say.
    pub fn put_to(
        &self,
        agent: &Agent,
        question: Question,
        judgement: &Judgement,
        cases: &[Case<'_>],
        tree: TreeId,
        mut take: impl FnMut(&FindingState, Conclusion) -> Result<()>,
    ) -> Result<()> {
        let (by, part) = match question {
            Question::Arbitrate => (Judge::Arbiter, Part::Arbiter),
            _ => (Judge::Verifier, Part::Verifier),
        };
        if cases.is_empty() {
            return Ok(());
        }
        let paths = Vec::from_iter(cases.iter().filter_map(|(state, _)| state.finding.path.as_ref()));
        let background = Background::of(self.cx, self.subject, judgement, &paths)?.text(agent.max_input_bytes());
        let runner = self.cx.runs(self.subject, self.cx.story_base(self.subject, judgement)?)?;
        let mut asked = Vec::new();
        let mut tasks = Vec::new();
        for (state, runs) in cases {
            let path = self.path_in(state, tree)?;
            if let Some(path) = &path
                && !self.can_be_seen(path, tree)?
            {
                let reason = format!("{path} cannot be shown to an agent, so this is the owner's to decide");
                take(state, Conclusion::new(Decision::Unavailable, by, reason))?;
                continue;
            }
            let id = state.finding.id.short();
            let doing = match question {
                Question::Verify => format!("verifying finding {id}"),
                Question::Arbitrate => format!("ruling on finding {id}"),
                Question::Recheck => format!("checking finding {id} again"),
            };
            let brief = Brief {
                subject: self.subject,
                question,
                judgement,
                state,
                tree,
                background: &background,
                layout: Layout::for_agent(agent),
                can_run: runner.is_some(),
            };
            let brief = brief.write(runs, path.as_ref(), agent.max_input_bytes())?;
            let tree = self.cx.specs(self.subject)?.shown_with(self.subject, tree)?;
            tasks.push(Task { agent, part, tree, brief, runs: runner.clone(), rubric: &[], doing });
            asked.push(*state);
        }
        self.cx.dispatcher.ask_all(&tasks, |at, Answer { report, folder, .. }: Answer<VerifierReport>| {
            let result = match report.result {
                Verification::Confirmed => Decision::Confirmed,
                Verification::Refuted if question == Question::Recheck => Decision::Fixed,
                Verification::Refuted => Decision::Refuted,
                Verification::Partial => Decision::Partial,
                Verification::Unavailable => Decision::Unavailable,
            };
            let mut reason = report.evidence;
            if by == Judge::Arbiter && !report.ground.is_empty() {
                reason = format!("On the ground of {}: {reason}", clip(&report.ground, 40));
            }
            let scrubber = Scrubber::new(&self.subject.identity, &folder);
            let repro = Some(scrubber.scrub(&report.repro, usize::MAX));
            let repro = repro.filter(|line| runner.is_some() && (1..=LONGEST_COMMAND).contains(&line.len()));
            take(asked[at], Conclusion { repro, ..Conclusion::new(result, by, scrubber.scrub(&reason, 4000)) })
        })
    }

    /// The finding's path, or the one that git takes its file to have been renamed to.
    fn path_in(&self, state: &FindingState, tree: TreeId) -> Result<Option<RepoPath>> {
        let history = &self.subject.gate.history;
        let Some(path) = &state.finding.path else { return Ok(None) };
        if history.entry(tree, path)?.is_none() && history.repo.has(state.commit.as_bytes()) {
            let renames = history.renames(history.tree(state.commit)?, tree)?;
            if let Some((_, new)) = renames.into_iter().find(|(old, _)| old == path) {
                return Ok(Some(new));
            }
        }
        Ok(Some(path.clone()))
    }

    /// That a file is gone can be seen too.
    fn can_be_seen(&self, path: &RepoPath, tree: TreeId) -> Result<bool> {
        let history = &self.subject.gate.history;
        let Some(entry) = history.entry(tree, path)? else { return Ok(true) };
        Ok(snapshot::shown_as(path, entry).is_some() && history.text(entry)?.is_some())
    }
}

/// What a verifier is told of one finding.
struct Brief<'a> {
    subject: &'a Subject,
    question: Question,
    judgement: &'a Judgement,
    state: &'a FindingState,
    tree: TreeId,
    background: &'a str,
    layout: Layout,
    can_run: bool,
}

impl Brief<'_> {
    /// The change gets whatever room is left in `most` bytes.
    fn write(&self, runs: &[ReproRun], path: Option<&RepoPath>, most: usize) -> Result<String> {
        let state = self.state;
        let said = |reason: &str| clip_line(reason, 1500);
        let rulings = state.rulings_here.iter().take(2);
        let rulings = rulings.map(|r| format!("the {} says {}: {}\n", r.by, r.result, said(&r.reason)));
        let values = context! {
            question => self.question.to_string(),
            identity => self.subject.identity.to_string(),
            finding => describe(&state.finding),
            whereabouts => path.map(|path| self.whereabouts(path)).transpose()?,
            repro => describe_runs(runs, most / 12), background => self.background, can_run => self.can_run,
            rulings => rulings.collect::<String>(),
            dismissals => dismissals::like(&self.subject.gate.history, state)?.join("\n"),
        };
        let without = render(TEMPLATE, context! { change => (), ..values.clone() });
        let room = most.saturating_sub(without.len() + TICKET_ROOM + runner::ROOM + 200).min(MOST_CHANGE);
        let Some(path) = path.filter(|_| room >= 4000) else { return Ok(without) };
        Ok(render(TEMPLATE, context! { change => self.change_to_file(path, room)?, ..values }))
    }

    /// What a verifier must know to find the file. Empty if it is where the finding says.
    fn whereabouts(&self, path: &RepoPath) -> Result<String> {
        let Self { state, tree, .. } = *self;
        let history = &self.subject.gate.history;
        let mut notes = Vec::new();
        if let Some(old) = state.moved_from.as_ref().or(state.finding.path.as_ref()).filter(|old| *old != path) {
            notes.push(format!("It was reported in {old}, and that code is now in {path}."));
        }
        match history.entry(tree, path)? {
            None => notes.push(format!("There is no {path} now. Search for its code in the other files.")),
            Some(entry) if entry.mode == Mode::Link => {
                let target = history.text(entry)?.unwrap_or_default();
                notes.push(format!("{path} is a symbolic link to {}", clip_line(&target, 400)));
            }
            Some(entry) => {
                if let Some(name) = snapshot::shown_as(path, entry).filter(|name| name != path) {
                    notes.push(format!("In your folder, {path} has the name {name}."));
                }
            }
        }
        Ok(notes.join("\n"))
    }

    /// What has happened to the finding's file, within `room` bytes.
    fn change_to_file(&self, path: &RepoPath, room: usize) -> Result<Option<Value>> {
        let Self { question, judgement, state, tree, .. } = *self;
        let history = &self.subject.gate.history;
        let since_the_finding = question == Question::Recheck && history.repo.has(state.commit.as_bytes());
        let from =
            if since_the_finding { Some(state.commit) } else { judgement.verdict.range.boundary.first().copied() };
        let change =
            Change::of_file(&self.subject.gate, &judgement.in_force.policy, history.tree_of(from)?, tree, path)?;
        let parts = brief::pack(&change.files, self.layout, room);
        let quoted = state.finding.quote.lines().next().unwrap_or_default();
        let own = parts.iter().find(|part| part.text.contains(quoted)).or(parts.first());
        Ok(own.map(|part| context! { since_the_finding, rows => &part.text }))
    }
}
