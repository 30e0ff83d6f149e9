//! What a loop writes for people: a ledger for each round, and a line for each run. Neither ever stops it.

use std::io::Write;

use itertools::Itertools;
use serde_json::json;

use super::looping::Looped;
use crate::base::{Context, Notify, Result};
use crate::review::{Identity, ReviewContext};
use crate::rules::{Round, Rounds, Step};
use crate::store::files;
use crate::{config, store};

/// `round-N-ledger.md`, beside pass N's file.
pub fn write_round(cx: &ReviewContext<'_>, rounds: &Rounds, step: &Step, pass: Option<u32>) {
    let passes = rounds.recent(pass.is_some());
    let Some(last) = passes.last() else { return };
    let signals = match step {
        Step::GoOn => "none".to_owned(),
        Step::Ask(signals) => signals.iter().join(", "),
        Step::Stop(reason) => reason.to_string(),
    };
    let Round {
        pass,
        head,
        critical,
        major,
        minor,
        new,
        score,
        ..
    } = last;
    let scores = passes.iter().map(|pass| pass.score).join(" → ");
    let text = format!(
        "---\ndocument_type: round-ledger\nversion: 1\npass: {pass}\nhead: \"{head}\"\n---\n\n\
         | critical | major | minor | new since the last round | score |\n|---|---|---|---|---|\n\
         | {critical} | {major} | {minor} | {new} | {score} |\n\nScores so far: {scores}\n\nSignals fired: {signals}\n"
    );
    let path = cx.cycle_dir().join(format!("round-{pass}-ledger.md"));
    if !path.exists() {
        files::create(&path, text.as_bytes())
            .unwrap_or_else(|error| cx.notify.warn(&error.message));
    }
}

/// One line in the user's `runs.jsonl`.
pub fn append_run(identity: &Identity, looped: &Looped, notify: &dyn Notify) {
    let summary = &looped.fixed.summary;
    let line = json!({
        "v": 1,
        "id": uuid::Uuid::now_v7().to_string(),
        "at": store::now(),
        "repository": identity.canonical_root.to_string_lossy(),
        "story": identity.story,
        "head": summary.head,
        "profile": summary.judgement.in_force.policy.profile.name,
        "outcome": summary.outcome(),
        "reason": summary.reason(),
        "rounds": looped.rounds,
        "cost": summary.cost,
    });
    let append = || -> Result<()> {
        let dir = config::user_dir("XDG_STATE_HOME", ".local/state")
            .ok_or("there is no home folder")
            .cannot("log the run")?;
        let path = dir.join("git-redteam/runs.jsonl");
        files::lock(&path)?
            .write_all(format!("{line}\n").as_bytes())
            .cannot(format_args!("write {}", path.display()))
    };
    append().unwrap_or_else(|error| notify.warn(&format!("the run was not logged: {error}")));
}
