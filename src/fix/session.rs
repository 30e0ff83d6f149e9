//! A run of fixes, whatever they are fixes for: each draft is tested, committed, landed and recorded.

use std::rc::Rc;

use super::{Discarded, Draft, Fixes, Landing, bounds};
use crate::agent::Agent;
use crate::base::{CommitId, Error, Reason, RepoPath, Result, TreeId, shell_word};
use crate::gate::{InForce, Judgement};
use crate::review::prompt::background::Background;
use crate::review::{ReviewContext, Scrubber, Subject, Verifier};
use crate::rules::{Assurance, Attempt, AttemptStatus, Fact, History, trailers};
use crate::store::files;
use crate::trial::{Probe, Trials};

pub struct FixSession<'a> {
    pub cx: &'a ReviewContext<'a>,
    /// The last fix that has landed, else the commit that was named.
    pub subject: Subject,
    pub in_force: Rc<InForce>,
    pub suite: Option<Probe>,
    /// Where the story starts, and that commit's tree. `None` where nothing is published.
    pub(super) base_commit: Option<CommitId>,
    pub(super) base: Option<TreeId>,
    /// What each fixer is told of the project.
    pub(super) background: String,
    /// Files that no fix may touch, beside the policy's.
    pub also_frozen: Vec<RepoPath>,
    /// A file that the fixer's snapshot lacks.
    pub hidden: Option<RepoPath>,
    pub landing: Landing,
    /// Prove each fix and keep it as a patch, but commit nothing.
    pub dry_run: bool,
    pub fixes: Fixes,
    pub(super) fixer: Agent,
    pub(super) hook_folders: Vec<RepoPath>,
}

impl<'a> FixSession<'a> {
    pub fn new(
        cx: &'a ReviewContext<'a>,
        subject: &Subject,
        judgement: &Judgement,
        dry_run: bool,
    ) -> Result<Self> {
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
        subject.gate.history.check_key()?;
        let in_force = judgement.in_force.clone();
        let base_commit = cx.story_base(subject, judgement)?;
        let landing = Landing::of(subject)?;
        let suite = Probe::suite(&in_force.policy.test).filter(|_| subject.target.is_code());
        Ok(Self {
            cx,
            subject: subject.clone(),
            in_force,
            suite,
            base_commit,
            base: base_commit
                .map(|commit| subject.gate.history.tree(commit))
                .transpose()?,
            background: Background::of(cx, subject, judgement, &[])?.text(fixer.max_input_bytes()),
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

    pub fn trials(&self) -> Result<&'a Trials> {
        self.cx.trials(&self.subject)
    }

    pub fn verifier(&self) -> Verifier<'_> {
        Verifier {
            cx: self.cx,
            subject: &self.subject,
        }
    }

    pub fn tries(&self, target: &str) -> impl Iterator<Item = &Attempt> {
        self.fixes
            .attempts
            .iter()
            .filter(move |attempt| attempt.target == target)
    }

    /// Records the attempt. One that stands becomes the commit `PREFIX: summary`, and the session moves on to it.
    /// `before_landing` records what it closes. Returns whether it stood.
    pub fn conclude(
        &mut self,
        mut draft: Draft,
        prefix: &str,
        before_landing: impl FnOnce(Verifier<'_>) -> Result<()>,
    ) -> Result<bool> {
        let parent = self.head();
        let stands = draft.stands();
        let repo = self.subject.gate.repo();
        let scrubber = Scrubber::new(&self.subject.identity, "").and_home();
        let Attempt {
            summary,
            reason,
            evidence,
            ..
        } = &mut draft.attempt;
        for text in evidence.iter_mut().chain([summary, reason]) {
            *text = scrubber.scrub(text, 4000);
        }
        if stands && self.dry_run {
            self.fixes
                .patches
                .push(crate::checks::mask(&repo.patch(self.tree()?, draft.tree)?).into_owned());
            draft.attempt.status = AttemptStatus::Shown;
        } else if stands {
            let message = trailers::message(
                prefix,
                self.in_force.policy.fix.subject.as_deref(),
                &draft.attempt,
            );
            let commit = if self.subject.target.is_code() {
                repo.commit_as_user(draft.tree, parent, &message)?
            } else {
                repo.write_own_commit(draft.tree, &[parent], message.trim_end())?
            };
            draft.attempt.fix = Some(commit);
            let fixed = self.subject.at(commit);
            before_landing(Verifier {
                cx: self.cx,
                subject: &fixed,
            })?;
            self.fixes.waiting = self.landing.land(repo, parent, commit)?;
            match self.fixes.waiting {
                Some(_) => draft.attempt.status = AttemptStatus::Waiting,
                None => self.subject = fixed,
            }
        } else if draft.tree != draft.base {
            let discarded = self.keep_patch(&draft)?;
            self.fixes.discarded.push(discarded);
        }
        draft.attempt.calls.extend(self.cx.dispatcher.take_calls());
        self.subject.gate.history.record(
            parent,
            Fact::Attempt(draft.attempt.clone()),
            Vec::new(),
        )?;
        self.fixes.attempts.push(draft.attempt);
        Ok(stands)
    }

    /// The edit may be right though it could not be proven, and it has been paid for.
    fn keep_patch(&self, draft: &Draft) -> Result<Discarded> {
        let repo = self.subject.gate.repo();
        let folder = repo.state_dir().join("discarded");
        let patch = folder.join(format!("{:.7}-{:.7}.patch", self.head(), draft.tree));
        files::make_dir(&folder)?;
        repo.write_patch(draft.base, draft.tree, 3, &patch)?;
        // Below the top, `git apply` passes over the files outside the current folder.
        let is_at_the_top = std::env::current_dir().is_ok_and(|here| here == repo.top());
        let top = if is_at_the_top {
            String::new()
        } else {
            format!(" -C {}", shell_word(&repo.top().to_string_lossy()))
        };
        let merge = if draft.base == self.tree()? {
            ""
        } else {
            " --3way"
        };
        let apply = format!(
            "git{top} apply{merge} {}",
            shell_word(&patch.to_string_lossy())
        );
        Ok(Discarded {
            attempt: self.fixes.attempts.len(),
            patch,
            apply,
        })
    }
}
