//! `ledger.tsv`: a row for each step of a run of `fix --from`, on disk as soon as it is taken.

use std::path::PathBuf;

use crate::base::{Result, clip_line};
use crate::store::files;

pub struct Ledger {
    pub path: PathBuf,
    text: String,
}

pub struct Row<'a> {
    /// Attempts so far.
    pub iter: usize,
    pub class: &'a str,
    /// `None` where nothing was run.
    pub regressions: Option<usize>,
    pub open_classes: usize,
    pub status: &'static str,
    pub description: &'a str,
}

impl Ledger {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            text: "iter\tclass_targeted\tregr\topen_classes\tstatus\tdescription\n".into(),
        }
    }

    pub fn add(&mut self, row: &Row<'_>) -> Result<()> {
        let Row {
            iter,
            class,
            regressions,
            open_classes,
            status,
            description,
        } = row;
        let regressions = regressions.map_or("-".into(), |count| count.to_string());
        self.text += &format!(
            "{iter}\t{}\t{regressions}\t{open_classes}\t{status}\t{}\n",
            cell(class),
            cell(description)
        );
        files::replace(&self.path, self.text.as_bytes())
    }
}

/// A reader would take a leading quote to open a field of many lines, and a spreadsheet would run a formula.
fn cell(text: &str) -> String {
    let text = clip_line(text, 400);
    if text.len() > 1 && text.starts_with(['"', '=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}
