//! What casts doubt on a review of code against specs: findings that are open on them, and changes to them since.
//! It is said, and blocks nothing. Neither the gate nor a brief asks for it.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::specs::{self, Folders};
use crate::base::{CommitId, CycleName, FindingId, RepoPath, Result, TreeId};
use crate::gate::{Gate, Judgement};
use crate::review::Subject;
use crate::rules::findings::open::open_at;
use crate::rules::specs::{outdated, read_by};
use crate::rules::{Finding, FindingState, History, Lineage, Policy, Status};
use crate::store::scratch::Series;

#[derive(Default, Serialize, JsonSchema)]
pub struct SpecDoubts {
    /// The critical and major findings that are open on the specs which the code's reviewers had.
    pub spec_findings: Vec<Finding>,
    /// The passes that the verdict rests on, and whose specs have changed since.
    pub specs_changed: Vec<OutdatedPass>,
    /// The command that reviews the code against the specs as they are now.
    #[serde(skip)]
    pub review_again: String,
}

#[derive(Serialize, JsonSchema)]
pub struct OutdatedPass {
    pub pass: u32,
    pub cycle: CycleName,
    pub head: CommitId,
    /// The specs that differ. Empty where this clone does not have the earlier ones.
    pub paths: Vec<RepoPath>,
}

impl SpecDoubts {
    /// Specs that cannot be read fail the next review, and must not hide a verdict meanwhile.
    pub fn of(subject: &Subject, judgement: &Judgement) -> Self {
        Self::gathered(subject, judgement).unwrap_or_else(|error| {
            tracing::warn!("the specs were not compared with those of the reviews: {error}");
            Self::default()
        })
    }

    fn gathered(subject: &Subject, judgement: &Judgement) -> Result<Self> {
        let gate = &subject.gate;
        let verdict = &judgement.verdict;
        let on_head = gate.history.records(verdict.head)?;
        let mut records = verdict.records().chain(on_head.iter());
        if !subject.target.is_code() || records.all(|record| read_by(record).is_none()) {
            return Ok(Self::default());
        }
        let folders = Folders::of(&judgement.in_force.policy)?;
        let files = folders.read(&subject.identity.canonical_root)?;
        let now = specs::digest(gate.repo(), files)?;
        let spec_findings = match now {
            Some(specs) => open_on(gate, judgement, specs)?,
            None => Vec::new(),
        };

        let mut specs_changed = Vec::new();
        for record in outdated(&gate.history, &judgement.unpublished, verdict, now)? {
            let Some(pass) = record.pass() else { continue };
            let paths = differing(gate, pass.specs, now);
            // A clone that has neither version, as in CI, cannot tell.
            if now.is_some() || !paths.is_empty() {
                specs_changed.push(OutdatedPass {
                    pass: pass.number,
                    cycle: pass.cycle.clone(),
                    head: record.commit(),
                    paths,
                });
            }
        }
        let scope = match gate.history.base_of(&verdict.range)? {
            Some(base) => format!("diff-from:{base:.12}"),
            None => "full".into(),
        };
        Ok(Self {
            spec_findings,
            specs_changed,
            review_again: subject
                .address
                .command(&format!("review implementation --scope {scope}")),
        })
    }
}

/// No ref keeps the earlier specs, and a teammate's were never here.
fn differing(gate: &Gate, then: Option<TreeId>, now: Option<TreeId>) -> Vec<RepoPath> {
    let [then, now] = [then, now].map(|tree| tree.unwrap_or(gate.history.empty_tree()));
    let changed = gate.history.changed(then, now).unwrap_or_default();
    changed.iter().map(|delta| delta.path.clone()).collect()
}

/// The findings that block in the `specs`, less the code's own. A spec may have been reviewed both alone and with the
/// others, and edited since either.
fn open_on(gate: &Gate, judgement: &Judgement, specs: TreeId) -> Result<Vec<Finding>> {
    let history = &gate.history;
    let mut states = Vec::new();
    for series in Series::all(gate.repo())? {
        match last_states(gate, &judgement.in_force.policy, &series, specs) {
            Ok(own) => states.extend(own),
            // Git may have pruned some of an old series, which must not hide the others.
            Err(error) => tracing::debug!("no findings of {}: {error}", series.reference),
        }
    }
    let fixed = states
        .iter()
        .map(|(state, _)| state)
        .filter(|state| state.status == Status::Fixed);
    let fixed = HashSet::<FindingId>::from_iter(fixed.map(|state| state.finding.id));

    let mut open = Vec::new();
    for (state, path) in states {
        let reviewed = history.entry_of(state.tree, &state.finding)?;
        let finding = Finding {
            path,
            ..state.finding
        };
        let file = history.entry_of(specs, &finding)?;
        let stands = match state.status {
            _ if finding.path.is_some() && file.is_none() => false,
            Status::Open => !fixed.contains(&finding.id) || file == reviewed,
            Status::Fixed => file.is_some_and(|file| Some(file.id) == finding.blob),
            _ => false,
        };
        let mut of_the_code = judgement.verdict.blocking();
        if stands && finding.blocks() && of_the_code.all(|own| own.finding.id != finding.id) {
            open.push(finding);
        }
    }
    open.sort_by_key(|own| (Reverse(own.severity), own.path.clone(), own.line));
    Ok(open.into_iter().unique_by(|finding| finding.id).collect())
}

/// How its findings stand in the last version of a series, if that holds any of the `specs`. Each comes with the
/// path that its file has among them.
fn last_states(
    gate: &Gate,
    policy: &Policy,
    series: &Series,
    specs: TreeId,
) -> Result<Vec<(FindingState, Option<RepoPath>)>> {
    let repo = gate.repo();
    let history = &gate.history;
    let Some(tip) = series.last(repo)? else {
        return Ok(Vec::new());
    };
    let last = history.tree(tip)?;
    let kept = repo.paths_in(specs)?;
    let shares_a_path = repo.paths_in(last)?.iter().any(|path| kept.contains(path));
    if !shares_a_path && history.renames(last, specs)?.is_empty() {
        return Ok(Vec::new());
    }
    let range = repo.unpublished(&[tip], &[])?.between(&[], tip);
    let lineage = Lineage {
        tip,
        range: &range,
        carried: &[],
        unscanned: &[],
        tested: None,
    };
    let mut states = Vec::new();
    for state in open_at(history, policy, &lineage)? {
        let path = match &state.finding.path {
            Some(path) if !kept.contains(path) => {
                Some(renamed(history, &range.commits, path, specs)?)
            }
            path => path.clone(),
        };
        states.push((state, path));
    }
    Ok(states)
}

/// What `path` is called in the `specs`, going by the latest of the `versions` that had it.
fn renamed(
    history: &dyn History,
    versions: &[CommitId],
    path: &RepoPath,
    specs: TreeId,
) -> Result<RepoPath> {
    for &version in versions {
        let tree = history.tree(version)?;
        if history.entry(tree, path)?.is_some() {
            let mut renames = history.renames(tree, specs)?.into_iter();
            let found = renames.find(|(old, _)| old == path);
            return Ok(found.map_or_else(|| path.clone(), |(_, new)| new));
        }
    }
    Ok(path.clone())
}
