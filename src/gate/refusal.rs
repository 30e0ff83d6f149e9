//! A ref that may not be pushed, and why.

use std::rc::Rc;

use super::{Address, Gate, Judgement, LostTrunk, Review, Unaudited, short};
use crate::base::{CommitId, ObjectId};
use crate::rules::{Gap, GateMode};

pub struct Refusal {
    pub name: String,
    pub cause: Cause,
    /// False under `gate.mode = "warn"`.
    pub enforced: bool,
}

pub enum Cause {
    /// Its commit is not signed off, or lacks an audit.
    Verdict(Judged),
    SecretInTag(SecretTag),
    LostTrunk(Rc<LostTrunk>),
    /// It is one of ours. Pins hold commits that were rewritten away, secrets among them.
    OwnRef {
        remote: String,
        is_a_mirror: bool,
    },
    /// It would drop lines from the notes of this many commits.
    LostRecords {
        commits: usize,
    },
}

pub struct Judged {
    pub gate: Rc<Gate>,
    pub judgement: Rc<Judgement>,
    /// How the pusher's commands must name the commit.
    pub address: Address,
    /// The ref needs an audit, and has none that ships.
    pub unaudited: Option<Unaudited>,
    pub running: Vec<Review>,
    /// For a tag: a proven fix of its commit.
    pub fix_beyond_its_tag: Option<CommitId>,
    pub is_on_a_server: bool,
}

/// A tag whose message holds a secret.
pub struct SecretTag {
    pub name: String,
    pub gap: Gap,
    /// What it names, through any other tags.
    pub target: ObjectId,
    pub is_signed: bool,
    pub is_on_a_server: bool,
}

impl Refusal {
    pub(super) fn judged(name: &str, judged: Judged) -> Self {
        let enforced = judged.judgement.in_force.policy.gate.mode == GateMode::Block;
        Self {
            name: short(name).into(),
            cause: Cause::Verdict(judged),
            enforced,
        }
    }
}
