//! Fault points, at which a test can have a debug build die or find its disk full. A release build has none.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Signal, getpid, kill_process};

/// Stands before or after each step that writes. `REDTEAM_FAULT=kill:N` or `full:N` strikes at the Nth.
pub fn point() -> io::Result<()> {
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    let Some(fault) = cfg!(debug_assertions)
        .then(|| std::env::var("REDTEAM_FAULT").ok())
        .flatten()
    else {
        return Ok(());
    };
    let here = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
    match fault
        .split_once(':')
        .and_then(|(kind, at)| Some((kind, at.parse::<usize>().ok()?)))
    {
        Some(("kill", at)) if here == at => Ok(kill_process(getpid(), Signal::KILL)?),
        // A disk that is full stays so.
        Some(("full", at)) if here >= at => Err(io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    }
}
