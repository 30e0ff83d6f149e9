//! A story that is built on another: its place on the board, and how far `--all` takes it.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::base::{CommitId, FindingId, Result};
use crate::commands::board::{Progress, Row};
use crate::commands::next::Work;
use crate::commands::{Ending, Summary, review};
use crate::gate::{Gate, short};
use crate::review::{ReviewContext, Scope, Subject};
use crate::rules::History;
use crate::rules::stack::{self, Branch};

#[derive(Clone, Serialize, JsonSchema)]
pub struct BuiltOn {
    pub story: String,
    /// The last commit that it has of that story.
    pub commit: CommitId,
    /// That story has moved on or was merged, or is itself behind.
    pub behind: bool,
    /// What it must take in.
    #[serde(skip)]
    pub onto: String,
    /// It was pushed, or has a merge, whose own edits a rebase would drop.
    #[serde(skip)]
    pub keeps_its_history: bool,
    #[serde(skip)]
    pub row: usize,
}

/// Fills in what each row is built on, and which rows it comes after.
pub fn place(gate: &Gate, rows: &mut [Row]) -> Result<()> {
    let mut stories = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        // During a rebase, the branch still has the story's work.
        let tip = match &row.branch {
            Some(branch) if row.detour.is_some() => {
                gate.repo().commit_at(&format!("refs/heads/{branch}"))?
            }
            _ => row.head,
        };
        stories.extend(tip.map(|tip| (at, tip)));
    }
    if stories.len() < 2 {
        return Ok(());
    }
    let heads = Vec::from_iter(stories.iter().map(|&(_, head)| head));
    let trunk = gate.trunk_ref();
    let off_trunk = gate.unpublished(&heads, gate.policy(), Some(&trunk))?;
    if off_trunk.0.is_empty() {
        return Ok(());
    }
    let names = stories
        .iter()
        .filter_map(|&(at, _)| rows[at].branch.as_deref());
    let logs = gate.repo().reflogs(&names.unique().collect_vec())?;
    let branches = stories.iter().map(|&(at, head)| {
        let log = rows[at].branch.as_ref().and_then(|name| logs.get(name));
        Branch {
            head,
            moves: log.cloned().unwrap_or_default(),
        }
    });
    let places = stack::places(&branches.collect_vec(), &off_trunk);

    for (&(at, own_head), place) in stories.iter().zip(places) {
        rows[at].after = place.after.iter().map(|&own| stories[own].0).collect();
        // Stories are merged into the trunk's own branch; it is built on none.
        let is_a_story = rows[at].branch.as_deref() != Some(short(&trunk));
        let Some((parent, commit)) = place.parent.filter(|_| is_a_story) else {
            continue;
        };
        let (row, head) = stories[parent];
        let parent = &rows[row];
        let is_merged = matches!(parent.state, Some(Progress::Merged)) && parent.detour.is_none();
        let (onto, behind) = match gate.trunk().filter(|_| is_merged) {
            Some(trunk) => (trunk.trunk.clone(), !has_the_squash(gate, own_head, head)?),
            None => (parent.branch.clone(), commit != head),
        };
        let own = off_trunk.between(&[commit], own_head).commits;
        let has_a_merge = own
            .iter()
            .filter_map(|&id| off_trunk.get(id))
            .any(|own| own.parents.len() > 1);
        let tracking = gate.remote.as_ref().zip(rows[at].branch.as_ref());
        let is_pushed = tracking.is_some_and(|(remote, branch)| {
            gate.repo()
                .has_ref(&format!("refs/remotes/{remote}/{branch}"))
        });
        rows[at].built_on = Some(BuiltOn {
            story: parent.story.clone(),
            commit,
            behind,
            onto: onto.unwrap_or_else(|| head.to_string()),
            keeps_its_history: has_a_merge || is_pushed,
            row,
        });
    }
    for at in parents_first(rows) {
        let is_behind = |own: &BuiltOn| own.behind;
        let parent = rows[at].built_on.as_ref().map(|own| &rows[own.row]);
        if parent.is_some_and(|parent| parent.built_on.as_ref().is_some_and(is_behind))
            && let Some(own) = &mut rows[at].built_on
        {
            own.behind = true;
        }
    }
    Ok(())
}

/// Whether `child` has taken in the trunk since that gained the work of `parent`.
fn has_the_squash(gate: &Gate, child: CommitId, parent: CommitId) -> Result<bool> {
    let Some(trunk) = gate.trunk().and_then(|trunk| trunk.commit) else {
        return Ok(false);
    };
    match gate.history.merge_bases(child, trunk)?.first() {
        Some(&base) => Ok(gate.repo().is_ancestor(parent, base)?
            || gate.repo().was_squashed_into(parent, base)?),
        None => Ok(false),
    }
}

/// The places of the rows, each after those whose commits it has.
pub fn parents_first(rows: &[Row]) -> Vec<usize> {
    fn visit(rows: &[Row], at: usize, order: &mut Vec<usize>) {
        if !order.contains(&at) {
            for &before in &rows[at].after {
                visit(rows, before, order);
            }
            order.push(at);
        }
    }
    let mut order = Vec::new();
    for at in 0..rows.len() {
        visit(rows, at, &mut order);
    }
    order
}

/// A story that could be signed off only by doing its parent's work again.
pub struct Held<'a> {
    on: &'a BuiltOn,
    /// The open findings that it has from its parent.
    inherited: Vec<FindingId>,
    /// Where the review of its own commits starts, if they lack one.
    own_from: Option<CommitId>,
}

impl<'a> Held<'a> {
    /// `None` where the parent's part of it is settled.
    pub fn of(subject: &Subject, on: &'a BuiltOn) -> Result<Option<Self>> {
        let whole = subject.judge()?.verdict;
        let below = subject.gate.judge(on.commit)?.verdict;
        let open = whole.blocking().map(|state| state.finding.id);
        let inherited =
            Vec::from_iter(open.filter(|&id| below.state_of(id).is_some_and(|own| own.blocks())));
        if inherited.is_empty() && !whole.unreviewed.contains(&on.commit) {
            return Ok(None);
        }
        // Only for this question: the setup of the tests would take a published commit for a trusted one.
        let mut gate = subject.gate.clone();
        gate.destination.has.push(on.commit);
        let own = gate.judge(subject.head())?.verdict;
        let own_from = match own.frontier[..] {
            [from] if !own.awaits_a_fix() => Some(from),
            _ => None,
        };
        Ok(Some(Self {
            on,
            inherited,
            own_from,
        }))
    }

    /// Reviews its own commits, and fixes nothing. That review is carried when the story is brought up to date.
    pub fn review(self, cx: &mut ReviewContext<'_>, subject: &Subject) -> Result<Summary> {
        let parent = &self.on.story;
        let why = if self.inherited.is_empty() {
            format!("it has commits of {parent} that are not signed off as it has them")
        } else {
            format!("it has an open finding from {parent}, and gets the fix from there")
        };
        cx.options.scope = self.own_from.map(|from| Scope::DiffFrom(from.to_string()));
        cx.options.left_alone = self.inherited;
        let mut summary = match self.own_from {
            Some(_) => review::run(cx, subject)?,
            None => Summary::since(cx, subject, &subject.judge()?, None)?,
        };
        if summary.reason().is_none() {
            summary.end(subject, Ending::Blocked(Some(why)), Work::Held)?;
        }
        Ok(summary)
    }
}
