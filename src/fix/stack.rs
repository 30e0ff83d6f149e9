//! The fixes of one round. Fixers work side by side, each fix is proven to close its finding, and the suite judges
//! them together.

use std::collections::HashMap;

use itertools::Itertools;

use super::closing::{Closed, NO_VERIFIER, seen, why_open};
use super::drafting::UNCHANGED;
use super::paid::Paid;
use super::{Draft, FixSession, line};
use crate::base::{FindingId, Result, TreeId, interrupt};
use crate::gate::Judgement;
use crate::rules::fixing::first_in_turn;
use crate::rules::{AttemptStatus, Calls, Finding, FindingState, Status};
use crate::trial::trees::with_tests_of;

struct Fix {
    draft: Draft,
    closed: Closed,
    /// The tree that its fixer was given, and the findings of the fixes in that.
    drafted_on: (TreeId, Vec<FindingId>),
    /// Findings that were gone once this fix and those below it were in.
    also: Vec<Closed>,
}

impl Fix {
    fn id(&self) -> FindingId {
        self.closed.state.finding.id
    }
}

pub struct Stack<'s, 'a> {
    session: &'s mut FixSession<'a>,
    start: TreeId,
    /// Each stands on the one before it.
    fixes: Vec<Fix>,
    /// The findings that wait for a fixer.
    queue: Vec<FindingId>,
    /// How many attempts at each have failed by their own fault.
    failures: HashMap<FindingId, usize>,
}

impl<'s, 'a> Stack<'s, 'a> {
    pub fn on(session: &'s mut FixSession<'a>) -> Result<Self> {
        Ok(Self {
            start: session.tree()?,
            session,
            fixes: Vec::new(),
            queue: Vec::new(),
            failures: HashMap::new(),
        })
    }

    pub fn fix(mut self, findings: Vec<FindingId>) -> Result<()> {
        self.queue = findings;
        // What was drafted before an agent failed has been paid for, and is still proven.
        let mut drafted = Ok(());
        while drafted.is_ok() && !self.queue.is_empty() {
            let tested = self.fixes.len();
            while drafted.is_ok() && !self.queue.is_empty() {
                drafted = self.take_a_turn();
            }
            interrupt::check()?;
            let untested = self.fixes.split_off(tested);
            self.test(untested)?;
        }
        drafted.and(self.land())
    }

    fn top(&self) -> TreeId {
        self.fixes.last().map_or(self.start, |fix| fix.draft.tree)
    }

    /// Fixers for those in the queue that cannot share a cause. The rest may need none afterwards.
    fn take_a_turn(&mut self) -> Result<()> {
        self.pass_over_the_mended()?;
        let judgement = self.session.subject.judge_again()?;
        let is_open = |state: &&FindingState| state.status == Status::Open;
        let queued = self
            .queue
            .iter()
            .filter_map(|&id| judgement.verdict.state_of(id));
        let mut waiting = Vec::from_iter(queued.filter(is_open));
        let repo = self.session.subject.gate.repo();
        waiting.sort_by_cached_key(|state| {
            Paid::draft(repo, state, self.top())
                .read::<Draft>()
                .is_none()
        });
        let turn = first_in_turn(&waiting);
        let has_its_turn = |id: &FindingId| turn.iter().any(|state| state.finding.id == *id);
        self.queue = waiting
            .iter()
            .map(|state| state.finding.id)
            .filter(|id| !has_its_turn(id))
            .collect();

        let drafted_on = (self.top(), Vec::from_iter(self.fixes.iter().map(Fix::id)));
        let asked = self.ask_fixers(&turn, &judgement);
        interrupt::check()?;
        let mut drafts = Vec::new();
        for state in turn {
            if let Some(mut draft) = Paid::draft(repo, state, drafted_on.0).read::<Draft>() {
                self.session.prepare(&mut draft)?;
                drafts.push((state, draft));
            }
        }
        let standing = drafts.iter().filter(|(_, draft)| draft.stands());
        let trees = Vec::from_iter(standing.map(|(state, draft)| (*state, draft.tree)));
        for (state, _) in &trees {
            self.session.cx.tell(&state.finding, "proving its fix");
        }
        let (mut closed, now) = self.session.close(&trees, Calls::Recheck)?;

        for (state, mut draft) in drafts {
            let Some(closed) = closed.remove(&state.finding.id) else {
                if draft.stands() {
                    draft.discard(why_open(&now, state.finding.id, draft.tree));
                }
                self.fail(state, draft, drafted_on.0)?;
                continue;
            };
            draft.attempt.evidence.insert(0, seen(&closed.fixed));
            let fix = Fix {
                draft,
                closed,
                drafted_on: drafted_on.clone(),
                also: Vec::new(),
            };
            if let Some(fix) = self.on_top(fix, self.top())? {
                self.fixes.push(fix);
            }
        }
        asked
    }

    /// Each answer is kept as it comes.
    fn ask_fixers(&self, turn: &[&FindingState], judgement: &Judgement) -> Result<()> {
        let session = &*self.session;
        let repo = session.subject.gate.repo();
        let mut orders = Vec::new();
        let mut tasks = Vec::new();
        for state in turn {
            let paid = Paid::draft(repo, state, self.top());
            if paid
                .read::<Draft>()
                .is_some_and(|draft| repo.has(draft.tree.as_bytes()))
            {
                continue;
            }
            paid.forget();
            let order = session.order(state.finding.id, self.top());
            tasks.push(session.task(
                &session.fixer,
                &order,
                session.brief_for(state, &judgement.verdict)?,
            )?);
            orders.push((order, paid, state));
            session.cx.tell(&state.finding, "fixing");
        }
        session.cx.dispatcher.ask_all(&tasks, |at, answer| {
            let (order, paid, state) = &orders[at];
            session.cx.tell(&state.finding, "fix drafted");
            paid.write(&order.draft(repo, answer)?)
        })
    }

    /// Takes out of the queue what the fixes so far have mended too. A verifier is asked only where that looks likely.
    fn pass_over_the_mended(&mut self) -> Result<()> {
        if self.fixes.is_empty() {
            return Ok(());
        }
        let top = self.top();
        let before = self.session.subject.judge_again()?;
        let queued = self
            .queue
            .iter()
            .filter_map(|&id| before.verdict.state_of(id));
        let (mut closed, now) = self.session.close(
            &Vec::from_iter(queued.map(|state| (state, top))),
            Calls::None,
        )?;
        let mut likely = Vec::new();
        for state in self.queue.iter().filter_map(|&id| now.verdict.state_of(id)) {
            if !closed.contains_key(&state.finding.id) && self.session.looks_mended(state, top)? {
                self.session.cx.tell(&state.finding, "checking again");
                likely.push((state, top));
            }
        }
        closed.extend(self.session.close(&likely, Calls::Recheck)?.0);
        let mended = self
            .queue
            .extract_if(.., |id| closed.contains_key(id))
            .collect_vec();
        if let Some(last) = self.fixes.last_mut() {
            last.also
                .extend(mended.iter().filter_map(|id| closed.remove(id)));
        }
        Ok(())
    }

    /// The fix, moved onto `top`. One that does not fit there is not at fault, so its finding gets another turn.
    fn on_top(&mut self, mut fix: Fix, top: TreeId) -> Result<Option<Fix>> {
        let repo = self.session.subject.gate.repo();
        let has_source = |draft: &Draft| {
            with_tests_of(repo, draft.base, draft.tree).map(|tests| tests != draft.tree)
        };
        if fix.draft.base != top {
            // As it was drafted: on other fixes it may have lost an edit that one of them makes too.
            (fix.draft.base, fix.draft.tree) = (fix.drafted_on.0, fix.closed.judged);
            self.queue
                .extend(fix.also.drain(..).map(|closed| closed.state.finding.id));
        }
        let had_source = has_source(&fix.draft)?;
        if self.session.move_onto(&mut fix.draft, top)? && had_source == has_source(&fix.draft)? {
            return Ok(Some(fix));
        }
        if fix.draft.stands() || fix.draft.attempt.reason == UNCHANGED {
            fix.draft.discard("another fix has made its change".into());
        }
        self.try_again(fix).map(|()| None)
    }

    fn try_again(&mut self, fix: Fix) -> Result<()> {
        self.queue.push(fix.id());
        self.queue
            .extend(fix.also.iter().map(|closed| closed.state.finding.id));
        self.set_aside(&fix.closed.state, fix.draft, fix.drafted_on.0)
    }

    fn set_aside(&mut self, state: &FindingState, draft: Draft, drafted_on: TreeId) -> Result<()> {
        let stage = match draft.attempt.status {
            AttemptStatus::NeedsDecision => "has a question",
            AttemptStatus::BudgetExceeded => "too large to fix",
            _ => "fix discarded",
        };
        self.session.cx.tell(&state.finding, stage);
        self.session.set_aside(draft)?;
        Paid::draft(self.session.subject.gate.repo(), state, drafted_on).forget();
        Ok(())
    }

    /// A fixer that changed nothing has given its answer; so has one that asks for a person.
    fn fail(&mut self, state: &FindingState, draft: Draft, drafted_on: TreeId) -> Result<()> {
        let id = state.finding.id;
        let failures = self.failures.entry(id).or_default();
        *failures += 1;
        let is_answer = draft.attempt.status != AttemptStatus::Discarded
            || [UNCHANGED, NO_VERIFIER].contains(&&*draft.attempt.reason);
        if !is_answer && *failures < self.session.in_force.policy.fix.patience.get() {
            self.queue.push(id);
        } else if let Some(tries) = line::tries(&self.session.subject, state)? {
            tries.write(&true)?;
        }
        self.set_aside(state, draft, drafted_on)
    }

    /// Puts on the stack those that the proofs and the suite let through. Where these object, each half is tried by itself.
    fn test(&mut self, untested: Vec<Fix>) -> Result<()> {
        let mut batch: Vec<Fix> = Vec::new();
        for mut fix in untested {
            let is_there =
                |id: &FindingId| self.fixes.iter().chain(&batch).any(|own| own.id() == *id);
            if fix.drafted_on.1.iter().all(is_there) {
                let top = batch.last().map_or(self.top(), |below| below.draft.tree);
                batch.extend(self.on_top(fix, top)?);
            } else {
                fix.draft
                    .discard("it was made on top of a fix that was discarded".into());
                self.try_again(fix)?;
            }
        }

        let mut judged = Vec::from_iter(batch.iter().map(|fix| fix.draft.clone()));
        match self.brought_back(&batch)? {
            Some(why) => judged
                .iter_mut()
                .for_each(|draft| draft.discard(why.clone())),
            None => drop(self.session.judge_by_tests(&mut judged)?),
        }
        let all_stand = judged.iter().all(Draft::stands);
        if !all_stand && batch.len() > 1 {
            let upper = batch.split_off(batch.len() / 2);
            self.test(batch)?;
            return self.test(upper);
        }
        for (fix, draft) in batch.into_iter().zip(judged) {
            if all_stand {
                self.fixes.push(Fix { draft, ..fix });
            } else {
                self.queue
                    .extend(fix.also.iter().map(|closed| closed.state.finding.id));
                self.fail(&fix.closed.state, draft, fix.drafted_on.0)?;
            }
        }
        Ok(())
    }

    /// Each was proven by itself, so together they may bring back what one of them, or an earlier fix, has closed.
    fn brought_back(&self, batch: &[Fix]) -> Result<Option<String>> {
        let Some(top) = batch.last().map(|fix| fix.draft.tree) else {
            return Ok(None);
        };
        let _busy = self.session.cx.notify.busy();
        let verdict = self.session.subject.judge_again()?.verdict;
        let earlier = verdict
            .findings
            .iter()
            .filter(|state| state.status == Status::Fixed);
        let mut closed = Vec::from_iter(earlier.map(|state| (state, self.start)));
        for fix in self.fixes.iter().chain(batch) {
            closed.extend(
                [&fix.closed]
                    .into_iter()
                    .chain(&fix.also)
                    .map(|own| (&own.state, own.judged)),
            );
        }
        Ok(self.session.brought_back(&closed, top)?.map(|state| {
            let Finding { id, title, .. } = &state.finding;
            format!(
                "with it and the other fixes, the command that showed {} fails again: {title}",
                id.short()
            )
        }))
    }

    fn land(self) -> Result<()> {
        let Self {
            session,
            start,
            fixes,
            ..
        } = self;
        let prefix = format!("fix-{}", session.subject.rounds()?.made() + 1);
        let drafts = fixes.iter().map(|fix| fix.draft.clone()).collect();
        session.commit(drafts, &prefix, |at, verifier| {
            let Fix {
                draft,
                closed,
                also,
                ..
            } = &fixes[at];
            verifier.record_fix(
                &closed.state,
                closed.fixed.clone(),
                draft.base,
                closed.judged,
            )?;
            // It is not known which of the fixes mended these, so they are fixed only while all are there.
            also.iter().try_for_each(|own| {
                verifier.record_fix(&own.state, own.fixed.clone(), start, own.judged)
            })
        })?;
        for fix in &fixes {
            Paid::draft(
                session.subject.gate.repo(),
                &fix.closed.state,
                fix.drafted_on.0,
            )
            .forget();
            for closed in [&fix.closed].into_iter().chain(&fix.also) {
                session.cx.tell(&closed.state.finding, "fix proven");
            }
        }
        Ok(())
    }
}
