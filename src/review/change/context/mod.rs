//! Code around a change: the definitions of what it uses, and the callers of what it alters.

mod language;
mod search;
mod show;
mod wanted;

use language::{LANGUAGES, Language};

use crate::base::{RepoPath, Result, TreeId};
use crate::gate::Gate;
use crate::review::prompt::brief::Part;
use crate::rules::Policy;

/// A part's allowance in bytes grows with its changed lines, so that the review of a small fix stays small.
const PER_LINE: usize = 50;
/// More for a first review, where one changed line can break a caller that nobody has looked at.
const FIRST: usize = 1200;
const MOST: usize = 16_000;

/// Where context comes from.
pub struct Surroundings<'a> {
    pub gate: &'a Gate,
    pub policy: &'a Policy,
    pub tree: TreeId,
    /// The change starts from an earlier commit of the same push.
    pub is_follow_up: bool,
}

impl Surroundings<'_> {
    /// The context of each part, which may be empty. A part, its context and the `frame` around that fit in `room`.
    pub fn of(&self, parts: &[Part<'_>], room: usize, frame: usize) -> Result<Vec<String>> {
        let wanted: Vec<_> = parts.iter().map(wanted::of).collect();
        let wants: Vec<_> = wanted.iter().flat_map(|wanted| &wanted.wants).collect();
        if wants.is_empty() {
            return Ok(vec![String::new(); parts.len()]);
        }
        let mut sources = search::sources(self.gate.repo(), self.policy, self.tree, &wants)?;
        sources.retain(|source| !self.gate.denied.borrow().matches(&source.path));
        let places = search::places(self.gate.repo(), &sources, &wants)?;
        let files = show::MaskedFiles::new(self.gate);
        let context = |(part, wanted): (&Part<'_>, &wanted::Wanted<'_>)| {
            let allowance =
                PER_LINE * wanted.changed_lines + if self.is_follow_up { 0 } else { FIRST };
            let most = allowance
                .min(MOST)
                .min(room.saturating_sub(part.text.len()))
                .saturating_sub(frame);
            files.context(part, show::choose(&wanted.wants, &places), most)
        };
        parts.iter().zip(&wanted).map(context).collect()
    }
}

/// The function that a line of this file defines.
pub fn function_at<'a>(path: &RepoPath, line: &'a str) -> Option<&'a str> {
    let defined = language_of(path)?.defines(line)?;
    defined.is_function.then_some(defined.name)
}

fn language_of(path: &RepoPath) -> Option<&'static Language> {
    let name = path.name();
    let (_, extension) = name.rsplit_once('.')?;
    LANGUAGES
        .iter()
        .find(|language| language.extensions.split(' ').any(|own| own == extension))
}
