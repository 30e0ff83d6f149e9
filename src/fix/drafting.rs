//! Having fixers draft fixes, side by side, and making each draft fit to be proven.

use itertools::Itertools;
use minijinja::{Value, context};

use super::{FixSession, bounds, rebase, storing};
use crate::agent::runner::Runs;
use crate::agent::{Answer, Task};
use crate::backend::{FixStatus, FixerReport, Part};
use crate::base::{Error, RepoPath, Result, TreeId, clip_words, one_line, some_of};
use crate::gate::secrets;
use crate::git::Edit;
use crate::review::{Scrubber, Target, render};
use crate::rules::{Attempt, AttemptStatus, History};
use crate::sandbox::{Outputs, SandboxCommand};
use crate::trial::exit_of;

const TEMPLATE: &str = include_str!("prompt.md");
/// Why an attempt with no edit is discarded.
pub const UNCHANGED: &str = "it changed nothing";

/// A fixer's work, not yet proven.
pub struct Draft {
    /// The tree that it is a change to.
    pub base: TreeId,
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

    pub fn leave_to_the_owner(&mut self, question: String) {
        self.attempt.status = AttemptStatus::NeedsDecision;
        self.attempt.summary = question;
    }
}

impl FixSession<'_> {
    /// Has a fresh fixer try `target`, which `defect` tells the template of.
    pub fn draft(&self, target: &str, defect: Value) -> Result<Draft> {
        let mut drafts = Vec::new();
        self.draft_all(&[(target.to_owned(), defect)], &mut drafts)?;
        let mut draft = drafts.pop().ok_or_else(Error::interrupted)?;
        self.prepare(&mut draft)?;
        Ok(draft)
    }

    /// The same for several at once. Those that have come stay in `drafts` after an error, and each needs `prepare`.
    pub(super) fn draft_all(
        &self,
        defects: &[(String, Value)],
        drafts: &mut Vec<Draft>,
    ) -> Result<()> {
        let gate = &self.subject.gate;
        let base = self.tree()?;
        let unseen: Vec<Edit> = self
            .hidden
            .iter()
            .map(|path| Edit {
                path: path.clone(),
                new: None,
            })
            .collect();
        let shown = |tree| {
            if unseen.is_empty() {
                Ok(tree)
            } else {
                gate.repo().edited(tree, &unseen)
            }
        };
        let tree = match self.subject.target {
            Target::Documents(_) => self
                .cx
                .specs(&self.subject)?
                .shown_with(&self.subject, base)?,
            Target::Commit | Target::Uncommitted => shown(base)?,
        };
        let runs = match self
            .cx
            .runs(&self.subject, self.base_commit, self.base_commit)?
        {
            Some(runs) => {
                let before = shown(runs.before)?;
                Some(Runs {
                    before,
                    base: before,
                    hides_history: self.hidden.is_some(),
                    ..runs
                })
            }
            None => None,
        };
        let mut tasks = Vec::new();
        for (target, defect) in defects {
            let brief = self.brief(target, defect.clone());
            let doing = format!("fixing {target}");
            tasks.push(Task {
                agent: &self.fixer,
                part: Part::Fixer,
                tree,
                brief,
                runs: runs.clone(),
                rubric: &[],
                doing,
                advisory: false,
            });
        }
        self.cx.dispatcher.ask_all(&tasks, |at, answer| {
            let mut draft = self.draft_of(&defects[at].0, base, answer)?;
            draft.attempt.calls = self.cx.dispatcher.take_calls_for(&tasks[at].doing);
            drafts.push(draft);
            Ok(())
        })
    }

    /// A fixer is told why the attempts before it were discarded.
    fn brief(&self, target: &str, defect: Value) -> String {
        let policy = &self.in_force.policy.fix;
        let discarded = self
            .tries(target)
            .filter(|attempt| attempt.status == AttemptStatus::Discarded);
        let discarded = discarded.map(|attempt| {
            format!(
                "\"{}\": {}\n",
                attempt.summary,
                clip_words(&attempt.reason, 900)
            )
        });
        let frozen = Vec::from(policy.frozen.clone()).into_iter();
        let values = context! {
            background => &self.background, documents => !self.subject.target.is_code(), identity => self.subject.identity.to_string(),
            only => Vec::from(policy.only.clone()).join(", "),
            frozen => frozen.chain(self.also_frozen.iter().map(ToString::to_string)).join(", "),
            discarded => discarded.collect::<String>(),
            ..defect
        };
        render(TEMPLATE, values)
    }

    fn draft_of(&self, target: &str, base: TreeId, answer: Answer<FixerReport>) -> Result<Draft> {
        let identity = &self.subject.identity;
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
            evidence: Vec::new(),
            fix: None,
            out_of_scope: report
                .out_of_scope
                .iter()
                .take(20)
                .map(|text| scrubber.scrub(text, 500))
                .collect(),
            calls: Vec::new(),
        };

        let mut draft = Draft {
            base,
            tree: base,
            attempt,
        };
        if draft.stands() {
            let repo = self.subject.gate.repo();
            if !answer.edits.ignored.is_empty() {
                let ignored = some_of(&answer.edits.ignored, 3);
                draft
                    .attempt
                    .evidence
                    .push(format!("left out, since git ignores it: {ignored}"));
            }
            match storing::of_fixer(repo, base, answer.edits)? {
                Ok(tree) => draft.tree = tree,
                Err(refused) => draft.discard(refused.to_string()),
            }
        }
        Ok(draft)
    }

    /// Moves the draft onto the head, checks its bounds, and formats it.
    pub(super) fn prepare(&self, draft: &mut Draft) -> Result<()> {
        let head = self.tree()?;
        if draft.stands() && draft.base != head {
            match rebase::onto(self.subject.gate.repo(), draft.base, draft.tree, head)? {
                Ok(tree) => (draft.base, draft.tree) = (head, tree),
                Err(path) => draft.discard(format!(
                    "it conflicts in {path} with a fix that has landed since it was drafted"
                )),
            }
        }
        self.check_bounds(head, draft)?;
        if let Some(line) = self
            .in_force
            .policy
            .fix
            .format
            .as_ref()
            .filter(|_| draft.stands() && self.subject.target.is_code())
        {
            self.format(line, head, draft)?;
            self.check_bounds(head, draft)?;
        }
        Ok(())
    }

    /// Only what the formatter does to the fix's own files is kept.
    fn format(&self, line: &str, before: TreeId, draft: &mut Draft) -> Result<()> {
        let _working = self.cx.notify.working("formatting the fix");
        let repo = self.subject.gate.repo();
        let own: Vec<RepoPath> = repo
            .changed(before, draft.tree)?
            .into_iter()
            .map(|delta| delta.path)
            .collect();
        // Some formatters fail whenever they have changed a file, so the second run decides.
        let line = format!("({line}\n) || ({line}\n)");
        let command = SandboxCommand {
            outputs: Outputs::Files(&own),
            ..SandboxCommand::of(&line)
        };
        match self.trials()?.sandbox.run(draft.tree, command)? {
            Ok(ran) if ran.code == 0 => {
                draft.tree = storing::of_formatter(repo, draft.tree, ran.files)?
            }
            Ok(ran) => draft.discard(format!("fix.format {}", exit_of(&ran))),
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
        if !self.subject.target.is_code() {
            let other = gate
                .history
                .changed(before, after)?
                .iter()
                .find(|delta| delta.old.is_none() || delta.new.is_none())
                .map(|delta| delta.path.clone());
            return Ok(other.map(|path| {
                format!("it may only revise the documents, and it wrote or deleted {path}")
            }));
        }
        let secret = secrets::added(gate.repo(), &[before], after)?
            .into_iter()
            .find(|finding| finding.blocks());
        let frozen = [&self.also_frozen[..], &self.hook_folders].concat();
        let changed = gate.history.changed(before, after)?;
        if let Some(delta) = changed
            .iter()
            .find(|delta| self.cx.dispatcher.denied.matches(&delta.path))
        {
            return Ok(Some(format!(
                "it wrote {}, which your agent's settings keep from it",
                delta.path
            )));
        }
        let breach = bounds::breach(&self.in_force.policy.fix, &frozen, &changed);
        Ok(breach.or(secret.map(|finding| format!("it adds a secret at {}", finding.place()))))
    }
}
