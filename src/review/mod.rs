//! A review: prepare, dispatch, conclude.

mod brief;
mod change;
pub mod decide;
mod dispatch;
mod excerpt;
pub mod identity;
mod locate;
mod pass;
mod pass_file;
mod recheck;
pub mod scope;
pub mod summary;

use std::collections::HashSet;

use change::Change;
use dispatch::Dispatcher;
use identity::Subject;
use pass::{Concluded, Plan};
use scope::Scope;
use summary::{Outcome, Summary};

use crate::agent::Agent;
use crate::gate::next::{Actor, Next};
use crate::gate::{Gate, Judgement};
use crate::model::cover::Gaps;
use crate::model::error::Result;
use crate::model::id::{CycleName, FindingId};
use crate::model::notify::Notify;
use crate::model::text::count;
use crate::process::interrupt;
use crate::store::cycles::Cycles;

#[derive(Default)]
pub struct Options {
    pub cycle: Option<String>,
    pub pass: Option<u32>,
    pub reviewer: Option<String>,
}

/// One command's reviews of one commit.
pub struct Job<'a> {
    pub subject: Subject,
    notify: &'a dyn Notify,
    cycles: Cycles,
    cycle: CycleName,
    number: Option<u32>,
    /// `None` when there is no reviewer to be had.
    adversary: Option<Agent>,
    verifier: Option<Agent>,
    dispatcher: Dispatcher<'a>,
}

impl<'a> Job<'a> {
    pub fn new(subject: Subject, options: Options, notify: &'a dyn Notify) -> Result<Self> {
        interrupt::catch();
        let (repo, settings) = (subject.gate.repo(), &subject.gate.personal.settings);
        let cycles = Cycles::of(repo);
        let cycle = options.cycle.map_or_else(|| cycles.current(&subject.identity.story), CycleName::try_from)?;
        let adversary = match options.reviewer.as_ref().or(settings.roles.adversary.first()) {
            Some(name) => Some(Agent::named(settings, name)?),
            None => Agent::discover(settings)?,
        };
        let verifier = settings.roles.verifier.as_ref().map(|name| Agent::named(settings, name)).transpose()?;
        let verifier = verifier.or(adversary.clone()).filter(Agent::is_model);
        let dispatcher = Dispatcher::new(repo.clone(), &settings.limits, notify);
        Ok(Self { subject, notify, cycles, cycle, number: options.pass, adversary, verifier, dispatcher })
    }

    fn gate(&self) -> &Gate {
        &self.subject.gate
    }

    fn judge(&self) -> Result<Judgement> {
        self.gate().store().refresh()?;
        self.subject.judge()
    }

    /// The verdict before anything is done, with a word on whatever may not be as the person thinks.
    fn begin(&self) -> Result<Judgement> {
        let (before, repo) = (self.judge()?, self.gate().repo());
        let mut uncommitted = if self.subject.address.head.is_none() { repo.uncommitted()? } else { Vec::new() };
        uncommitted.retain(|path| !path.starts_with(".factory/"));
        if let Some(first) = uncommitted.first() {
            let changes = count(uncommitted.len(), "uncommitted change");
            self.notify.warn(&format!("{changes} ({first}) will not be reviewed: the commit is what is reviewed"));
        }
        if let Some(first) = self.cycles.legacy_files().first() {
            let home = self.cycles.dir(&self.cycle);
            self.notify.warn(&format!(
                "legacy pass files such as {} are not counted; move them to {}",
                first.display(),
                home.display()
            ));
        }
        before.rules.warnings(repo).iter().for_each(|warning| self.notify.warn(warning));
        Ok(before)
    }

    /// One pass over `scope`, whatever has been reviewed before.
    pub fn one_pass(&self, scope: &Scope) -> Result<Summary> {
        let before = self.begin()?;
        let start = scope.start(self.gate(), self.subject.identity.head)?;
        let change = Change::load(self.gate(), &before.rules.policy, &start, self.subject.identity.head, scope)?;
        let concluded = self.pass(&before, Plan { start, scope, change })?;
        self.summarise(&before, Some(concluded), Outcome::Clean)
    }

    /// Whatever the next push still lacks.
    pub fn until_covered(&self) -> Result<Summary> {
        let before = self.begin()?;
        let concluded = match self.plan(&before)? {
            Some(plan) => Some(self.pass(&before, plan)?),
            None => {
                self.recheck(&before)?;
                None
            }
        };
        self.summarise(&before, concluded, Outcome::Deferred)
    }

    /// The least that must be shown to a reviewer. `None` if that is nothing.
    fn plan(&self, judgement: &Judgement) -> Result<Option<Plan<'static>>> {
        let (gate, verdict) = (self.gate(), &judgement.verdict);
        let plan = |gaps: Gaps| -> Result<Plan<'static>> {
            let start = gate.start(judgement, gaps, true)?;
            let change = Change::load(gate, &judgement.rules.policy, &start, verdict.head, &Scope::Needed)?;
            Ok(Plan { start, scope: &Scope::Needed, change })
        };
        // Going back over a range with a gap is worth it only if the file can be shown now.
        let hidden: Vec<_> = verdict.open_gaps().filter_map(|gap| gap.path.as_ref()).collect();
        if !hidden.is_empty() {
            let again = plan(Gaps::Refuse)?;
            if verdict.open_gaps().any(|gap| gap.path.is_some() && !again.change.gaps.contains(gap)) {
                return Ok(Some(again));
            }
        }
        if verdict.is_covered() { Ok(None) } else { plan(Gaps::Tolerate).map(Some) }
    }

    /// `short_of_it` is the outcome when nothing blocks and yet the gate needs more.
    fn summarise(&self, before: &Judgement, concluded: Option<Concluded>, short_of_it: Outcome) -> Result<Summary> {
        let mut summary = Summary::of(&self.subject, self.judge()?)?;
        let was_open = before.verdict.blocking().map(|standing| standing.finding.id);
        let raised = concluded.iter().flat_map(|pass| &pass.findings).map(|finding| finding.id);
        summary.keep_findings(&was_open.chain(raised).collect::<HashSet<FindingId>>());
        summary.cycle = Some(self.cycle.clone());
        if let Some(concluded) = concluded {
            summary.add_pass(self.gate(), concluded)?;
        }

        let unchecked = summary.judgement.verdict.blocking().all(|standing| standing.recheck_due());
        if summary.outcome == Outcome::Blocked && !summary.has_blockers() {
            summary.outcome = if summary.pass.is_some() { short_of_it } else { Outcome::Deferred };
        } else if summary.outcome == Outcome::Blocked && unchecked && self.verifier.is_none() && summary.gaps.is_empty()
        {
            self.notify.warn(
                "the code has changed since the open findings were raised, but there is no agent to check them again",
            );
        }
        if summary.outcome == Outcome::Deferred {
            summary.reason = Some(if self.adversary.is_none() { "no-reviewer" } else { "assurance" });
            summary.set_next(Some(Next { command: self.subject.address.command("review"), actor: Actor::Owner }));
        }
        Ok(summary)
    }
}
