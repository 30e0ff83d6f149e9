//! Each reviewer's track record, and the bugs that got past the gate.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::eval::escapes::{self, Escapes};
use crate::base::{EventId, FindingId, Notify, Result};
use crate::gate::Gate;
use crate::review::pass::BUILTIN;
use crate::rules::{Cost, Decision, Judge, Pass, Record, Ruling, decisions_in_force};
use crate::store::{Opinion, Opinions};

/// With fewer passes than this, the figures say little.
pub const WARM: usize = 10;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stats {
    pub reviewers: Vec<Reviewer>,
    /// The published branch that was searched for escapes. Null if there is none.
    pub trunk: Option<String>,
    #[serde(flatten)]
    pub escaped: Escapes,
}

/// A ratio is `None` where there is nothing to divide by.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Reviewer {
    pub name: String,
    pub passes: usize,
    pub warming_up: bool,
    pub lines: usize,
    pub findings: usize,
    pub findings_per_100_lines: Option<f64>,
    pub refuted_share: Option<f64>,
    pub dismissed_share: Option<f64>,
    /// Those given on its sign-offs, and how many of them would have blocked.
    pub second_opinions: usize,
    pub divergences: usize,
    pub rounds_per_sign_off: Option<f64>,
    pub cost: Cost,
}

fn ratio(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

pub fn of(gate: &Gate, notify: &dyn Notify) -> Result<Stats> {
    let store = gate.store();
    let opinions = Opinions::of(&gate.repo().state_dir()).all();
    let in_force = gate.shared_trunk();
    let trunk = in_force.as_ref().and_then(|own| own.trunk.clone());
    let tip = in_force.as_ref().and_then(|own| own.commit);
    let ends = gate.repo().shallow_ends()?;
    let inputs = (store.digest(), &opinions, &trunk, tip, ends, gate.policy());
    let cached = store.cached("stats", &inputs);
    if let Some(stats) = cached.get() {
        return Ok(stats);
    }
    let escaped = match in_force.zip(tip) {
        Some((in_force, tip)) => escapes::find(gate, &in_force, tip, notify)?.0,
        None => Escapes::default(),
    };
    let stats = Stats {
        reviewers: reviewers(&store.all()?, &opinions),
        trunk,
        escaped,
    };
    cached.put(&stats);
    Ok(stats)
}

fn reviewers(records: &[Rc<Record>], opinions: &[Opinion]) -> Vec<Reviewer> {
    let reporters = records
        .iter()
        .filter_map(|record| record.report())
        .map(|report| &report.agent);
    let names: BTreeSet<&String> = reporters
        .chain(opinions.iter().map(|opinion| &opinion.second))
        .collect();
    // The built-in checks report only when they find something, so they have no rates.
    names
        .into_iter()
        .filter(|name| *name != BUILTIN)
        .map(|name| reviewer(name, records, opinions))
        .collect()
}

fn reviewer(name: &String, records: &[Rc<Record>], opinions: &[Opinion]) -> Reviewer {
    let reports = records
        .iter()
        .filter_map(|record| Some((record.id, record.report()?)));
    let reports: HashMap<EventId, _> = reports
        .filter(|(_, report)| report.agent == *name)
        .collect();
    let took_part = |pass: &&Pass| pass.reports.iter().any(|id| reports.contains_key(id));
    let passes: Vec<&Pass> = records
        .iter()
        .filter_map(|record| record.pass())
        .filter(took_part)
        .collect();
    let raised_in = |passes: &[&Pass]| -> HashSet<FindingId> {
        let own = passes
            .iter()
            .flat_map(|pass| &pass.reports)
            .filter_map(|id| reports.get(id));
        own.flat_map(|report| &report.findings)
            .map(|finding| finding.id)
            .collect()
    };
    let findings = raised_in(&passes);
    let sized = Vec::from_iter(passes.iter().copied().filter(|pass| pass.lines > 0));
    let ruled = |test: fn(&Ruling) -> bool| -> HashSet<FindingId> {
        let rulings = records
            .iter()
            .filter_map(|record| record.ruling())
            .filter(|ruling| test(ruling));
        rulings
            .map(|ruling| ruling.finding)
            .filter(|id| findings.contains(id))
            .collect()
    };
    let upheld = ruled(|ruling| ruling.by == Judge::Arbiter && ruling.result != Decision::Refuted);
    let refuted = ruled(|ruling| ruling.result == Decision::Refuted)
        .difference(&upheld)
        .count();
    let decisions = Vec::from_iter(
        records
            .iter()
            .filter(|record| record.ruling().is_some_and(|r| r.by == Judge::Owner))
            .cloned(),
    );
    let is_dismissed = |id: &&FindingId| {
        let mut in_force = decisions_in_force(&decisions, **id).into_iter();
        in_force.any(|(_, ruling)| ruling.finding == **id && ruling.result == Decision::Dismissed)
    };
    let dismissed = ruled(|ruling| ruling.result == Decision::Dismissed)
        .iter()
        .filter(is_dismissed)
        .count();
    let checked = opinions
        .iter()
        .filter(|opinion| opinion.first.contains(name));
    let objections: Vec<_> = checked
        .filter_map(|opinion| opinion.objections.as_ref())
        .collect();
    let calls = records
        .iter()
        .flat_map(|record| record.calls())
        .chain(opinions.iter().flat_map(|o| &o.calls));
    let lines = sized
        .iter()
        .map(|pass| pass.lines)
        .fold(0, usize::saturating_add);
    // An audit looks again at what was signed off, and a tree is one round however many passes it takes.
    let rounds = |counts: fn(&Pass) -> bool| {
        let own = passes
            .iter()
            .filter(|pass| pass.audit.is_none() && counts(pass));
        HashSet::<_>::from_iter(own.map(|pass| (&pass.story, pass.span.tree))).len()
    };
    Reviewer {
        name: name.clone(),
        passes: passes.len(),
        warming_up: passes.len() < WARM,
        lines,
        findings: findings.len(),
        findings_per_100_lines: ratio(100 * raised_in(&sized).len(), lines),
        refuted_share: ratio(refuted, findings.len()),
        dismissed_share: ratio(dismissed, findings.len()),
        second_opinions: objections.len(),
        divergences: objections
            .iter()
            .filter(|objections| !objections.is_empty())
            .count(),
        rounds_per_sign_off: ratio(rounds(|_| true), rounds(|pass| pass.signed_off)),
        cost: calls.filter(|call| call.agent == *name).collect(),
    }
}
