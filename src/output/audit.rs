//! The end of an audit, in the terminal.

use super::style::{DIM, GOOD, paint};
use super::summary::{self, Detail};
use crate::base::text::one_line;
use crate::commands::audit::Audit;

pub fn text(audit: &Audit) -> String {
    let shipped = audit.shipped.then(|| format!("  {}\n", paint(GOOD, "The audit ships.")));
    let audit_files = audit.audit_files.iter().flat_map(|audit_files| {
        [("Case", &audit_files.case_file), ("Summary", &audit_files.summary_file), ("Risks", &audit_files.risks_file)]
    });
    let audit_files =
        audit_files.map(|(name, path)| format!("  {}\n", paint(DIM, one_line(&format!("{name}: {}", path.display())))));
    summary::text_with(&audit.summary, Detail::Open, shipped.into_iter().chain(audit_files).collect())
}
