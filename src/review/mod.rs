//! A review: prepare, dispatch, conclude.

pub mod change;
mod ending;
pub mod findings;
mod handover;
pub mod identity;
pub mod lookup;
pub mod pass;
mod pass_file;
pub mod preview;
pub mod prompt;
pub mod shown;
pub mod summary;
pub mod verify;
pub mod writeup;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::path::PathBuf;

pub use change::excerpt::describe;
use change::scope::Scope;
use change::specs;
pub use change::{Change, ChangedFile};
use identity::Subject;
use pass::{FinishedPass, Plan};
pub use prompt::brief::as_data;
use serde::{Deserialize, Serialize};
use summary::Summary;

use crate::agent::Agent;
use crate::agent::dispatch::Dispatcher;
use crate::agent::dispatch::caller::Caller;
pub use crate::agent::dispatch::caller::Handout;
use crate::base::error::{Error, Kind, Result};
use crate::base::id::{CycleName, TreeId};
use crate::base::notify::Notify;
use crate::base::process::{interrupt, threads};
use crate::base::text::count;
use crate::gate::{Gate, Judgement};
use crate::rules::cover::Gaps;
use crate::rules::event::{Fact, Spend};
use crate::rules::history::History;
use crate::rules::profile::ProfileName;
use crate::rules::rounds::Rounds;
use crate::sandbox::runner::Sandbox;
use crate::store::cycles::Cycles;
use crate::store::leftovers;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// With a scope, one pass over it. Without, whatever the next push still lacks.
    pub scope: Option<Scope>,
    /// The reviewer is to hold the code against the specs.
    pub implementation: bool,
    pub cycle: Option<String>,
    pub pass: Option<u32>,
    pub reviewer: Option<String>,
    pub profile: Option<ProfileName>,
    /// The texts themselves, so that a later command needs no file.
    pub threats: Vec<String>,
    pub intent: Option<String>,
}

/// One command's reviews of one commit.
pub struct Job<'a> {
    pub subject: Subject,
    pub notify: &'a dyn Notify,
    cycles: Cycles,
    cycle: CycleName,
    options: Options,
    /// Several make a panel. Empty when there is no reviewer to be had.
    pub adversaries: Vec<Agent>,
    advisers: Vec<Agent>,
    verifier: Option<Agent>,
    pub dispatcher: Dispatcher<'a>,
    sandbox: OnceCell<Sandbox>,
    specs: OnceCell<Option<specs::Specs>>,
    warned: Cell<bool>,
}

impl<'a> Job<'a> {
    pub fn new(subject: Subject, options: Options, notify: &'a dyn Notify) -> Result<Self> {
        Self::with_caller(subject, options, Caller::default(), notify)
    }

    fn with_caller(mut subject: Subject, mut options: Options, caller: Caller, notify: &'a dyn Notify) -> Result<Self> {
        interrupt::catch();
        options.scope = subject.documents.as_ref().map(|documents| documents.scope.clone()).or(options.scope);
        subject.gate.profile = options.profile;
        let (repo, settings) = (subject.gate.repo(), &subject.gate.personal.settings);
        let cycles = Cycles::of(repo);
        let cycle =
            options.cycle.clone().map_or_else(|| cycles.current(&subject.identity.story), CycleName::try_from)?;
        let each_once = |names: &[String]| names.iter().collect::<BTreeSet<_>>().len() == names.len();
        let agents =
            |names: &[String]| names.iter().map(|name| Agent::named(settings, name)).collect::<Result<Vec<_>>>();
        if !each_once(&settings.roles.adversary) {
            return Err(Error::usage("roles.adversary names an agent twice")
                .hint("to ask one model twice, give it two entries under [agents]"));
        }
        let (adversaries, advisers) = match (&options.reviewer, settings.roles.adversary.as_slice()) {
            (Some(name), _) => (agents(std::slice::from_ref(name))?, Vec::new()),
            (None, []) => (Vec::from_iter(Agent::discover(settings)?), agents(&settings.roles.advisory)?),
            (None, names) => (agents(names)?, agents(&settings.roles.advisory)?),
        };
        let verifier = settings.roles.verifier.as_ref().map(|name| Agent::named(settings, name)).transpose()?;
        let verifier =
            verifier.or_else(|| adversaries.iter().find(|agent| agent.is_model()).cloned()).filter(Agent::is_model);
        let dispatcher = Dispatcher::new(repo.clone(), &settings.limits, caller, notify);
        Ok(Self {
            subject,
            notify,
            cycles,
            cycle,
            options,
            adversaries,
            advisers,
            verifier,
            dispatcher,
            sandbox: OnceCell::new(),
            specs: OnceCell::new(),
            warned: Cell::new(false),
        })
    }

    /// The agent that a role names, else the first adversary.
    pub fn agent_for(&self, name: Option<&str>) -> Result<Option<Agent>> {
        Ok(name
            .map(|name| Agent::named(&self.gate().personal.settings, name))
            .transpose()?
            .or(self.adversaries.first().cloned()))
    }

    /// Where repros and tests run.
    pub fn sandbox(&self) -> Result<&Sandbox> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let (gate, Judgement { verdict, rules, .. }) = (self.gate(), self.judge()?);
        let published = gate.history.base_of(&verdict.range)?;
        let trusted = published.map(|commit| gate.history.tree_of(Some(commit))).transpose()?;
        Ok(self.sandbox.get_or_init(|| Sandbox::new(gate.repo(), &gate.personal.settings, &rules.policy.test, trusted)))
    }

    /// The head's tree.
    pub fn tree(&self) -> Result<TreeId> {
        Ok(self.gate().history.commit(self.subject.identity.head)?.tree)
    }

    pub fn rounds(&self) -> Result<Rounds> {
        self.subject.rounds()
    }

    pub fn cycle_dir(&self) -> PathBuf {
        self.cycles.dir(&self.cycle)
    }

    /// `--pass` names the first pass of a command that makes several.
    pub fn next_pass_takes_the_next_number(&mut self) {
        self.options.pass = None;
    }

    pub fn gate(&self) -> &Gate {
        &self.subject.gate
    }

    pub fn judge(&self) -> Result<Judgement> {
        self.gate().store().refresh()?;
        self.subject.judge()
    }

    /// The verdict before anything is done, with a word on whatever may not be as the person thinks.
    pub fn begin(&self) -> Result<Judgement> {
        let repo = self.gate().repo();
        if self.warned.replace(true) {
            return self.judge();
        }
        let is_checked_out = self.subject.address.head.is_none() && self.subject.documents.is_none();
        leftovers::clear(&repo.state_dir());
        // While git looks at the worktree, the tree is listed for the context and the snapshot.
        let own = repo.clone();
        let (uncommitted, before) = threads::both(
            move || if is_checked_out { own.uncommitted() } else { Ok(Vec::new()) },
            || {
                let _ = is_checked_out.then(|| repo.files(self.tree()?));
                self.judge()
            },
        );
        let (before, mut uncommitted) = (before?, uncommitted?);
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

    pub fn review(&self) -> Result<Summary> {
        let before = self.begin()?;
        let worked = self.passes(&before);
        self.record_spend()?;
        let (finished, stop) = match worked {
            Ok(finished) => (finished, None),
            Err(stop @ Error { kind: Kind::Escalated(_), .. }) => (None, Some(stop)),
            Err(error) => return Err(error),
        };
        self.check_report_was_taken()?;
        let mut summary = self.summarise(&before, finished, stop)?;
        self.subject.documents.iter().for_each(|documents| summary.is_of(documents));
        Ok(summary)
    }

    /// One pass over a scope; else as many as the profile needs, up to the first finding. Returns the last.
    fn passes(&self, before: &Judgement) -> Result<Option<FinishedPass>> {
        let Some(plan) = self.plan(before)? else {
            if !self.options.threats.is_empty() || self.options.intent.is_some() {
                self.notify.warn("no pass is due, so --threat and --intent were not used; `diff-from REV` makes one");
            }
            return self.settle().map(|()| None);
        };
        let profile = &before.rules.policy.profile;
        if self.rounds()?.bars_a_pass(profile, self.tree()?) {
            let message = format!("the {} profile allows no more rounds for this story", profile.name);
            return Err(Error::new(Kind::Escalated("round-cap"), message));
        }
        let mut last = self.pass(before, plan, self.options.pass)?;
        let counts = before.rules.policy.gate.assurance.contains(&last.assurance) && self.options.scope.is_none();
        for _ in (1..profile.clean_passes).filter(|_| counts) {
            let now = self.judge()?;
            match self.plan(&now)?.filter(|_| !now.verdict.is_blocked()) {
                Some(plan) => last = self.pass(&now, plan, None)?,
                None => break,
            }
        }
        Ok(Some(last))
    }

    /// Calls that no pass has taken were paid for all the same.
    pub fn record_spend(&self) -> Result<()> {
        let (identity, calls) = (&self.subject.identity, self.dispatcher.take_calls());
        if calls.is_empty() {
            return Ok(());
        }
        self.gate()
            .store()
            .record(identity.head, Fact::Spend(Spend { story: identity.story.clone(), calls }), Vec::new())
            .map(drop)
    }

    pub fn plan_over<'s>(&self, judgement: &Judgement, scope: &'s Scope) -> Result<Plan<'s>> {
        let start = scope.start(self.gate(), judgement.verdict.head)?;
        let change = Change::load(self.gate(), &judgement.rules.policy, &start, self.tree()?, scope)?;
        Ok(Plan { start, scope, change })
    }

    /// The scope that was asked for, else the least that must be shown to a reviewer. `None` if that is nothing.
    fn plan(&self, judgement: &Judgement) -> Result<Option<Plan<'_>>> {
        let (gate, verdict) = (self.gate(), &judgement.verdict);
        let tree = self.tree()?;
        if let Some(scope) = &self.options.scope {
            return self.plan_over(judgement, scope).map(Some);
        }
        let plan = |gaps: Gaps| -> Result<Plan<'static>> {
            let start = gate.start(judgement, gaps, true)?;
            let change = Change::load(gate, &judgement.rules.policy, &start, tree, &Scope::Needed)?;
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
        if verdict.is_covered() || verdict.awaits_a_fix() { Ok(None) } else { plan(Gaps::Tolerate).map(Some) }
    }
}
