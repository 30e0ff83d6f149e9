//! Profiles: each published review method as a set of values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::display_as_json;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum ProfileName {
    #[default]
    Standard,
    Progress,
    Converge,
    Skeptic,
}

/// What is reviewed after a fix.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum AfterFix {
    /// The fix alone: a pass whose findings are closed is a link.
    Delta,
    /// The whole range, unless the fix changes only prose.
    WholeUnlessProse,
    /// The whole range: only a clean pass is a link.
    Whole,
}

/// What a reviewer is told of the rounds before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Memory {
    None,
    Invariants,
    Titles,
}

/// A reason to stop for a person, other than the number of rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StopRule {
    /// The score did not fall.
    Stagnation,
    /// There are more findings than in the pass before.
    Regression,
    /// A critical was raised again, or a finding outlasted two fixes.
    Contested,
}

display_as_json!(ProfileName);

macro_rules! values {
    ($($(#[$doc:meta])* $key:ident: $kind:ty,)+) => {
        #[derive(Clone, Debug, Serialize)]
        pub struct Profile {
            pub name: ProfileName,
            $($(#[$doc])* pub $key: $kind,)+
        }

        /// The `[rounds]` table: any of a profile's values, set alone.
        #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Overrides {
            $($(#[$doc])* $key: Option<$kind>,)+
        }

        impl Profile {
            pub fn with(name: ProfileName, overrides: &Overrides) -> Self {
                let own = Self::named(name);
                Self { name, $($key: overrides.$key.clone().unwrap_or(own.$key),)+ }
            }
        }
    };
}

values! {
    /// Clean passes in a row that a sign-off needs.
    clean_passes: u8,
    after_fix: AfterFix,
    memory: Memory,
    /// Have each new blocking finding verified.
    verify: bool,
    stop_on: Vec<StopRule>,
    /// 0 for no cap.
    max_rounds: usize,
    /// 0 for no cap.
    max_passes: usize,
    /// The cap on rounds also stops a review by hand.
    cap_by_hand: bool,
    /// Ask whether to go on from this round; 0 for never.
    ask_from_round: usize,
    /// Ask whether to go on when a round brings fewer new findings than this.
    ask_below_new: usize,
}

impl Profile {
    fn named(name: ProfileName) -> Self {
        let cold = Self {
            name,
            clean_passes: 1,
            after_fix: AfterFix::Whole,
            memory: Memory::None,
            verify: false,
            stop_on: vec![StopRule::Stagnation],
            max_rounds: 0,
            max_passes: 0,
            cap_by_hand: false,
            ask_from_round: 0,
            ask_below_new: 0,
        };
        match name {
            ProfileName::Standard => Self {
                after_fix: AfterFix::Delta,
                verify: true,
                max_rounds: 3,
                ..cold
            },
            ProfileName::Progress => Self {
                ask_from_round: 3,
                ask_below_new: 3,
                ..cold
            },
            ProfileName::Converge => Self {
                clean_passes: 3,
                memory: Memory::Invariants,
                stop_on: vec![StopRule::Regression],
                max_passes: 10,
                ..cold
            },
            ProfileName::Skeptic => Self {
                after_fix: AfterFix::WholeUnlessProse,
                memory: Memory::Titles,
                stop_on: vec![StopRule::Contested],
                max_rounds: 3,
                cap_by_hand: true,
                ..cold
            },
        }
    }

    /// Another profile for one command. It cannot ask less of a sign-off than the gate does.
    #[must_use]
    pub fn tried_as(&self, name: ProfileName) -> Self {
        if name == self.name {
            return self.clone();
        }
        let other = Self::named(name);
        let capped = if self.cap_by_hand { self } else { &other };
        Self {
            clean_passes: self.clean_passes.max(other.clean_passes),
            after_fix: self.after_fix.max(other.after_fix),
            max_rounds: capped.max_rounds,
            cap_by_hand: capped.cap_by_hand,
            ..other.clone()
        }
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self::named(ProfileName::Standard)
    }
}
