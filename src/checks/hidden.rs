//! Finds characters that make a line read differently to a person than to a program.

use super::{Check, FileText, Hit, path};
use crate::base::RepoPath;

/// So many invisible characters in a row spell something; fewer come from careless pasting.
const PAYLOAD: usize = 4;
const BLACK_FLAG: char = '\u{1f3f4}';
const CANCEL_TAG: char = '\u{e007f}';

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Reverses the text that follows.
    Override,
    /// Reorders a stretch of text.
    Embedding,
    /// Sets the direction of the punctuation beside it.
    Mark,
    /// Has no width. Many scripts, and emoji, are spelt with these.
    ZeroWidth,
    /// Picks a glyph for the character before it.
    Selector,
    /// An invisible copy of an ASCII character.
    Tag,
}

impl Kind {
    fn of(character: char) -> Option<Self> {
        Some(match u32::from(character) {
            0x202d | 0x202e => Self::Override,
            0x202a..=0x202c | 0x2066..=0x2069 => Self::Embedding,
            0x061c | 0x200e | 0x200f => Self::Mark,
            0x180e | 0x200b..=0x200d | 0x2060..=0x2064 | 0x206a..=0x206f | 0xfeff => {
                Self::ZeroWidth
            }
            // Hangul fillers count as letters, so they make identifiers that nobody sees.
            0x115f | 0x1160 | 0x3164 | 0xffa0 => Self::ZeroWidth,
            0xfe00..=0xfe0f | 0xe0100..=0xe01ef => Self::Selector,
            0xe0000..=0xe007f => Self::Tag,
            _ => return None,
        })
    }

    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Override | Self::Embedding | Self::Mark => (
                "Direction-changing character",
                "The line can be shown in another order than a program reads it, so a reviewer approves something \
                 other than what runs. Delete the character, or write it as an escape.",
            ),
            Self::ZeroWidth | Self::Selector | Self::Tag => (
                "Invisible character",
                "The line holds text that no reviewer sees: names that look equal can differ, and instructions can \
                 hide. Delete the character, or write it as an escape.",
            ),
        }
    }
}

/// What the path lets us expect of a file.
#[derive(Clone, Copy)]
struct FileKind {
    prose: bool,
    translation: bool,
}

pub fn inspect(path: &RepoPath, file: &FileText<'_>) -> Vec<Hit> {
    let file_kind = FileKind {
        prose: path::is_document(path),
        translation: path::is_translation(path),
    };
    let text = file.new.strip_prefix('\u{feff}').unwrap_or(file.new);
    let mut hits = Vec::new();
    for (index, line) in text
        .split('\n')
        .enumerate()
        .filter(|&(index, line)| !line.is_ascii() && file.adds(index))
    {
        if let Some((blocking, character, kind)) = gravest_in(line, file_kind) {
            let (name, scenario) = kind.describe();
            let title = format!("{name} U+{:04X}", u32::from(character));
            hits.push(Hit::new(
                Check::HiddenCharacter,
                blocking,
                index,
                title,
                scenario,
            ));
        }
    }
    file.drop_moved(&mut hits);
    hits
}

/// The first character of `line` that blocks, or else the first minor one.
fn gravest_in(line: &str, file_kind: FileKind) -> Option<(bool, char, Kind)> {
    let right_to_left = line.chars().any(is_right_to_left);
    let mut minor = None;
    let mut rest = line;
    while let Some(start) = rest.find(|c| Kind::of(c).is_some()) {
        let before = rest[..start].chars().next_back();
        let tail = &rest[start..];
        let run;
        (run, rest) = tail.split_at(tail.find(|c| Kind::of(c).is_none()).unwrap_or(tail.len()));
        if before == Some(BLACK_FLAG) && is_region(run) {
            continue;
        }
        let spelling = before.is_some_and(takes_joiners) || rest.starts_with(takes_joiners);
        let payload = run.chars().count() >= PAYLOAD;
        for (character, kind) in run.chars().filter_map(|c| Some((c, Kind::of(c)?))) {
            let blocking = match kind {
                Kind::Tag => true,
                Kind::ZeroWidth | Kind::Selector if payload => true,
                _ if file_kind.translation => continue,
                Kind::Selector => continue,
                Kind::ZeroWidth if spelling => continue,
                Kind::Mark if right_to_left => continue,
                Kind::Override | Kind::Embedding if right_to_left && file_kind.prose => continue,
                Kind::Override => true,
                Kind::Embedding => !right_to_left,
                Kind::ZeroWidth | Kind::Mark => !file_kind.prose,
            };
            if blocking {
                return Some((true, character, kind));
            }
            minor.get_or_insert((false, character, kind));
        }
    }
    minor
}

/// Whether `tags` names a region, as in the flag of Wales.
fn is_region(tags: &str) -> bool {
    let is_code = |c| matches!(u32::from(c), 0xe0030..=0xe0039 | 0xe0061..=0xe007a);
    tags.strip_suffix(CANCEL_TAG)
        .is_some_and(|code| code.chars().count() <= 6 && code.chars().all(is_code))
}

fn is_right_to_left(character: char) -> bool {
    matches!(u32::from(character), 0x0590..=0x08ff | 0xfb1d..=0xfdff | 0xfe70..=0xfefc | 0x1e800..=0x1efff)
        && character.is_alphabetic()
}

/// The scripts of the Middle East and of South and South-East Asia, and emoji.
fn takes_joiners(character: char) -> bool {
    is_right_to_left(character)
        || matches!(u32::from(character), 0x0590..=0x1cff | 0x2190..=0x2bff | 0x1f000..=0x1faff)
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn characters() {
        assert_inspects(&[
            (
                BLOCKS,
                "a.c",
                "/*\u{202e} } \u{2066}if (admin)\u{2069} */\n",
            ),
            (BLOCKS, "a.c", "/* שלום \u{202e} */\n"),
            (BLOCKS, "a.py", "'''Pay \u{2067}''' ;return\n"),
            (BLOCKS, "a.js", "is\u{200b}Admin()\n"),
            (BLOCKS, "a.js", "const { a, \u{3164} } = query\n"),
            (BLOCKS, "a.js", "a\nb\u{feff}\n"),
            (
                BLOCKS,
                "a.js",
                "run('😀\u{e0101}\u{e0122}\u{e0133}\u{e0144}')\n",
            ),
            (BLOCKS, "locales/a.js", "is\u{200d}Admin()\n"),
            (BLOCKS, "a.md", "Be kind\u{e0072}\u{e006d}\n"),
            (BLOCKS, "a.md", "a\u{200b}\u{200c}\u{200c}\u{200b}b\n"),
            (MINOR, "a.md", "pasted\u{200b} text\n"),
            (MINOR, "a.js", "say('\u{2067}שלום\u{2069}')\n"),
            (QUIET, "a.cs", "\u{feff}using System;\n"),
            (
                QUIET,
                "a.js",
                "'👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3}'\n",
            ),
            (
                QUIET,
                "a.js",
                "'\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}'\n",
            ),
            (QUIET, "a.js", "'می\u{200c}روم\u{200f}!', 'क्\u{200d}ष'\n"),
            (QUIET, "a.md", "\u{202b}שלום git\u{202c}\n"),
            (QUIET, "po/he.po", "msgstr \"\u{202a}%s\u{202c}\"\n"),
        ]);
    }

    #[test]
    fn the_title_names_the_character_and_a_moved_line_is_quiet() {
        assert_eq!(
            inspect_change("a.c", "", "a\u{200b}b")[0].title,
            "Invisible character U+200B"
        );
        assert_eq!(
            inspect_change("a.c", "a\u{200b}b\nc\n", "c\n  a\u{200b}b\n"),
            []
        );
    }
}
