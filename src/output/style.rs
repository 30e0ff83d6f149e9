//! Colours, wrapping and tables for the terminal.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use textwrap::core::Word;
use textwrap::{WordSeparator, WordSplitter};

use crate::base::{RepoPath, visible};
use crate::checks;
use crate::commands::next::Next;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARY: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const HINT: Style = AnsiColor::Cyan.on_default().bold();
pub const DIM: Style = Style::new().dimmed();

const NARROWEST: usize = 30;
const WIDEST: usize = 100;
/// Between two columns of a table.
const GUTTER: usize = 3;

/// The current folder within the worktree, and the way from it to the worktree's top.
static WORKTREE: OnceLock<(PathBuf, PathBuf)> = OnceLock::new();

/// Colour is always written, and stripped on the way out where it is not wanted.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// The columns of the window that results go to, if they go to one.
pub fn window() -> Option<usize> {
    let named = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok());
    let measured = || {
        terminal_size::terminal_size_of(std::io::stdout())
            .map(|(columns, _)| usize::from(columns.0))
    };
    named
        .or_else(measured)
        .map(|columns| columns.max(NARROWEST))
}

/// The columns that prose may take.
pub fn width() -> usize {
    window().unwrap_or(WIDEST).min(WIDEST)
}

/// No word is broken, nor a command in backticks, so that it can still be copied.
fn fill(text: &str, width: usize, first: &str, rest: &str) -> String {
    fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
        let are_paired = line.matches('`').count().is_multiple_of(2);
        let mut quoted = false;
        let ends_word = move |c: char| {
            quoted ^= c == '`' && are_paired;
            c == ' ' && !quoted
        };
        Box::new(line.split_inclusive(ends_word).map(Word::from))
    }
    let options = textwrap::Options::new(width)
        .initial_indent(first)
        .subsequent_indent(rest)
        .break_words(false);
    let options = options
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation);
    if text.is_empty() {
        format!("{}\n", first.trim_end())
    } else {
        textwrap::fill(text, options) + "\n"
    }
}

/// One line, or in a window that is too narrow for it, several.
pub fn fitted(line: &str) -> String {
    window().map_or_else(
        || format!("{line}\n"),
        |columns| fill(line, columns, "", "  "),
    )
}

/// From here on, paths in the repository are shown as an editor started in the current folder would open them.
pub fn show_paths_in(worktree: &Path) {
    let here = std::env::current_dir().unwrap_or_default();
    let _ = WORKTREE.set(match here.strip_prefix(worktree) {
        Ok(within) => (within.to_owned(), within.iter().map(|_| "..").collect()),
        Err(_) => (worktree.to_owned(), worktree.to_owned()),
    });
}

pub fn path(path: &RepoPath) -> String {
    let text = path.to_string();
    let Some((within, top)) = WORKTREE.get() else {
        return text;
    };
    let near = Path::new(&text)
        .strip_prefix(within)
        .map_or_else(|_| top.join(&text), Path::to_owned);
    visible(&near.to_string_lossy()).into_owned()
}

/// Text that is not ours, made safe and indented: no line of it can pass for one of ours.
pub fn indented(text: &str, indent: &str) -> String {
    fill(
        &visible(&checks::mask(text.trim()).replace("\r\n", "\n")),
        width(),
        indent,
        indent,
    )
}

fn label(style: Style, label: &str, message: &str) -> String {
    format!(
        "{} {}",
        paint(style, format_args!("{label}:")),
        visible(&checks::mask(message)).replace('\n', "\n  ")
    )
}

/// `word: message`, with any further lines of the message indented.
pub fn labelled(style: Style, word: &str, message: &str) -> String {
    label(style, word, message).lines().map(fitted).collect()
}

/// Never wrapped, so that it can be copied.
pub fn next_line(next: &Next) -> String {
    next.command()
        .map(|command| label(HINT, "next", command) + "\n")
        .unwrap_or_default()
}

/// Rows in columns. A cell may hold colour. In a narrow window the last column wraps; where even that leaves it too
/// little room, the columns are given up.
pub fn table(rows: &[Vec<String>], indent: &str) -> String {
    let size = |cell: &String| textwrap::core::display_width(cell);
    let widest = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(size)
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
        .map(widest)
        .collect();
    let Some((last, others)) = widths.split_last() else {
        return String::new();
    };
    let columns = window().unwrap_or(usize::MAX);
    let start = indent.len() + others.iter().map(|width| width + GUTTER).sum::<usize>();
    let line = |row: &Vec<String>| {
        let Some((end, cells)) = row.split_last() else {
            return String::new();
        };
        if start + last.min(&(NARROWEST * 2 / 3)) > columns {
            return fill(&row.join("  "), columns, indent, &format!("{indent}    "));
        }
        let padded = cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + GUTTER - size(cell)));
        let text = fill(
            end,
            columns.min(start + last),
            &(indent.to_owned() + &String::from_iter(padded)),
            &" ".repeat(start),
        );
        text.trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_stays_whole_and_a_row_with_an_empty_cell_stays() {
        assert_eq!(
            fill("now run `git redteam review` again", 12, "", " "),
            "now run\n `git redteam review`\n again\n"
        );
        assert_eq!(
            fill("a lone ` mark does not count", 12, "", ""),
            "a lone `\nmark does\nnot count\n"
        );
        assert_eq!(
            table(
                &[
                    vec!["a".into(), String::new()],
                    vec!["bb".into(), "c".into()]
                ],
                " "
            ),
            " a\n bb   c\n"
        );
    }
}
