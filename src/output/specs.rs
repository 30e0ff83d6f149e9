//! What is said of the specs under a verdict on code.

use itertools::Itertools;

use super::finding;
use super::style::{indented, table};
use crate::base::{count, one_line, some_of};
use crate::review::change::spec_doubts::SpecDoubts;
use crate::rules::Status;

pub fn doubts(doubts: &SpecDoubts) -> String {
    let mut text = String::new();
    let open = &doubts.spec_findings;
    if !open.is_empty() {
        let findings = count(open.len(), "open finding");
        text += &indented(
            &format!("The code was judged against specs with {findings}. That does not block it."),
            "  ",
        );
        let rows = open.iter().map(|own| finding::row(own, Status::Open));
        text += &table(&Vec::from_iter(rows), "    ");
    }
    let outdated = &doubts.specs_changed;
    if !outdated.is_empty() {
        let passes = outdated
            .iter()
            .map(|own| format!("pass {} of cycle {}", own.pass, own.cycle));
        let paths = outdated.iter().flat_map(|own| &own.paths).unique();
        let which = match one_line(&some_of(paths, 3)) {
            paths if paths.is_empty() => paths,
            paths => format!(" ({paths})"),
        };
        text += &indented(
            &format!(
                "The specs{which} have changed since {}. That blocks nothing. To review the code against them again:",
                some_of(passes, 2)
            ),
            "  ",
        );
        text += &format!("    {}\n", one_line(&doubts.review_again));
    }
    text
}
