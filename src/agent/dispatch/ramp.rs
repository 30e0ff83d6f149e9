//! How many tasks run at once. Each needs a snapshot of its own, so one more starts only while all wait for agents.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use super::Budget;

/// How often we look whether one more task at once would help.
const INTERVAL: Duration = Duration::from_millis(50);

/// A semaphore that starts with one permit, and gains more while agents are slow.
pub struct Ramp<'a> {
    budget: &'a Budget,
    permits: usize,
    release: Sender<()>,
    released: Receiver<()>,
}

pub struct Permit(Sender<()>);

impl Drop for Permit {
    fn drop(&mut self) {
        let _ = self.0.send(());
    }
}

impl<'a> Ramp<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        let (release, released) = mpsc::channel();
        let _ = release.send(());
        Self {
            budget,
            permits: 1,
            release,
            released,
        }
    }

    /// Waits until a task ends, or until all tasks were waiting for their agents at two looks in a row.
    pub fn acquire(&mut self) -> Permit {
        let mut all_waited = false;
        while self.released.recv_timeout(INTERVAL).is_err() {
            let all_wait = self.budget.under_way() >= self.permits;
            if all_wait && all_waited {
                self.permits += 1;
                break;
            }
            all_waited = all_wait;
        }
        Permit(self.release.clone())
    }
}
