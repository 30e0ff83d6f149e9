//! What abandoned or killed commands leave behind. No record is among it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files;
use super::files::paths_in;

pub(super) const KEPT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// The results of a run can be large, and its tree is soon out of date.
const RUNS_KEPT: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// Removes old tickets, logs, runs, drafts, discarded patches, agents' output that never reached a pass file, and half-written files.
pub fn clear(state_dir: &Path) {
    let is_staged = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(".redteam-"))
    };
    let is_old = |path: &PathBuf| files::is_older(path, KEPT);
    let whole = [
        "tickets",
        "reports",
        "logs",
        "discarded",
        "drafts",
        "awaited",
    ]
    .into_iter()
    .flat_map(|folder| paths_in(&state_dir.join(folder)));
    let of_opinions = paths_in(&state_dir.join("opinions"))
        .filter(|path| path.extension().is_none_or(|own| own != "json"));
    let runs = paths_in(&state_dir.join("runs")).filter(|path| files::is_older(path, RUNS_KEPT));
    for path in whole
        .chain(of_opinions)
        .chain(paths_in(state_dir).filter(is_staged))
        .filter(is_old)
        .chain(runs)
    {
        let _ = fs::remove_file(path);
    }
}
