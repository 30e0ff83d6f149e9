//! What one command may spend, and its turns among all the worktrees' agents.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Doing;
use crate::backend::Meter;
use crate::base::{Error, Reason, Result, interrupt};
use crate::config::Limits;
use crate::rules::{CallCost, estimated_tokens};
use crate::store::files;

pub struct Budget {
    pub limits: Limits,
    state_dir: PathBuf,
    started: Instant,
    spent: Mutex<Spent>,
    /// For one of several jobs of a command: the budget that they share.
    whole: Option<Arc<Budget>>,
}

#[derive(Default)]
struct Spent {
    calls: Vec<CallCost>,
    /// Those that are in no record yet, each with what its agent was doing.
    unrecorded: Vec<(Doing, CallCost)>,
    /// The sizes of the briefs that are out.
    under_way: Vec<usize>,
}

impl Spent {
    fn tokens(&self) -> u64 {
        self.calls
            .iter()
            .map(CallCost::tokens)
            .fold(0, u64::saturating_add)
    }

    fn dollars(&self) -> f64 {
        self.calls
            .iter()
            .filter_map(|call| call.usage.dollars)
            .sum()
    }
}

fn reached(limit: &str, value: impl std::fmt::Display) -> Error {
    Error::escalated(
        Reason::Budget,
        format!("stopped at limits.{limit} = {value}"),
    )
}

impl Budget {
    pub fn new(limits: Limits, state_dir: PathBuf) -> Self {
        Self {
            limits,
            state_dir,
            started: Instant::now(),
            spent: Mutex::default(),
            whole: None,
        }
    }

    pub fn part_of(whole: &Arc<Self>) -> Self {
        let own = Self::new(whole.limits.clone(), whole.state_dir.clone());
        Self {
            started: whole.started,
            whole: Some(whole.clone()),
            ..own
        }
    }

    fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The time that is left, which is an error once it is none.
    pub fn time_left(&self) -> Result<Duration> {
        let Some(most) = self.limits.max_secs else {
            return Ok(Duration::MAX);
        };
        Duration::from_secs(most)
            .checked_sub(self.started.elapsed())
            .ok_or_else(|| reached("max_secs", most))
    }

    /// Waits until fewer than `max_parallel` agents are at work for this repository. The turn lasts as long as the file.
    pub fn wait_for_turn(&self) -> Result<File> {
        loop {
            for number in 0..self.limits.max_parallel.get() {
                if let Some(turn) =
                    files::try_lock(&self.state_dir.join(format!("turns/{number}")))?
                {
                    return Ok(turn);
                }
            }
            interrupt::check()?;
            self.time_left()?;
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Books a call with a brief of `bytes`, unless that would pass a limit. `end` must follow.
    pub fn begin(&self, bytes: usize) -> Result<Meter> {
        let mut spent = self.spent();
        let limits = &self.limits;
        let coming = estimated_tokens(spent.under_way.iter().sum::<usize>() + bytes);
        let tokens = spent.tokens();
        let dollars = spent.dollars();
        if spent.calls.len() + spent.under_way.len() >= limits.max_calls {
            return Err(reached("max_calls", limits.max_calls));
        }
        if let Some(most) = limits
            .max_tokens
            .filter(|&most| tokens.saturating_add(coming) > most)
        {
            return Err(reached("max_tokens", most));
        }
        if let Some(most) = limits.max_dollars.filter(|&most| dollars >= most) {
            return Err(reached("max_dollars", most));
        }
        let meter = match &self.whole {
            Some(whole) => whole.begin(bytes)?,
            None => Meter::with(
                limits.max_tokens.map(|most| most - tokens),
                limits.max_dollars.map(|most| most - dollars),
            ),
        };
        spent.under_way.push(bytes);
        Ok(meter)
    }

    /// The limit that a call has reached while it ran.
    pub fn limit_reached(&self) -> Error {
        let dollars = self.whole.as_deref().unwrap_or(self).spent().dollars();
        match self.limits.max_dollars.filter(|&most| dollars >= most) {
            Some(most) => reached("max_dollars", most),
            None => reached("max_tokens", self.limits.max_tokens.unwrap_or_default()),
        }
    }

    pub fn end(&self, doing: &Doing, call: CallCost) {
        if let Some(whole) = &self.whole {
            whole.end(doing, call.clone());
        }
        let mut spent = self.spent();
        if let Some(at) = spent
            .under_way
            .iter()
            .position(|&bytes| bytes == call.bytes)
        {
            spent.under_way.swap_remove(at);
        }
        spent.unrecorded.push((doing.clone(), call.clone()));
        spent.calls.push(call);
    }

    pub fn under_way(&self) -> usize {
        self.spent().under_way.len()
    }

    pub fn calls(&self) -> Vec<CallCost> {
        self.spent().calls.clone()
    }

    /// `wanted` is told what the agent was doing.
    pub fn take_calls(&self, wanted: impl Fn(&Doing, &CallCost) -> bool) -> Vec<CallCost> {
        self.spent()
            .unrecorded
            .extract_if(.., |(doing, call)| wanted(doing, call))
            .map(|(_, call)| call)
            .collect()
    }
}
