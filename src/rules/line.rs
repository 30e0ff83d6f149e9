//! A loop's own line of fixes: which of them brought a finding, and which the user's branch gets.
//!
//! A fix is known here by its place on the line, from 0.

use std::collections::BTreeSet;

use crate::base::FindingId;

pub type Places = BTreeSet<usize>;

/// What is known of a blocking finding that was first raised on the line.
#[derive(Default)]
pub struct Clues {
    /// The fixes that were there when it was raised.
    pub present: Places,
    /// Those that added or removed the line that it quotes.
    pub wrote_the_line: Places,
    pub touched_the_file: Places,
    /// From the start of the line, and then after each fix: whether its proof fails as it did where it was raised.
    /// Empty without a proof.
    pub proof_fails: Vec<bool>,
    /// Its reviewer was shown the author's change too, and not only fixes.
    pub saw_the_story: bool,
}

/// The fixes that may have brought it. With none, it is the author's.
pub fn suspects(clues: &Clues) -> Places {
    let mut suspects = clues.wrote_the_line.clone();
    if clues.proof_fails.last() == Some(&true) {
        suspects.extend(clues.proof_fails.iter().rposition(|fails| !fails));
        return suspects;
    }
    if !suspects.is_empty() {
        suspects
    } else if !clues.touched_the_file.is_empty() || clues.saw_the_story {
        clues.touched_the_file.clone()
    } else {
        clues.present.clone()
    }
}

/// A finding or a gap that came with the line, or came back after its fix.
pub struct Brought {
    pub id: FindingId,
    pub suspects: Places,
}

/// The fix of one of the author's findings, and then the fixes that followed it up. They become one commit.
#[derive(Debug, PartialEq, Eq)]
pub struct Chain {
    pub fixes: Vec<usize>,
    /// The open findings that keep it from the branch. With none, it lands.
    pub withheld_for: Vec<FindingId>,
}

/// `targets` has the finding of each fix, and `open` the findings and gaps that block at the end of the line.
///
/// A fix follows up the last fix that may have brought its finding, or an earlier one of the same finding. All that it
/// may have mended stand or fall with it.
pub fn chains(targets: &[FindingId], brought: &[Brought], open: &[FindingId]) -> Vec<Chain> {
    let mut root: Vec<usize> = Vec::new();
    let mut group = Vec::from_iter(0..targets.len());
    for (at, target) in targets.iter().enumerate() {
        let blamed = brought.iter().filter(|own| own.id == *target);
        let mut follows =
            Places::from_iter(blamed.flat_map(|own| own.suspects.range(..at)).copied());
        follows.extend(targets[..at].iter().position(|earlier| earlier == target));
        root.push(follows.last().map_or(at, |&last| root[last]));
        for earlier in follows {
            let joined = group[earlier];
            for member in group.iter_mut().filter(|member| **member == joined) {
                *member = at;
            }
        }
    }

    let is_against = |id: &FindingId, at: usize| {
        let is_suspected = |own: &Brought| own.id == *id && own.suspects.contains(&at);
        // Its own fix gets another look without the later one that may have undone it.
        let is_undone =
            |own: &Brought| own.id == *id && own.suspects.iter().any(|&later| later > at);
        (targets[at] == *id && !brought.iter().any(is_undone)) || brought.iter().any(is_suspected)
    };
    let places = || 0..targets.len();
    let chain = |first: usize| {
        let is_against_its_group =
            |id: &&FindingId| places().any(|at| group[at] == group[first] && is_against(id, at));
        Chain {
            fixes: places().filter(|&at| root[at] == first).collect(),
            withheld_for: open.iter().filter(is_against_its_group).copied().collect(),
        }
    };
    places().filter(|&at| root[at] == at).map(chain).collect()
}
