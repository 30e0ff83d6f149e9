//! The end of an audit, in the terminal.

use super::style::{GOOD, paint};
use super::{Detail, summary};
use crate::commands::audit::Audit;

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
