//! Whether the check that raised a finding is quiet.

use std::collections::HashMap;

use super::{Conclusions, Turn};
use crate::base::Result;
use crate::review::Change;
use crate::review::findings::analysers;
use crate::rules::{Conclusion, Decision, Finding, FindingState, History, Judge, Origin};

impl Turn<'_> {
    /// The checks run again over all that the push would publish.
    pub(super) fn run_checks<'s>(&self, due: &[&'s FindingState]) -> Result<Conclusions<'s>> {
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let gate = &self.subject.gate;
        let policy = &self.judgement.in_force.policy;
        let range = &self.judgement.verdict.range;
        // What was raised on published code is looked for in the whole file, where a diff would not show it.
        let base = gate.history.base_of(range)?;
        let base = base.filter(|_| {
            due.iter()
                .all(|state| !range.boundary.contains(&state.commit))
        });
        let change = Change::since(gate, policy, base, self.tree)?;
        let mut found = change.inspect(gate)?;
        if due
            .iter()
            .any(|state| matches!(state.finding.origin, Origin::Analyser(_)))
        {
            found.extend(analysers::run(
                self.cx,
                self.subject,
                policy,
                &change,
                self.tree,
            )?);
        }

        let has_moved = |new: &Finding| {
            let file = new.path.as_ref().and_then(|path| change.file(path));
            file.is_some_and(|file| file.change.old.is_none() || file.change.from.is_some())
        };
        let mut by_check: HashMap<&Origin, Vec<_>> = HashMap::new();
        for hits in
            found.chunk_by(|one, next| (&one.origin, &one.path) == (&next.origin, &next.path))
        {
            by_check.entry(&hits[0].origin).or_default().push((
                &hits[0].path,
                has_moved(&hits[0]),
                hits,
            ));
        }
        let mut conclusions = Vec::new();
        for &state in due {
            let old = &state.finding;
            let is_like = |new: &&Finding| {
                new.severity >= old.severity && (old.stands_for > 0 || new.quote == old.quote)
            };
            let files = by_check.get(&old.origin).into_iter().flatten();
            let in_place =
                files.filter(|(path, moved, _)| *path == &old.path || *moved || old.path.is_none());
            let (result, reason) = match in_place.flat_map(|(.., hits)| hits.iter()).find(is_like) {
                Some(new) => (
                    Decision::Confirmed,
                    format!("the check still fires at {}", new.place()),
                ),
                None => (Decision::Fixed, "the check is quiet".into()),
            };
            conclusions.push((state, Conclusion::new(result, Judge::Check, reason)));
        }
        Ok(conclusions)
    }
}
