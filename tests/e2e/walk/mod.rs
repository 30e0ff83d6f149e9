//! A seeded random walk over everyday git: no false green, and no dead end.
//!
//! `REDTEAM_WALK_STEPS` and `REDTEAM_WALK_SEED` give another walk, and `--nocapture` shows its figures.
//! Each episode takes the next seed, so the seed that a fault prints starts with that episode.

mod author;
mod episode;
mod oracle;

use std::collections::BTreeMap;
use std::env;

use episode::{Episode, Step};

/// Steps in one repository.
const EPISODE: u64 = 40;

#[derive(Default)]
struct Figures {
    steps: usize,
    conflicts: usize,
    reviews: usize,
    pushes: usize,
    refusals: usize,
    /// `next:` lines that were run.
    followed: usize,
    /// Sign-offs and pushes that were put to the oracle.
    greens: usize,
    /// Rewrites of a signed-off change that met no conflict.
    clean_rewrites: usize,
    /// Those of them that lost the sign-off: the step, and how it came about.
    second_reviews: Vec<(String, String)>,
}

impl Figures {
    fn print(&self) {
        let Self { steps, conflicts, reviews, pushes, refusals, followed, greens, clean_rewrites, .. } = self;
        let mut by_step = BTreeMap::<&str, usize>::new();
        for (step, story) in &self.second_reviews {
            println!("--- a second review\n{story}");
            *by_step.entry(step).or_default() += 1;
        }
        println!("{steps} steps, {conflicts} conflicts, {reviews} reviews, {greens} greens put to the oracle");
        println!("{pushes} pushes went through, {refusals} were refused, {followed} next lines were run");
        println!("{} of {clean_rewrites} clean rewrites cost a second review {by_step:?}", self.second_reviews.len());
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

#[test]
fn no_false_green_and_no_dead_end() {
    let (steps, seed) = (setting("REDTEAM_WALK_STEPS", 2 * EPISODE), setting("REDTEAM_WALK_SEED", 1));
    let (mut figures, mut faults) = (Figures::default(), Vec::new());
    for number in 0..steps.div_ceil(EPISODE) {
        let mut episode = Episode::new(seed.wrapping_add(number), &mut figures);
        let steps = episode.random_steps(EPISODE.min(steps - number * EPISODE) as usize);
        let walked = steps.into_iter().try_for_each(|step| episode.take(step));
        faults.extend(walked.err());
    }
    figures.print();
    println!("{} false greens or dead ends", faults.len());
    assert!(faults.is_empty(), "--- a fault\n{}", faults.join("\n--- a fault\n"));
    assert!(figures.greens > 0 && figures.refusals > 0, "the walk is too short to show anything");
}

#[test]
fn the_oracle_objects_to_what_goes_round_the_gate() {
    let (sound, flawed) = (Step::Commit { flawed: false }, Step::Commit { flawed: true });
    for (steps, objection) in [
        (&[sound, sound, sound][..], "no brief adds"),
        (&[sound, Step::Push, Step::Revert], "no brief removes"),
        (&[flawed, Step::Review], "false green: a flaw is in it"),
    ] {
        let mut figures = Figures::default();
        let mut episode = Episode::new(1, &mut figures);
        steps.iter().for_each(|&step| episode.take(step).unwrap());
        let fault = episode.take(Step::PushNoVerify).unwrap_err();
        assert!(fault.contains(objection), "{fault}");
    }
}

#[test]
fn the_revert_of_a_pushed_commit_is_no_dead_end() {
    let w = crate::support::World::new();
    w.reviewed(&[("a.py", "a = 1\n")]);
    w.pushes("HEAD");
    w.git("revert --no-edit HEAD");
    w.clears("HEAD");
    assert!(w.last_brief("adversary").contains("- a = 1"));
}
