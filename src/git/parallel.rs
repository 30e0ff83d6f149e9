//! Reading many objects at once.

use super::Repo;
use crate::base::{Result, interrupt, threads};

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
            batch
                .iter()
                .map(|item| interrupt::check().and_then(|()| work(repo, item)))
                .collect()
        };
        if items.len() <= FEW {
            return map(self, items);
        }
        let cores = threads::cores();
        let batches = items.chunks(items.len().div_ceil(cores * 16));
        Ok(threads::map(cores, self, batches, map)?
            .into_iter()
            .flatten()
            .collect())
    }
}
