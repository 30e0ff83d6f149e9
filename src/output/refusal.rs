//! What a refused push prints.

use super::finding;
use super::style::{BAD, WARY, indented, labelled, next_line, table};
use super::summary::{chain, choices, sentence, unaudited, why};
use crate::gate::Refusal;
use crate::rules::Status;

const MOST_FINDINGS: usize = 20;
const WARN_MODE: &str = "gate.mode is \"warn\"";

pub fn text(refusal: &Refusal) -> String {
    let Refusal { name, .. } = refusal;
    let headline = |why: &str| match refusal.enforced {
        true => labelled(BAD, "error", &format!("push of {name} refused: {why}")),
        false => labelled(WARY, "warning", &format!("push of {name} goes through only because {WARN_MODE}: {why}")),
    };
    let Some(judgement) = &refusal.judgement else {
        let advice = if refusal.advice.is_empty() { String::new() } else { indented(&refusal.advice, "") };
        return headline(&refusal.why) + &advice + &next_line(&refusal.next.command);
    };
    let verdict = &judgement.verdict;
    let findings: Vec<_> =
        verdict.blocking().take(MOST_FINDINGS).map(|state| finding::row(&state.finding, Status::Open)).collect();
    let gaps = verdict.open_gaps().map(|gap| indented(&format!("Gap {}: {}", gap.id.short(), gap.text), "  "));
    let notes = gaps.chain(verdict.objections.iter().map(|objection| indented(&sentence(objection), "  ")));
    let mut reasons = Vec::new();
    if !verdict.is_signed_off() {
        reasons.push(why(verdict));
    }
    if refusal.unaudited {
        reasons.push(unaudited(verdict.head));
    }
    let mut blocks = vec![headline(&reasons.join(", and ")), chain(judgement), table(&findings, "  "), notes.collect()];
    blocks.push(super::board::running(&refusal.running));
    let advice = if refusal.advice.is_empty() { choices(verdict) } else { indented(&refusal.advice, "") };
    blocks.push(advice + &next_line(&refusal.next.command));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}
