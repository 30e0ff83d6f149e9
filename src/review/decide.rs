//! The owner's decisions, and finding what an id that was typed refers to.

use std::collections::{BTreeMap, BTreeSet};

use super::identity::Subject;
use crate::checks;
use crate::gate::{Judgement, secrets};
use crate::model::cover::Gaps;
use crate::model::error::{Error, Kind, Result};
use crate::model::event::{Decision, Fact, Grant, Judge, Owner, Raised, Ruling, SignOff};
use crate::model::finding::{Finding, Gap, Severity};
use crate::model::history::History;
use crate::model::id::{CommitId, EventId, FindingId};
use crate::model::rounds::Rounds;
use crate::model::rulings::{decisions_in_force, raises_named, rulings_on};
use crate::model::text::count;

/// What an id names.
#[derive(Clone)]
pub enum Named {
    Finding(Box<Finding>),
    Gap(Gap),
}

pub struct Decided<'a> {
    pub reason: &'a str,
    pub at_a_terminal: bool,
}

fn check_decidable(named: &Named, result: Decision) -> Result<()> {
    match (named, result) {
        (Named::Finding(finding), Decision::Accepted) if finding.severity == Severity::Critical => {
            let id = finding.id.short();
            Err(Error::usage(format!("finding {id} is critical, and a critical finding cannot be accepted"))
                .hint("fix it, or dismiss it if it is false"))
        }
        (Named::Gap(gap), Decision::Dismissed) => {
            Err(Error::usage(format!("{} is a gap, which is a fact and cannot be false", gap.id.short()))
                .hint("accept it to ship it unseen"))
        }
        _ => Ok(()),
    }
}

impl Subject {
    pub(super) fn raised(&self, agent: &str, findings: Vec<Finding>) -> Result<Raised> {
        let (tree, story) = (self.gate.facts.commit(self.identity.head)?.tree, self.identity.story.clone());
        Ok(Raised {
            rubric: Vec::new(),
            tree,
            story,
            agent: agent.into(),
            model: None,
            instead_of: None,
            audited: None,
            brief: None,
            summary: String::new(),
            findings,
            unchecked: Vec::new(),
            invariants: Vec::new(),
            dimensions: None,
            primed: false,
            advisory: false,
        })
    }

    pub(super) fn ruling(&self, finding: FindingId, result: Decision, by: Judge, reason: String) -> Result<Ruling> {
        let tree = self.gate.facts.commit(self.identity.head)?.tree;
        Ok(Ruling {
            finding,
            result,
            by,
            tree,
            reason,
            spot: None,
            blob: None,
            anchor_gone: false,
            matched: None,
            edits: None,
            runs: Vec::new(),
            owner: None,
        })
    }

    /// The finding or gap whose id starts with `prefix`, and the commit that it stands on.
    /// What applies to this commit is looked at first, then, if `everywhere`, all the records.
    pub fn look_up(&self, judgement: &Judgement, prefix: &str, everywhere: bool) -> Result<Option<(Named, CommitId)>> {
        let (prefix, verdict) = (prefix.to_lowercase(), &judgement.verdict);
        if prefix.len() < 4 || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let mut found = BTreeMap::new();
        let offer = |found: &mut BTreeMap<FindingId, (Named, CommitId)>, findings: &[Finding], gaps: &[Gap], commit| {
            let fits = |id: FindingId| id.to_string().starts_with(&prefix);
            found.extend(
                findings.iter().filter(|f| fits(f.id)).map(|f| (f.id, (Named::Finding(Box::new(f.clone())), commit))),
            );
            found.extend(gaps.iter().filter(|gap| fits(gap.id)).map(|gap| (gap.id, (Named::Gap(gap.clone()), commit))));
        };
        let findings: Vec<Finding> = verdict.findings.iter().map(|standing| standing.finding.clone()).collect();
        offer(
            &mut found,
            &findings,
            &Vec::from_iter(verdict.gaps.iter().map(|standing| standing.gap.clone())),
            verdict.head,
        );
        if found.is_empty() && everywhere {
            for record in self.gate.store().all()? {
                let (findings, gaps) =
                    (record.raised().map(|raised| &raised.findings[..]), record.pass().map(|pass| &pass.gaps[..]));
                offer(&mut found, findings.unwrap_or_default(), gaps.unwrap_or_default(), record.commit());
            }
        }
        if found.is_empty() && everywhere {
            offer(&mut found, &[], &self.gate.tag_gaps()?, verdict.head);
        }
        if found.len() > 1 {
            let ids: Vec<String> = found.keys().map(|id| format!("{id:.12}")).collect();
            return Err(
                Error::usage(format!("`{prefix}` could be any of {}", ids.join(", "))).hint("type more of the id")
            );
        }
        Ok(found.into_values().next())
    }

    /// A coding agent has no terminal, and must not clear its own findings.
    fn owner(&self, judgement: &Judgement, decided: &Decided<'_>) -> Result<(Owner, String)> {
        if !decided.at_a_terminal && !judgement.rules.policy.gate.unattended {
            return Err(Error::new(
                Kind::Escalated("owner"),
                "this is the owner's decision, and there is no terminal on standard input",
            )
            .hint("ask the person who owns this change to run the command themselves"));
        }
        if decided.reason.trim().is_empty() {
            return Err(Error::usage("the reason is empty").hint("say why with --reason: it is kept with the decision"));
        }
        let config = |key| self.gate.repo().config(key);
        let name = config("user.email").or_else(|| config("user.name")).unwrap_or_else(|| "unknown".into());
        Ok((Owner { name, unattended: !decided.at_a_terminal }, checks::mask(decided.reason.trim()).into_owned()))
    }

    /// `result` is `Accepted` or `Dismissed`; with `undo`, that decision is taken back. Nothing is recorded unless
    /// it can be for every id.
    pub fn decide(
        &self,
        prefixes: &[String],
        result: Decision,
        undo: bool,
        decided: &Decided<'_>,
    ) -> Result<Vec<FindingId>> {
        let judgement = self.judge()?;
        let (owner, reason) = self.owner(&judgement, decided)?;
        let mut ids = Vec::new();
        let mut facts = Vec::new();
        for prefix in prefixes {
            let (named, _) = self.look_up(&judgement, prefix, true)?.ok_or_else(|| {
                Error::usage(format!("no finding or gap has an id that starts with `{prefix}`"))
                    .hint("`git redteam show` lists them; type 4 digits or more")
            })?;
            let (id, spot) = match &named {
                Named::Finding(finding) => (finding.id, (result == Decision::Dismissed).then(|| finding.spot())),
                Named::Gap(gap) => (gap.id, None),
            };
            let standing = judgement.verdict.findings.iter().find(|standing| standing.finding.id == id);
            let earlier = rulings_on(&self.gate.facts, id)?;
            if undo {
                let in_force = decisions_in_force(&earlier, id).into_iter().map(|(_, ruling)| ruling);
                let closed_by = standing.and_then(|standing| standing.closed_by.as_ref());
                if in_force.chain(closed_by).all(|ruling| ruling.result != result) {
                    return Err(Error::usage(format!("{} is not {result}, so there is nothing to undo", id.short()))
                        .hint(format!("`git redteam show {}` says how it stands", id.short())));
                }
            } else {
                check_decidable(&named, result)?;
            }
            if ids.contains(&id) {
                continue;
            }
            // A dismissal is of the finding as the reports that it comes after have it.
            let mut after: BTreeSet<EventId> = earlier.iter().map(|record| record.id).collect();
            match standing {
                Some(standing) => after.extend(&standing.events),
                None => after.extend(raises_named(&self.gate.facts, &[id].into())?.iter().filter_map(|r| r.event)),
            }
            let ruling = self.ruling(id, if undo { Decision::Undone } else { result }, Judge::Owner, reason.clone())?;
            facts.push((Fact::Ruling(Ruling { spot, owner: Some(owner.clone()), ..ruling }), Vec::from_iter(after)));
            ids.push(id);
        }
        self.gate.store().record_all(self.identity.head, facts)?;
        Ok(ids)
    }

    pub fn rounds(&self) -> Result<Rounds> {
        if self.documents.is_some() {
            return Ok(Rounds::default());
        }
        Rounds::of(&self.gate.facts, &self.gate.store().of_story(&self.identity.story)?)
    }

    /// Allows the story one more round than its profile does.
    pub fn grant(&self, decided: &Decided<'_>) -> Result<()> {
        let (owner, reason) = self.owner(&self.judge()?, decided)?;
        let grant = Fact::Grant(Grant { story: self.identity.story.clone(), reason, owner });
        self.gate.store().record(self.identity.head, grant, self.rounds()?.latest).map(drop)
    }

    /// A person vouches for whatever of the commit is not covered.
    pub fn sign_off(&self, decided: &Decided<'_>) -> Result<()> {
        let (gate, head, judgement) = (&self.gate, self.identity.head, self.judge()?);
        let (owner, reason) = self.owner(&judgement, decided)?;
        let secrets = secrets::in_commits(gate.repo(), &judgement.verdict.range.commits)?;
        if secrets.iter().any(|secret| judgement.verdict.findings.iter().all(|known| known.finding.id != secret.id)) {
            gate.store().record(head, Fact::Report(self.raised("builtin", secrets)?), Vec::new())?;
        }
        let judgement = self.judge()?;
        let open: Vec<String> = judgement.verdict.blocking().map(|standing| standing.finding.id.short()).collect();
        if !open.is_empty() {
            return Err(Error::usage(format!(
                "cannot sign {head:.7} off over {}: {}",
                count(open.len(), "open finding"),
                open.join(", ")
            ))
            .hint("`git redteam show` shows them; fix, accept or dismiss each first"));
        }
        if judgement.verdict.is_signed_off() {
            return Ok(());
        }
        gate.record_carries(&judgement)?;
        let start = gate.start(&judgement, Gaps::Refuse, false)?;
        let span = gate.span(&judgement.rules.policy, start.base, head)?;
        let sign_off = SignOff { span, replay: start.replay, story: self.identity.story.clone(), reason, owner };
        let after = self.rounds()?.latest;
        gate.store().record(head, Fact::SignOff(sign_off), after).map(drop)
    }
}
