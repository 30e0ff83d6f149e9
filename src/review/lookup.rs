//! Finding what an id that was typed refers to.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Subject;
use crate::base::{CommitId, Error, FindingId, Result};
use crate::gate::Judgement;
use crate::rules::{Finding, FindingState, Gap, Status};

/// What an id names.
#[derive(Clone)]
pub enum Named {
    Finding(Box<Finding>),
    Gap(Gap),
}

impl Subject {
    /// The finding or gap whose id starts with `prefix`, and the commit that it stands on.
    /// What applies to this commit is looked at first, then, if `everywhere`, all the records.
    pub fn look_up(
        &self,
        judgement: &Judgement,
        prefix: &str,
        everywhere: bool,
    ) -> Result<Option<(Named, CommitId)>> {
        let prefix = prefix.to_lowercase();
        let verdict = &judgement.verdict;
        if prefix.len() < 4 || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let mut found = BTreeMap::new();
        let offer = |found: &mut BTreeMap<FindingId, (Named, CommitId)>,
                     findings: &[Finding],
                     gaps: &[Gap],
                     commit| {
            let fits = |id: FindingId| id.to_string().starts_with(&prefix);
            let findings = findings.iter().filter(|finding| fits(finding.id));
            found.extend(findings.map(|finding| {
                (
                    finding.id,
                    (Named::Finding(Box::new(finding.clone())), commit),
                )
            }));
            found.extend(
                gaps.iter()
                    .filter(|gap| fits(gap.id))
                    .map(|gap| (gap.id, (Named::Gap(gap.clone()), commit))),
            );
        };
        let findings: Vec<Finding> = verdict
            .findings
            .iter()
            .map(|state| state.finding.clone())
            .collect();
        offer(
            &mut found,
            &findings,
            &Vec::from_iter(verdict.gaps.iter().map(|state| state.gap.clone())),
            verdict.head,
        );
        if found.is_empty() && everywhere {
            for record in self.gate.store().all()? {
                let findings = record.report().map(|report| &report.findings[..]);
                let gaps = record.pass().map(|pass| &pass.gaps[..]);
                offer(
                    &mut found,
                    findings.unwrap_or_default(),
                    gaps.unwrap_or_default(),
                    record.commit(),
                );
            }
        }
        if found.is_empty() && everywhere {
            offer(&mut found, &[], &self.gate.tag_gaps()?, verdict.head);
        }
        if found.len() > 1 {
            let ids = found.keys().map(|id| format!("{id:.12}")).join(", ");
            return Err(Error::usage(format!("`{prefix}` could be any of {ids}"))
                .hint("type more of the id"));
        }
        Ok(found.into_values().next())
    }
}

impl Subject {
    /// The finding with this start of an id, which must be open.
    pub fn open_finding<'j>(
        &self,
        judgement: &'j Judgement,
        prefix: &str,
    ) -> Result<&'j FindingState> {
        let state = match self.look_up(judgement, prefix, false)? {
            Some((Named::Finding(named), _)) => judgement.verdict.state_of(named.id),
            _ => None,
        };
        state
            .filter(|state| state.status == Status::Open)
            .ok_or_else(|| {
                Error::usage(format!(
                    "no finding that is open here has an id that starts with `{prefix}`"
                ))
                .hint("`git redteam status` lists them")
            })
    }
}
