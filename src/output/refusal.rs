//! What a refused push prints.

use super::finding;
use super::style::{BAD, WARY, indented, labelled, next_line, table};
use super::summary::{chain, choices, sentence, why};
use crate::base::count;
use crate::commands::next::Next;
use crate::gate::{Cause, Refusal, SecretTag};
use crate::rules::Status;

const MOST_FINDINGS: usize = 20;
const WARN_MODE: &str = "gate.mode is \"warn\"";

pub fn text(refusal: &Refusal, next: &Next) -> String {
    let Refusal { name, .. } = refusal;
    let headline = |why: &str| match refusal.enforced {
        true => labelled(BAD, "error", &format!("push of {name} refused: {why}")),
        false => labelled(
            WARY,
            "warning",
            &format!("push of {name} goes through only because {WARN_MODE}: {why}"),
        ),
    };
    let outright = |why: &str, advice: String| headline(why) + &advice + &next_line(next);
    let judged = match &refusal.cause {
        Cause::Verdict(judged) => judged,
        Cause::SecretInTag(tag) => return outright(&tag.gap.text, indented(&advice_on(tag), "")),
        Cause::LostTrunk(lost) => {
            let advice = lost.advice().map(|advice| indented(&advice, ""));
            return outright(&lost.fault(), advice.unwrap_or_default());
        }
        Cause::OwnRef { .. } => {
            return outright(
                "it is this clone's own, and may hold commits that were rewritten away",
                String::new(),
            );
        }
        Cause::LostRecords { commits } => {
            let commits = count(*commits, "commit");
            let why = format!(
                "records are only added to, and it would drop lines from the notes of {commits}"
            );
            return outright(&why, String::new());
        }
    };
    let judgement = &judged.judgement;
    let verdict = &judgement.verdict;
    let findings: Vec<_> = verdict
        .blocking()
        .take(MOST_FINDINGS)
        .map(|state| finding::row(&state.finding, Status::Open))
        .collect();
    let gaps = verdict
        .open_gaps()
        .map(|gap| indented(&format!("Gap {}: {}", gap.id.short(), gap.text), "  "));
    let notes = gaps.chain(
        verdict
            .objections
            .iter()
            .map(|objection| indented(&sentence(objection), "  ")),
    );
    let mut reasons = Vec::new();
    if !verdict.is_signed_off() {
        reasons.push(why(verdict));
    }
    if let Some(lack) = &judged.unaudited {
        reasons.push(super::audit::lacking(verdict.head, lack));
    }
    let mut blocks = vec![
        headline(&reasons.join(", and ")),
        chain(judgement),
        table(&findings, "  "),
        notes.collect(),
    ];
    if let Some(lack) = &judged.unaudited {
        blocks.push(super::audit::obstacles(verdict, lack));
    }
    blocks.push(super::board::running(&judged.running));
    let advice = match judged.fix_beyond_its_tag {
        Some(fix) => indented(
            &format!("It has a proven fix, {fix:.12}. Tag that commit instead, or a later one."),
            "",
        ),
        None => choices(verdict),
    };
    blocks.push(advice + &next_line(next));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

pub fn advice_on(tag: &SecretTag) -> String {
    let sync = if tag.is_on_a_server {
        ", and then run `git redteam sync`"
    } else {
        ""
    };
    format!(
        "Write the tag again without it. If it is no secret, the owner can let it through with \
         `git redteam accept {} --reason TEXT`{sync}.",
        tag.gap.id.short()
    )
}
