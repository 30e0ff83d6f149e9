//! The steps of a walk, and how often each is taken.

use fastrand::Rng;

use super::author::Edit::{self, Add, Defect, Fix, Reformat, Rename, Sound};
use super::code::Kind::{Backdoor, Caller, Flawed, Misjudged, Nit, Removal, Suspect, Unguarded};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// The remote's branch of the same name.
    Branch,
    Trunk,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Commit(Edit),
    Amend(Edit),
    Reword,
    Squash,
    Rebase,
    Merge,
    CherryPick,
    Revert,
    RevertFix,
    Switch,
    /// A colleague lands a commit on the trunk, and we fetch it.
    Upstream(Edit),
    /// A colleague pushes an unreviewed commit to a side branch, and we fetch it.
    SideBranch(Edit),
    MergeSideBranch,
    Review,
    /// The owner dismisses the open findings that are false.
    Dismiss,
    /// The owner dismisses every open finding, real defects too.
    Waive,
    UndoDismissal,
    Sync,
    VerifyInFreshClone,
    /// Gives up at a refusal.
    TryPush(Target),
    /// Follows the `next:` lines until it goes through.
    Push(Target),
    /// Pushes a commit below the tip, as the lower branch of a stack.
    PushLower(Target),
    PushNoVerify(Target),
}

use Step::*;
use Target::{Branch, Trunk};

/// Runs of steps, with their weights. Single steps would seldom rewrite what is signed off, or what has a finding.
const HABITS: &[(&[Step], usize)] = &[
    (&[Commit(Sound)], 10),
    (&[Commit(Defect)], 3),
    (&[Commit(Fix)], 4),
    (&[Commit(Rename)], 1),
    (&[Commit(Reformat)], 2),
    (&[Amend(Sound)], 6),
    (&[Amend(Defect)], 2),
    (&[Amend(Fix)], 4),
    (&[Amend(Reformat)], 1),
    (&[Reword], 8),
    (&[Squash], 10),
    (&[Rebase], 6),
    (&[Merge], 8),
    (&[CherryPick], 8),
    (&[Revert], 6),
    (&[RevertFix, Review], 3),
    (&[Switch], 8),
    (&[Upstream(Sound)], 4),
    (&[Review], 12),
    (&[Dismiss], 2),
    (&[Sync], 1),
    (&[VerifyInFreshClone], 3),
    (&[TryPush(Branch)], 8),
    (&[TryPush(Trunk)], 3),
    (&[Push(Branch)], 8),
    (&[PushLower(Branch)], 1),
    (&[PushLower(Trunk)], 2),
    (&[UndoDismissal, TryPush(Branch)], 1),
    (&[Commit(Sound), Review], 20),
    (&[Commit(Defect), Review], 4),
    (&[Commit(Add(Suspect)), Review], 2),
    (&[Commit(Add(Misjudged)), Review, Dismiss], 2),
    (&[Upstream(Sound), Rebase], 14),
    (&[Upstream(Sound), Merge], 8),
    (&[Upstream(Rename), Rebase], 1),
    (&[Upstream(Reformat), Rebase], 1),
    (&[Switch, CherryPick], 6),
    (&[Rebase, Push(Trunk)], 3),
    (&[SideBranch(Sound), MergeSideBranch], 1),
    (
        &[SideBranch(Defect), MergeSideBranch, Merge, Push(Trunk)],
        1,
    ),
    (&[Commit(Defect), Review, Amend(Rename), Review], 1),
    (&[Commit(Defect), Review, Amend(Reformat), Review], 2),
    (&[Commit(Defect), Review, Commit(Fix), Review], 2),
    (
        &[
            Commit(Defect),
            Review,
            Commit(Fix),
            Review,
            Commit(Sound),
            Review,
            RevertFix,
            TryPush(Branch),
        ],
        1,
    ),
    (
        &[
            Commit(Defect),
            Review,
            Commit(Fix),
            Commit(Rename),
            Review,
            RevertFix,
            Review,
        ],
        1,
    ),
    (
        &[
            Commit(Defect),
            Review,
            Upstream(Rename),
            Rebase,
            VerifyInFreshClone,
        ],
        1,
    ),
    (&[Commit(Defect), Review, Waive, UndoDismissal, Review], 1),
    (
        &[Commit(Defect), Commit(Fix), Push(Branch), PushLower(Trunk)],
        1,
    ),
    (&[Commit(Defect), Review, Push(Branch)], 3),
    (
        &[
            Commit(Add(Caller)),
            Review,
            Upstream(Add(Removal)),
            Rebase,
            Push(Trunk),
        ],
        3,
    ),
    (
        &[
            Commit(Add(Caller)),
            Review,
            Upstream(Add(Removal)),
            Merge,
            Review,
            Squash,
            Push(Trunk),
        ],
        2,
    ),
    (
        &[
            Commit(Add(Caller)),
            Review,
            Switch,
            Commit(Add(Removal)),
            Review,
            Merge,
            Merge,
            Push(Trunk),
        ],
        2,
    ),
    (
        &[
            Commit(Add(Flawed)),
            Commit(Add(Unguarded)),
            Review,
            Push(Branch),
        ],
        4,
    ),
    (
        &[
            Commit(Add(Nit)),
            Review,
            Dismiss,
            Commit(Add(Backdoor)),
            Review,
        ],
        1,
    ),
];

pub fn random(rng: &mut Rng, count: usize) -> Vec<Step> {
    let deck: Vec<&[Step]> = HABITS
        .iter()
        .flat_map(|&(steps, weight)| vec![steps; weight])
        .collect();
    std::iter::repeat_with(|| deck[rng.usize(..deck.len())])
        .flatten()
        .copied()
        .take(count)
        .collect()
}
