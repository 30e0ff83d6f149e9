//! Which of the places that were found a brief shows, and how.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use super::language_of;
use super::search::{Place, Places};
use super::wanted::{Role, Want};
use crate::base::{Memo, ObjectId, Result};
use crate::gate::Gate;
use crate::review::change::excerpt::{Layout, function_end};
use crate::review::prompt::brief::Part;
use crate::rules::History;

/// A name with more definitions than this says too little about which is meant.
const NAMESAKES: usize = 2;
const CALLERS: usize = 4;
const DEFINITION_LINES: usize = 30;
const AROUND_CALL: usize = 2;
/// Less room than this holds nothing of use.
const SMALLEST: usize = 150;

pub struct Choice<'a> {
    want: &'a Want<'a>,
    /// The nearest first.
    places: Vec<&'a Place<'a>>,
}

/// Callers and definitions in turn, so that neither crowds the other out.
pub fn choose<'a>(wants: &'a [Want<'a>], found: &'a Places<'a>) -> Vec<Choice<'a>> {
    let mut choices = Vec::new();
    let mut callers = 0;
    let mut definitions = 0;
    for want in wants {
        let language = language_of(want.from);
        let is_own = |place: &&Place<'_>| place.source.path == *want.from;
        let all = |role| {
            let places = found.get(&(want.name, role)).into_iter().flatten();
            Vec::from_iter(places.filter(|place| Some(place.source.language) == language))
        };
        let defined = all(Role::Definition);
        let mut places = all(want.role);
        let is_shadowed = want.role == Role::Definition && defined.iter().any(is_own);
        if want.is_private || is_shadowed || defined.len() > NAMESAKES {
            places.retain(is_own);
        }
        // A method that is named by one plain word, such as `strip`, is most often the language's own.
        if want.role == Role::Definition && want.name.bytes().all(|byte| byte.is_ascii_lowercase())
        {
            places.retain(|place| is_own(place) || !place.is_indented);
        }
        let shared = |place: &Place<'_>| {
            place
                .source
                .path
                .ancestors()
                .zip(want.from.ancestors())
                .filter(|(one, other)| one == other)
                .count()
        };
        places.sort_by_cached_key(|place| (!is_own(place), Reverse(shared(place))));
        if !places.is_empty() {
            let turn = if want.role == Role::Caller {
                &mut callers
            } else {
                &mut definitions
            };
            *turn += 1;
            choices.push((*turn, Choice { want, places }));
        }
    }
    choices.sort_by_key(|(turn, _)| *turn);
    choices.into_iter().map(|(_, choice)| choice).collect()
}

/// Files with their secrets masked, each read once.
pub struct MaskedFiles<'a> {
    gate: &'a Gate,
    texts: Memo<ObjectId, Rc<str>>,
}

impl<'a> MaskedFiles<'a> {
    pub fn new(gate: &'a Gate) -> Self {
        Self {
            gate,
            texts: Memo::default(),
        }
    }

    /// At most `most` bytes, and no line that the part shows. Each name gets one place before any gets two.
    pub fn context(
        &self,
        part: &Part<'_>,
        mut choices: Vec<Choice<'_>>,
        most: usize,
    ) -> Result<String> {
        let rows = part
            .shown
            .iter()
            .flat_map(|(file, lines)| lines.iter().map(|&at| (file.path(), at)));
        let mut shown: HashSet<_> = rows.collect();
        let mut context = String::new();
        let share = (most / choices.len().max(1)).max(500);
        for round in 0..CALLERS {
            for Choice { want, places } in &mut choices {
                let left = most - context.len();
                if left < SMALLEST {
                    return Ok(context);
                }
                places.retain(|place| !shown.contains(&(&place.source.path, place.line)));
                if places.is_empty() || (want.role == Role::Definition && round >= NAMESAKES) {
                    continue;
                }
                let Place { source, line, .. } = places.remove(0);
                let read = || {
                    Ok(self
                        .gate
                        .history
                        .text(source.entry)?
                        .unwrap_or_default()
                        .into())
                };
                let text = self.texts.get(source.entry.id, read)?;
                let lines: Vec<&str> = text.lines().take(line + 100).collect();
                // The search read the file unmasked.
                if !lines
                    .get(*line)
                    .is_some_and(|text| text.contains(want.name))
                {
                    continue;
                }
                let verb = if want.role == Role::Caller {
                    "calls"
                } else {
                    "defines"
                };
                let mut block = format!("\n=== {} ({verb} {})\n", source.path, want.name);
                let is_new = |at: &usize| !shown.contains(&(&source.path, *at));
                let extent = extent(&lines, *line, want.role);
                let start = (extent.start..*line)
                    .rev()
                    .take_while(is_new)
                    .last()
                    .unwrap_or(*line);
                let mut end = start;
                for at in (start..extent.end).take_while(is_new) {
                    let before = block.len();
                    Layout::Numbered.row(&mut block, Some(at), ' ', lines[at], true);
                    if block.len() + CUT.len() > share.min(left) || at - start >= DEFINITION_LINES {
                        block.replace_range(before.., CUT);
                        break;
                    }
                    end = at + 1;
                }
                if end > *line {
                    shown.extend((start..end).map(|at| (&source.path, at)));
                    context.push_str(&block);
                }
            }
        }
        Ok(context)
    }
}

const CUT: &str = "        [cut short]\n";

fn extent(lines: &[&str], at: usize, role: Role) -> Range<usize> {
    match role {
        Role::Caller => at.saturating_sub(AROUND_CALL)..(at + 1 + AROUND_CALL).min(lines.len()),
        Role::Definition
            if lines[at].ends_with(';')
                || (lines[at].starts_with('#') && !lines[at].ends_with('\\')) =>
        {
            at..at + 1
        }
        Role::Definition => {
            let end = function_end(lines, at).unwrap_or(lines.len());
            at..end
                - lines[at..end]
                    .iter()
                    .rev()
                    .take_while(|line| line.trim().is_empty())
                    .count()
        }
    }
}
