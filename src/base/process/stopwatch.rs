//! Time that one thread spends, and another does not count against its deadline.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Its clones share one time.
#[derive(Clone, Default)]
pub struct Stopwatch(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    total: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        self.state().running_since = Some(Instant::now());
        let result = work();
        let total = self.elapsed();
        *self.state() = State {
            total,
            running_since: None,
        };
        result
    }

    pub fn elapsed(&self) -> Duration {
        let state = self.state();
        state.total
            + state
                .running_since
                .map_or(Duration::ZERO, |since| since.elapsed())
    }
}
