//! The owner's decisions.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::base::some_of;
use crate::base::{Error, EventId, FindingId, Reason, Result, Stop, clip, count};
use crate::checks;
use crate::gate::{Judgement, secrets};
use crate::review::pass::BUILTIN;
use crate::review::{Named, Subject};
use crate::rules::fixing::stops_in_force;
use crate::rules::{
    Answer, Decision, Fact, Gaps, GaveUp, Grant, Judge, Owner, Ruling, Severity, SignOff, Tested,
    decisions_in_force, events_on, raises_named, records_on,
};

const LONGEST_ANSWER: usize = 8000;

pub struct OwnerInput<'a> {
    pub reason: &'a str,
    pub at_a_terminal: bool,
}

fn check_decidable(named: &Named, result: Decision) -> Result<()> {
    match (named, result) {
        (Named::Finding(finding), Decision::Accepted) if finding.severity == Severity::Critical => {
            let id = finding.id.short();
            Err(Error::usage(format!(
                "finding {id} is critical, and a critical finding cannot be accepted"
            ))
            .hint("fix it, or dismiss it if it is false"))
        }
        (Named::Gap(gap), Decision::Dismissed) => Err(Error::usage(format!(
            "{} is a gap, which is a fact and cannot be false",
            gap.id.short()
        ))
        .hint("accept it to ship it unseen")),
        _ => Ok(()),
    }
}

impl Subject {
    /// A coding agent has no terminal, and must not clear its own findings.
    fn owner(&self, judgement: &Judgement, input: &OwnerInput<'_>) -> Result<(Owner, String)> {
        if !input.at_a_terminal && !judgement.in_force.policy.gate.unattended {
            let message =
                "this is the owner's decision, and there is no terminal on standard input";
            let hint = "ask the person who owns this change to run the command themselves";
            return Err(Error::escalated(Reason::Owner, message).hint(hint));
        }
        if input.reason.trim().is_empty() {
            return Err(Error::usage("the reason is empty")
                .hint("say why with --reason: it is kept with the decision"));
        }
        let config = |key| self.gate.repo().config(key);
        let name = config("user.email")
            .or_else(|| config("user.name"))
            .unwrap_or_else(|| "unknown".into());
        Ok((
            Owner {
                name,
                unattended: !input.at_a_terminal,
            },
            checks::mask(input.reason.trim()).into_owned(),
        ))
    }

    /// `result` is `Accepted` or `Dismissed`; with `undo`, that decision is taken back. Nothing is recorded unless
    /// it can be for every id.
    pub fn decide(
        &self,
        prefixes: &[String],
        result: Decision,
        undo: bool,
        input: &OwnerInput<'_>,
    ) -> Result<Vec<FindingId>> {
        let judgement = self.judge()?;
        let (owner, reason) = self.owner(&judgement, input)?;
        let mut ids = Vec::new();
        let mut facts = Vec::new();
        for prefix in prefixes {
            let (named, _) = self.look_up(&judgement, prefix, true)?.ok_or_else(|| {
                Error::usage(format!(
                    "no finding or gap has an id that starts with `{prefix}`"
                ))
                .hint("`git redteam show` lists them; type 4 digits or more")
            })?;
            let (id, spot) = match &named {
                Named::Finding(finding) => (
                    finding.id,
                    (result == Decision::Dismissed).then(|| finding.spot()),
                ),
                Named::Gap(gap) => (gap.id, None),
            };
            let state = judgement.verdict.state_of(id);
            let earlier = records_on(&self.gate.history, id)?;
            if undo {
                let in_force = decisions_in_force(&earlier, id)
                    .into_iter()
                    .map(|(_, ruling)| ruling);
                let closed_by = state.and_then(|state| state.closed_by.as_ref());
                if in_force
                    .chain(closed_by)
                    .all(|ruling| ruling.result != result)
                {
                    return Err(Error::usage(format!(
                        "{} is not {result}, so there is nothing to undo",
                        id.short()
                    ))
                    .hint(format!(
                        "`git redteam show {}` says how it stands",
                        id.short()
                    )));
                }
            } else {
                check_decidable(&named, result)?;
            }
            if ids.contains(&id) {
                continue;
            }
            // A dismissal is of the finding as the reports that it comes after have it.
            let mut after: BTreeSet<EventId> = earlier.iter().map(|record| record.id).collect();
            match state {
                Some(state) => after.extend(&state.events),
                None => after.extend(
                    raises_named(&self.gate.history, &[id].into())?
                        .iter()
                        .filter_map(|r| r.event),
                ),
            }
            let ruling = self.ruling(
                id,
                if undo { Decision::Undone } else { result },
                Judge::Owner,
                reason.clone(),
            )?;
            facts.push((
                Fact::Ruling(Ruling {
                    spot,
                    owner: Some(owner.clone()),
                    ..ruling
                }),
                Vec::from_iter(after),
            ));
            ids.push(id);
        }
        self.gate.history.record_all(self.identity.head, facts)?;
        Ok(ids)
    }

    /// Says how an open finding is to be fixed. Anyone may, but only an answer from a terminal is the owner's.
    /// Returns whether the finding is the commit's, and not a document's.
    pub fn answer(&self, prefixes: &[String], text: &str, at_a_terminal: bool) -> Result<bool> {
        let [prefix] = prefixes else {
            return Err(Error::usage("an answer is for one finding")
                .hint("run `git redteam fix ID --answer TEXT` for each"));
        };
        if text.trim().is_empty() {
            return Err(
                Error::usage("the answer is empty").hint("say how the finding is to be fixed")
            );
        }
        let judgement = self.judge()?;
        let in_a_document = match self.look_up(&judgement, prefix, true)? {
            Some((Named::Finding(finding), commit))
                if judgement.verdict.state_of(finding.id).is_none() =>
            {
                self.gate.repo().is_own_commit(commit).then_some(finding.id)
            }
            _ => None,
        };
        let finding = match in_a_document {
            Some(id) => id,
            None => self.open_finding(&judgement, prefix)?.finding.id,
        };
        let input = OwnerInput {
            reason: text,
            at_a_terminal,
        };
        let answer = Answer {
            finding,
            text: clip(&checks::mask(text.trim()), LONGEST_ANSWER).into_owned(),
            owner: at_a_terminal
                .then(|| self.owner(&judgement, &input))
                .transpose()?
                .map(|(owner, _)| owner),
        };
        self.record(
            Fact::Answer(answer),
            events_on(&self.gate.history, finding)?,
        )?;
        Ok(in_a_document.is_none())
    }

    /// Allows the story one more round than its profile does.
    pub fn grant(&self, input: &OwnerInput<'_>) -> Result<()> {
        let (owner, reason) = self.owner(&self.judge()?, input)?;
        let grant = Fact::Grant(Grant {
            story: self.identity.story.clone(),
            reason,
            owner,
        });
        self.record(grant, self.rounds_and_stops()?).map(drop)
    }

    /// Notes that a loop has stopped here, so that nobody is advised to run it again.
    pub fn give_up(&self, why: Stop, open: Vec<FindingId>) -> Result<()> {
        let story = self.identity.story.clone();
        self.record(
            Fact::GaveUp(GaveUp { story, why, open }),
            self.rounds_and_stops()?,
        )
        .map(drop)
    }

    /// What a grant or a stop comes after.
    fn rounds_and_stops(&self) -> Result<Vec<EventId>> {
        let records = self.gate.store().records(self.head())?;
        let stops = stops_in_force(&records).into_iter().map(|(id, _)| id);
        Ok(stops.chain(self.rounds()?.latest).unique().collect())
    }

    /// A person vouches for whatever of the commit is not covered. With `adopt`, that is a history of which nothing is
    /// published, and they accept the secrets in it.
    pub fn sign_off(&self, input: &OwnerInput<'_>, adopt: bool) -> Result<()> {
        let gate = &self.gate;
        let head = self.identity.head;
        let judgement = self.judge()?;
        let (owner, reason) = self.owner(&judgement, input)?;
        if adopt && !judgement.verdict.range.boundary.is_empty() {
            return Err(Error::usage("--adopt is for a first push, and part of this history is published already")
                .hint("leave out --adopt to vouch for the commit; a secret in it must then be rewritten away or dismissed"));
        }
        let secrets = secrets::in_commits(gate.repo(), &judgement.verdict.range.commits)?;
        if secrets
            .iter()
            .any(|secret| judgement.verdict.state_of(secret.id).is_none())
        {
            gate.history.record(
                head,
                Fact::Report(self.report(BUILTIN, secrets)?),
                Vec::new(),
            )?;
        }
        let judgement = self.judge()?;
        let (adopted, open): (Vec<_>, Vec<_>) = judgement
            .verdict
            .blocking()
            .partition(|state| adopt && state.finding.is_a_secret());
        let open: Vec<String> = open.iter().map(|state| state.finding.id.short()).collect();
        if !open.is_empty() {
            let findings = count(open.len(), "open finding");
            let mut hint =
                "`git redteam show` shows them; fix, accept or dismiss each first".to_owned();
            if !adopt && judgement.verdict.range.boundary.is_empty() {
                hint += ". With --adopt, the secrets in an older project's history are accepted";
            }
            return Err(Error::usage(format!(
                "cannot sign {head:.7} off over {findings}: {}",
                some_of(open, 10)
            ))
            .hint(hint));
        }
        let mut facts = Vec::new();
        for state in adopted {
            let ruling = self.ruling(
                state.finding.id,
                Decision::Accepted,
                Judge::Owner,
                reason.clone(),
            )?;
            facts.push((
                Fact::Ruling(Ruling {
                    adopted: true,
                    owner: Some(owner.clone()),
                    ..ruling
                }),
                state.events.clone(),
            ));
        }
        gate.history.record_all(head, facts)?;
        let judgement = self.judge()?;
        if judgement.verdict.is_signed_off() {
            return Ok(());
        }
        gate.record_carries(&judgement)?;
        // All that it lacks is a run of the tests.
        if judgement.verdict.is_reviewed() {
            let vouched = Tested {
                tree: self.tree()?,
                story: self.identity.story.clone(),
                account: format!("none ran, and {owner} vouches for this tree: {reason}"),
                excused_by: None,
                owner: Some(owner),
                reports: Vec::new(),
                standing: Vec::new(),
            };
            return self.record(Fact::Tested(vouched), Vec::new()).map(drop);
        }
        let start = gate.start(&judgement, Gaps::Refuse, false)?;
        let span = gate.span(&judgement.in_force.policy, start.base, head)?;
        let sign_off = SignOff {
            span,
            replay: start.replay,
            story: self.identity.story.clone(),
            reason,
            owner,
        };
        let after = self.rounds()?.latest;
        gate.history
            .record(head, Fact::SignOff(sign_off), after)
            .map(drop)
    }
}
