//! The one place where work is spread over threads.

use std::sync::{Mutex, PoisonError};

use rayon::ThreadPoolBuilder;

use crate::base::{Context, Result};

/// How many threads it pays to keep busy.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8))
}

/// Runs `there` on a thread of its own while `here` runs on this one.
pub fn both<A: Send, B>(there: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let there = scope.spawn(there);
        let here = here();
        (
            there
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            here,
        )
    })
}

/// Nobody waits for it, so it may be cut off by the end of the process.
pub fn in_the_background(work: impl FnOnce() + Send + 'static) {
    let _ = std::thread::Builder::new().spawn(work);
}

/// For much small work that waits on the disk, in the order of `items`.
pub fn each<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const LEAST_FOR_A_THREAD: usize = 500;
    let share = items.len().div_ceil(cores()).max(LEAST_FOR_A_THREAD);
    std::thread::scope(|scope| {
        let threads = items
            .chunks(share)
            .map(|chunk| scope.spawn(|| Vec::from_iter(chunk.iter().map(&work))));
        Vec::from_iter(threads)
            .into_iter()
            .flat_map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}

/// Maps `items` on `threads` threads, each with its own clone of `state`. Items start in order, and the results keep
/// that order. A thread stops at its first error. With one thread, no pool is started.
///
/// `work` may block, hold locks and call this again. So each call has a pool of its own, with one job for each thread:
/// in a parallel iterator, a thread that waits would steal another item and run it under the locks of the first.
pub fn map<S: Clone + Send, T, R: Send>(
    threads: usize,
    state: &S,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(&S, T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if threads <= 1 {
        return items.map(|item| work(state, item)).collect();
    }
    let state = Mutex::new(state.clone());
    let queue = Mutex::new(items.enumerate().fuse());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .cannot("start threads")?;
    let by_thread = pool.broadcast(|_| -> Result<Vec<(usize, R)>> {
        let state = state.lock().unwrap_or_else(PoisonError::into_inner).clone();
        std::iter::from_fn(next)
            .map(|(at, item)| Ok((at, work(&state, item)?)))
            .collect()
    });
    let mut results = Vec::new();
    for of_thread in by_thread {
        results.extend(of_thread?);
    }
    results.sort_by_key(|(at, _)| *at);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::base::error::Error;

    #[test]
    fn every_thread_is_at_work_at_once_and_results_keep_their_order() {
        let all = Barrier::new(3);
        let sums = map(3, &(), 0..9, |(), item| {
            let inner = map(2, &item, 0..2, |item, more| Ok(item + more))?;
            all.wait();
            Ok(inner[1])
        });
        assert_eq!(sums.unwrap(), Vec::from_iter(1..10));
    }

    #[test]
    fn one_error_fails_the_whole() {
        assert!(
            map(2, &(), 0..9, |(), item| if item == 5 {
                Err(Error::usage("five"))
            } else {
                Ok(())
            })
            .is_err()
        );
    }
}
