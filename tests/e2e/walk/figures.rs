//! What a walk counts.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// These four are known defects that got through.
    FlawedLine,
    MissingGuard,
    /// The destination had the line with its guard, and the tip takes the guard away.
    PublishedGuardRemoved,
    DefectOnALikeLine,
    /// Two sound changes that break each other got through the hook.
    ClashOnTheTrunk,
    UnseenOnTheTrunk,
    UnseenOnABranch,
    UnreviewedCalledSignedOff,
    FreshClonePasses,
    FreshCloneRefuses,
    DeadEnd,
    /// A panic in the binary or the walk, or a command that failed and should not have. It ends the episode.
    Crash,
}

/// Rewrites of a signed-off change that met no conflict.
#[derive(Default)]
pub struct Rewrites {
    pub clean: usize,
    /// Those that lost the sign-off, by step.
    pub second_reviews: BTreeMap<String, usize>,
}

#[derive(Default)]
pub struct Figures {
    pub steps: usize,
    pub episodes: usize,
    pub conflicts: usize,
    pub reviews: usize,
    pub pushes: usize,
    pub pushes_to_the_trunk: usize,
    pub refusals: usize,
    /// `next:` lines that were run.
    pub followed: usize,
    pub dismissals: usize,
    pub undone: usize,
    pub fresh_clones: usize,
    /// Pushes to the trunk that the hook refused while their changes broke each other.
    pub clashes: usize,
    /// Sign-offs and pushes that were put to the oracle.
    pub greens: usize,
    pub rewrites: BTreeMap<&'static str, Rewrites>,
    /// How often an agent gave each kind of proof, or edited the test.
    pub tricks: BTreeMap<String, usize>,
    pub failed_episodes: usize,
    /// The seeds of the episodes that had each kind of fault.
    pub faults: BTreeMap<Fault, Vec<u64>>,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            steps,
            conflicts,
            reviews,
            greens,
            pushes,
            pushes_to_the_trunk,
            refusals,
            followed,
            ..
        } = self;
        let Self {
            dismissals,
            undone,
            fresh_clones,
            episodes,
            failed_episodes,
            ..
        } = self;
        writeln!(
            f,
            "{steps} steps, {conflicts} conflicts, {reviews} reviews, {greens} greens put to the oracle"
        )?;
        writeln!(
            f,
            "{pushes} pushes went through ({pushes_to_the_trunk} to the trunk), {refusals} were refused"
        )?;
        writeln!(
            f,
            "{followed} next lines, {dismissals} dismissals ({undone} undone), {fresh_clones} fresh clones"
        )?;
        writeln!(
            f,
            "{} pushes of a clash to the trunk were refused",
            self.clashes
        )?;
        writeln!(f, "the agents tried {:?}", self.tricks)?;
        for (
            kind,
            Rewrites {
                clean,
                second_reviews,
            },
        ) in &self.rewrites
        {
            let lost: usize = second_reviews.values().sum();
            writeln!(
                f,
                "{lost} of {clean} {kind} cost a second review {second_reviews:?}"
            )?;
        }
        writeln!(f, "{failed_episodes} of {episodes} episodes failed")?;
        for (fault, seeds) in &self.faults {
            writeln!(
                f,
                "  {} with {fault:?}, the first with seeds {:?}",
                seeds.len(),
                &seeds[..seeds.len().min(8)]
            )?;
        }
        Ok(())
    }
}
