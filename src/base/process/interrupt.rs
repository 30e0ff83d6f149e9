//! Ctrl-C and its kin become a flag, so that work unwinds and cleans up after itself.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::base::{Error, Result};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From here on the first signal asks us to stop, and a second one ends us at once.
pub fn catch() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            // Where a handler cannot be had, the signal keeps its default, which also stops us.
            let _ = flag::register_conditional_shutdown(signal, 130, RAISED.clone());
            let _ = flag::register(signal, RAISED.clone());
        }
    });
}

/// From here on Ctrl-C does nothing to us. The programs that we start still get it.
pub fn sit_out() {
    let _ = flag::register(SIGINT, Arc::default());
}

/// Asks us to stop, as a signal would, once `condition` holds.
pub fn raise_when(condition: impl Fn() -> bool + Send + 'static) {
    std::thread::spawn(move || {
        while !condition() {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        RAISED.store(true, Ordering::Relaxed);
    });
}

pub fn raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}

pub fn check() -> Result<()> {
    if raised() {
        Err(Error::interrupted())
    } else {
        Ok(())
    }
}
