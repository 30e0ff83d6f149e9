//! Showing a long text in a pager, the way git does.

use std::io::Write;
use std::process::{Command, Stdio};

use super::interrupt;

/// `pager` is a line for the shell. Returns false if it could not be run.
pub fn show(pager: &str, text: &str) -> bool {
    let mut command = Command::new("/bin/sh");
    // Git's own defaults: keep colour, and do not page what fits on one screen.
    let defaults = [("LESS", "FRX"), ("LV", "-c")]
        .into_iter()
        .filter(|(name, _)| std::env::var_os(name).is_none());
    // Ctrl-C is the pager's to handle, and the terminal stays its own until it ends.
    interrupt::sit_out();
    let Ok(mut child) = command
        .args(["-c", pager])
        .envs(defaults)
        .stdin(Stdio::piped())
        .spawn()
    else {
        return false;
    };
    if let Some(mut pipe) = child.stdin.take() {
        let _ = pipe.write_all(text.as_bytes());
    }
    child
        .wait()
        .is_ok_and(|status| !matches!(status.code(), Some(126 | 127)))
}
