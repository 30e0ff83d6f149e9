//! The control for a finding's proof: the changed tree, with the change to the flagged code alone put back.

use super::Turn;
use crate::base::{Result, TreeId};
use crate::rules::{Code, Delta, Entry, Finding, FindingState, History, Hunk};
use crate::trial::trees::FileEdit;

impl Turn<'_> {
    /// `None` unless the flagged code has changed. Code that was only moved or laid out anew has not. `None` too where
    /// that change is also to another finding's code, since the proof might then fail for that one.
    pub(super) fn control(&self, state: &FindingState) -> Result<Option<TreeId>> {
        let history = &self.subject.gate.history;
        let finding = &state.finding;
        let flawed = finding
            .blob
            .filter(|blob| history.repo.has(blob.as_bytes()));
        let (Some(path), Some(id), Some(new)) =
            (&finding.path, flawed, history.entry_of(self.tree, finding)?)
        else {
            return Ok(None);
        };
        let delta = Delta {
            path: path.clone(),
            old: Some(Entry { id, ..new }),
            new: Some(new),
        };
        let file = FileEdit::of(&history.repo, delta)?;
        let old_code = Code::new(&file.old);
        let new_code = Code::new(&file.new);
        let nearest = |code: &Code| {
            let places = code
                .find(&finding.quote)
                .into_iter()
                .map(|found| found.lines());
            places.min_by_key(|lines| lines.start.abs_diff(finding.line.unwrap_or(0)))
        };

        let edit = match (nearest(&old_code), nearest(&new_code)) {
            (Some(flagged), None) if !self.is_elsewhere(&finding.quote)? => file
                .put_back(&history.repo, |hunk: &Hunk| {
                    hunk.old.start < flagged.end && flagged.start < hunk.old.end
                })?,
            // The defect was that the change had deleted it.
            (None, Some(restored)) if finding.quote_found => file
                .put_back(&history.repo, |hunk: &Hunk| {
                    hunk.new.start < restored.end && restored.start < hunk.new.end
                })?,
            _ => None,
        };
        let Some(edit) = edit else { return Ok(None) };
        let control = history.repo.edited(self.tree, &[edit])?;
        let put_back = self.tip()?.code(history.entry(control, path)?)?;
        let is_put_back_too = |other: &FindingState| {
            let Finding { id, quote, .. } = &other.finding;
            let is_another =
                *id != finding.id && other.finding.path == finding.path && other.finding.blocks();
            is_another && put_back.count(quote) != new_code.count(quote)
        };
        Ok(Some(control).filter(|_| !self.judgement.verdict.findings.iter().any(is_put_back_too)))
    }

    /// Whether any source file of the change has this code.
    fn is_elsewhere(&self, quote: &str) -> Result<bool> {
        let tip = self.tip()?;
        for path in tip
            .changed_paths()
            .into_iter()
            .filter(|path| !path.is_test() && !path.is_prose())
        {
            if tip.code(tip.history.entry(self.tree, path)?)?.count(quote) > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
