//! The end of an audit, in the terminal.

use super::style::{DIM, GOOD, paint};
use super::summary::{self, Detail};
use crate::base::text::one_line;
use crate::commands::audit::Audit;

pub fn text(audit: &Audit) -> String {
    let mut lines = Vec::new();
    if audit.shipped {
        lines.push(format!("  {}\n", paint(GOOD, "The audit ships.")));
    }
    if let Some(files) = &audit.audit_files {
        for (name, path) in [("Case", &files.case_file), ("Summary", &files.summary_file), ("Risks", &files.risks_file)]
        {
            lines.push(format!("  {}\n", paint(DIM, one_line(&format!("{name}: {}", path.display())))));
        }
    }
    summary::text_with(&audit.summary, Detail::Open, lines.into_iter().collect())
}
