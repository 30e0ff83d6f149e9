//! The end of an audit, and why a ref lacks one, in the terminal.

use super::style::{GOOD, indented, paint, table};
use super::{Detail, finding, summary};
use crate::base::{CommitId, some_of};
use crate::commands::audit::Audit;
use crate::gate::{Reach, Unaudited};
use crate::rules::{Status, Verdict};

pub fn extent(reach: &Reach) -> String {
    match (&reach.release, reach.base) {
        (Some(release), _) => format!("all since {release}"),
        (None, Some(base)) => format!("all since {base:.7}"),
        (None, None) => "the whole tree".into(),
    }
}

/// For a headline. It names what is open, since a program may read nothing else.
pub fn lacking(head: CommitId, lack: &Unaudited) -> String {
    let asked = format!("gate.audit_refs asks for a shipped audit of {head:.7}");
    let findings = lack.findings.iter().map(|finding| finding.id.short());
    let open = Vec::from_iter(findings.chain(lack.gaps.iter().map(|gap| gap.id.short())));
    if open.is_empty() {
        return asked;
    }
    format!(
        "{asked}, and its audit is held back by {}",
        some_of(&open, 3)
    )
}

/// What stands in the way of a shipped audit, less what the commit's own verdict shows.
pub fn obstacles(verdict: &Verdict, lack: &Unaudited) -> String {
    let is_shown = |id| verdict.blocking().any(|state| state.finding.id == id);
    let findings = lack.findings.iter().filter(|own| !is_shown(own.id));
    let rows = Vec::from_iter(findings.map(|own| finding::row(own, Status::Open)));
    let mut notes = Vec::new();
    for gap in &lack.gaps {
        if verdict.open_gaps().all(|shown| shown.id != gap.id) {
            notes.push(format!("Gap {}: {}", gap.id.short(), gap.text));
        }
    }
    for objection in lack.objections.difference(&verdict.objections) {
        notes.push(summary::sentence(objection));
    }
    let extent = extent(&lack.reach);
    match lack.too_short {
        _ if !lack.findings.is_empty() => notes.push(
            "A finding that is open on any commit of the release counts, whoever raised it, and whenever.".into(),
        ),
        _ if !lack.gaps.is_empty() => {}
        Some(start) if lack.is_a_guess => notes.push(format!(
            "An audit starts at {start:.7}, but this clone has yet to ask the remote whether that was the last release. If it was, `audit` calls no model."
        )),
        Some(start) => notes.push(format!("An audit starts at {start:.7}, but it must take in {extent}.")),
        None => {}
    }
    let notes = notes.iter().map(|note| indented(note, "  "));
    table(&rows, "  ") + &String::from_iter(notes)
}

pub fn text(audit: &Audit) -> String {
    let mut note = if audit.shipped {
        format!("  {}\n", paint(GOOD, "The audit ships."))
    } else {
        String::new()
    };
    if let Some(files) = &audit.audit_files {
        note += &summary::file_line("Case", &files.case_file);
        note += &summary::file_line("Summary", &files.summary_file);
        note += &summary::file_line("Risks", &files.risks_file);
    }
    summary::text_with(&audit.summary, Detail::Open, note)
}
