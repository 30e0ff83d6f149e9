//! One attempt at a fix, whatever it is a fix for: ask, check the bounds, commit, land, record.

use std::rc::Rc;

use itertools::Itertools;
use minijinja::{Value, context};

use super::suite::ending;
use super::{Discarded, Fixes, Landing, Suite, bounds, storing};
use crate::agent::{Agent, Answer, Task};
use crate::backend::{FixStatus, FixerReport, Part};
use crate::base::{CommitId, Error, Reason, RepoPath, Result, TreeId, clip_words, one_line, shell_word};
use crate::gate::{Rules, secrets};
use crate::git::Edit;
use crate::review::{ReviewContext, Scrubber, Subject, Verifier, render};
use crate::rules::{Assurance, Attempt, AttemptStatus, Fact, History, trailers};
use crate::sandbox::{Outputs, Sandbox, SandboxCommand};
use crate::store::files;

const TEMPLATE: &str = include_str!("prompt.md");

/// Why an attempt with no edit is discarded.
pub const UNCHANGED: &str = "it changed nothing";

pub struct FixSession<'a> {
    pub cx: &'a ReviewContext<'a>,
    /// The last fix that has landed, else the commit that was named.
    pub subject: Subject,
    pub rules: Rc<Rules>,
    pub suite: Option<Suite>,
    /// Files that no fix may touch, beside the policy's.
    pub also_frozen: Vec<RepoPath>,
    /// A file that the fixer's snapshot lacks.
    pub hidden: Option<RepoPath>,
    pub landing: Landing,
    /// Prove each fix and keep it as a patch, but commit nothing.
    pub dry_run: bool,
    pub fixes: Fixes,
    fixer: Agent,
    hook_folders: Vec<RepoPath>,
}

/// A fixer's work, not yet proven.
pub struct Draft {
    pub tree: TreeId,
    /// What becomes of it is written in here.
    pub attempt: Attempt,
}

impl Draft {
    /// Whether there is a change to prove.
    pub fn stands(&self) -> bool {
        self.attempt.status == AttemptStatus::Kept
    }

    pub fn discard(&mut self, why: String) {
        self.attempt.status = AttemptStatus::Discarded;
        self.attempt.reason = why;
    }
}

impl<'a> FixSession<'a> {
    pub fn new(cx: &'a ReviewContext<'a>, subject: &Subject, dry_run: bool) -> Result<Self> {
        let settings = &subject.gate.personal.settings;
        let fixer = match &settings.roles.fixer {
            Some(name) => Some(Agent::named(settings, name)?),
            None => cx.roles.adversaries.first().cloned(),
        };
        let fixer = fixer.filter(|agent| agent.assurance() == Assurance::Adversarial);
        let fixer = fixer.ok_or_else(|| {
            Error::escalated(Reason::NoFixer, "there is no agent that can edit code")
                .hint("name one as roles.fixer in your config, or fix it by hand, commit, and run `git redteam review`")
        })?;
        subject.gate.repo().check_identity()?;
        let rules = subject.judge_again()?.rules;
        let landing = Landing::of(subject)?;
        let suite = Suite::of(&rules.policy.test);
        Ok(Self {
            cx,
            subject: subject.clone(),
            rules,
            suite,
            also_frozen: Vec::new(),
            hidden: None,
            landing,
            dry_run,
            fixes: Fixes::default(),
            fixer,
            hook_folders: bounds::hook_folders(subject.gate.repo())?,
        })
    }

    pub fn head(&self) -> CommitId {
        self.subject.head()
    }

    pub fn tree(&self) -> Result<TreeId> {
        self.subject.tree()
    }

    pub fn sandbox(&self) -> Result<&'a Sandbox> {
        self.cx.sandbox(&self.subject)
    }

    pub fn verifier(&self) -> Verifier<'_> {
        Verifier { cx: self.cx, subject: &self.subject }
    }

    pub fn tries(&self, target: &str) -> impl Iterator<Item = &Attempt> {
        self.fixes.attempts.iter().filter(move |attempt| attempt.target == target)
    }

    /// Has a fresh fixer try `target`, which `defect` tells the template of. It is told why the attempts before it were discarded.
    pub fn draft(&self, target: &str, defect: Value) -> Result<Draft> {
        let identity = &self.subject.identity;
        let policy = &self.rules.policy;
        let before = self.tree()?;
        let discarded = self.tries(target).filter(|attempt| attempt.status == AttemptStatus::Discarded);
        let discarded =
            discarded.map(|attempt| format!("\"{}\": {}\n", attempt.summary, clip_words(&attempt.reason, 900)));
        let frozen = Vec::from(policy.fix.frozen.clone()).into_iter();
        let values = context! {
            identity => identity.to_string(),
            only => Vec::from(policy.fix.only.clone()).join(", "),
            frozen => frozen.chain(self.also_frozen.iter().map(ToString::to_string)).join(", "),
            test_command => policy.test.command.as_deref().map(one_line),
            discarded => discarded.collect::<String>(),
            ..defect
        };
        let brief = render(TEMPLATE, values);

        let unseen: Vec<Edit> = self.hidden.iter().map(|path| Edit { path: path.clone(), new: None }).collect();
        let tree = if unseen.is_empty() { before } else { self.subject.gate.repo().edited(before, &unseen)? };
        let task =
            Task { agent: &self.fixer, part: Part::Fixer, tree, brief, rubric: &[], doing: format!("fixing {target}") };
        let answer: Answer<FixerReport> = self.cx.dispatcher.ask(task)?;
        let scrubber = Scrubber::new(identity, &answer.folder);
        let report = &answer.report;
        let attempt = Attempt {
            story: identity.story.clone(),
            target: target.into(),
            status: match report.status {
                FixStatus::NeedsDecision => AttemptStatus::NeedsDecision,
                FixStatus::BudgetExceeded => AttemptStatus::BudgetExceeded,
                FixStatus::Closed | FixStatus::NotClosed => AttemptStatus::Kept,
            },
            agent: answer.agent.clone(),
            summary: one_line(&scrubber.scrub(&report.summary, 1000)),
            reason: String::new(),
            repro: Some(scrubber.scrub(&report.repro, 8000)).filter(|repro| !repro.is_empty()),
            proof: Vec::new(),
            fix: None,
            out_of_scope: report.out_of_scope.iter().take(20).map(|text| scrubber.scrub(text, 500)).collect(),
            calls: Vec::new(),
        };
        let mut draft = Draft { tree: before, attempt };
        if draft.stands() {
            let repo = self.subject.gate.repo();
            match answer.edits.map_or_else(|why| Ok(Err(why)), |edits| storing::of_fixer(repo, before, &edits))? {
                Ok(tree) => draft.tree = tree,
                Err(why) => draft.discard(why),
            }
        }
        self.check_bounds(before, &mut draft)?;
        if let Some(line) = policy.fix.format.as_ref().filter(|_| draft.stands()) {
            self.format(line, before, &mut draft)?;
            self.check_bounds(before, &mut draft)?;
        }
        Ok(draft)
    }

    /// Only what the formatter does to the fix's own files is kept.
    fn format(&self, line: &str, before: TreeId, draft: &mut Draft) -> Result<()> {
        let _working = self.cx.notify.working("formatting the fix");
        let repo = self.subject.gate.repo();
        let own: Vec<RepoPath> = repo.changed(before, draft.tree)?.into_iter().map(|delta| delta.path).collect();
        // Some formatters fail whenever they have changed a file, so the second run decides.
        let line = format!("({line}\n) || ({line}\n)");
        let command = SandboxCommand { outputs: Outputs::Files(&own), ..SandboxCommand::of(&line) };
        match self.sandbox()?.run(draft.tree, command)? {
            Ok(ran) if ran.code == 0 => draft.tree = storing::of_formatter(repo, draft.tree, ran.files)?,
            Ok(ran) => draft.discard(format!("fix.format {}", ending(&ran))),
            Err(why) => draft.discard(format!("fix.format could not run: {why}")),
        }
        Ok(())
    }

    fn check_bounds(&self, before: TreeId, draft: &mut Draft) -> Result<()> {
        if draft.stands()
            && let Some(why) = self.objection(before, draft.tree)?
        {
            draft.discard(why);
        }
        Ok(())
    }

    fn objection(&self, before: TreeId, after: TreeId) -> Result<Option<String>> {
        let gate = &self.subject.gate;
        if after == before {
            return Ok(Some(UNCHANGED.into()));
        }
        let secret = secrets::added(gate.repo(), &[before], after)?.into_iter().find(|finding| finding.blocks());
        let frozen = [&self.also_frozen[..], &self.hook_folders].concat();
        let breach = bounds::breach(&self.rules.policy.fix, &frozen, &gate.history.changed(before, after)?);
        Ok(breach.or(secret.map(|finding| format!("it adds a secret at {}", finding.place()))))
    }

    /// Discards the draft if it harms a test.
    pub fn run_suite(&self, draft: &mut Draft) -> Result<()> {
        let Some(suite) = self.suite.as_ref().filter(|_| draft.stands()) else { return Ok(()) };
        let _working = self.cx.notify.working("running the tests");
        match suite.holds(self.subject.gate.repo(), self.sandbox()?, self.tree()?, draft.tree)? {
            Ok(proof) => draft.attempt.proof.push(proof),
            Err(why) => draft.discard(why),
        }
        Ok(())
    }

    /// Records the attempt. One that stands becomes the commit `PREFIX: summary`, and the session moves on to it.
    /// `before_landing` records its proof. Returns whether it stood.
    pub fn conclude(
        &mut self,
        mut draft: Draft,
        prefix: &str,
        before_landing: impl FnOnce(Verifier<'_>) -> Result<()>,
    ) -> Result<bool> {
        let parent = self.head();
        let stands = draft.stands();
        let repo = self.subject.gate.repo();
        if stands && self.dry_run {
            self.fixes.patches.push(crate::checks::mask(&repo.patch(self.tree()?, draft.tree)?).into_owned());
            draft.attempt.status = AttemptStatus::Shown;
        } else if stands {
            let message = trailers::message(prefix, self.rules.policy.fix.subject.as_deref(), &draft.attempt);
            let commit = repo.commit_as_user(draft.tree, parent, &message)?;
            draft.attempt.fix = Some(commit);
            let fixed = self.subject.at(commit);
            before_landing(Verifier { cx: self.cx, subject: &fixed })?;
            self.fixes.waiting = self.landing.land(repo, parent, commit)?;
            match self.fixes.waiting {
                Some(_) => draft.attempt.status = AttemptStatus::Waiting,
                None => self.subject = fixed,
            }
        } else if draft.tree != self.tree()? {
            let discarded = self.keep_patch(draft.tree)?;
            self.fixes.discarded.push(discarded);
        }
        draft.attempt.reason = Scrubber::new(&self.subject.identity, "").scrub(&draft.attempt.reason, 4000);
        draft.attempt.calls = self.cx.dispatcher.take_calls();
        self.subject.gate.history.record(parent, Fact::Attempt(draft.attempt.clone()), Vec::new())?;
        self.fixes.attempts.push(draft.attempt);
        Ok(stands)
    }

    /// The edit may be right though its proof has failed, and it has been paid for.
    fn keep_patch(&self, tree: TreeId) -> Result<Discarded> {
        let repo = self.subject.gate.repo();
        let folder = repo.state_dir().join("discarded");
        let patch = folder.join(format!("{:.7}-{tree:.7}.patch", self.head()));
        files::make_dir(&folder)?;
        repo.write_patch(self.tree()?, tree, &patch)?;
        // Below the top, `git apply` passes over the files outside the current folder.
        let is_at_the_top = std::env::current_dir().is_ok_and(|here| here == repo.top());
        let top =
            if is_at_the_top { String::new() } else { format!(" -C {}", shell_word(&repo.top().to_string_lossy())) };
        let apply = format!("git{top} apply {}", shell_word(&patch.to_string_lossy()));
        Ok(Discarded { attempt: self.fixes.attempts.len(), patch, apply })
    }
}
