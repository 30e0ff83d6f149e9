//! Reading many objects at once.

use std::sync::{Mutex, PoisonError};

use super::Repo;
use crate::base::error::Result;
use crate::base::process::interrupt;

impl Repo {
    /// Maps `items` on all cores, each with a handle of its own. Neighbours stay together, since they tend to be
    /// deltas of one another. A few items are not worth a thread.
    pub fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&Self, &T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        const FEW: usize = 64;
        let map = |repo: &Self, batch: &[T]| -> Result<Vec<R>> {
            batch.iter().map(|item| interrupt::check().and_then(|()| work(repo, item))).collect()
        };
        if items.len() <= FEW {
            return map(self, items);
        }
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        let batches = Mutex::new(items.chunks(items.len().div_ceil(threads * 16)).enumerate());
        let take = || batches.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = |repo: &Self| -> Result<Vec<(usize, Vec<R>)>> {
            std::iter::from_fn(take).map(|(at, batch)| Ok((at, map(repo, batch)?))).collect()
        };
        let mut done = std::thread::scope(|scope| {
            let others =
                Vec::from_iter((1..threads).map(|_| self.clone()).map(|repo| scope.spawn(move || drain(&repo))));
            let mut done = drain(self)?;
            for other in others {
                done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(done)
        })?;
        done.sort_by_key(|(at, _)| *at);
        Ok(done.into_iter().flat_map(|(_, results)| results).collect())
    }
}
