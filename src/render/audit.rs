//! The end of an audit, in the terminal.

use super::style::{DIM, GOOD, paint};
use super::summary::{self, Detail};
use crate::drive::audit::Audit;
use crate::model::text::one_line;

pub fn text(audit: &Audit) -> String {
    let shipped = audit.shipped.then(|| format!("  {}\n", paint(GOOD, "The audit ships.")));
    let papers = audit.papers.iter().flat_map(|papers| {
        [("Case", &papers.case_file), ("Summary", &papers.summary_file), ("Risks", &papers.risks_file)]
    });
    let papers =
        papers.map(|(name, path)| format!("  {}\n", paint(DIM, one_line(&format!("{name}: {}", path.display())))));
    summary::text_with(&audit.summary, Detail::Open, shipped.into_iter().chain(papers).collect())
}
