//! Colours, wrapping and tables for the terminal.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use crate::checks;
use crate::model::text::visible;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARY: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const HINT: Style = AnsiColor::Cyan.on_default().bold();
pub const DIM: Style = Style::new().dimmed();

/// Colour is always written, and stripped on the way out where it is not wanted.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// The columns that prose may take.
pub fn width() -> usize {
    terminal_size::terminal_size().map_or(100, |(columns, _)| usize::from(columns.0).clamp(30, 100))
}

/// Text that is not ours, made safe and indented: no line of it can pass for one of ours.
pub fn indented(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(width()).initial_indent(indent).subsequent_indent(indent).break_words(false);
    let text = checks::mask(text.trim()).replace("\r\n", "\n");
    textwrap::fill(&visible(&text), options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}

/// `label: message`, with any further lines of the message indented.
pub fn labelled(style: Style, label: &str, message: &str) -> String {
    format!("{} {}\n", paint(style, format_args!("{label}:")), visible(&checks::mask(message)).replace('\n', "\n  "))
}

pub fn next_line(command: &str) -> String {
    labelled(HINT, "next", command)
}

/// Rows in columns. A cell may hold colour.
pub fn table(rows: &[Vec<String>], indent: &str) -> String {
    let size = |cell: &String| textwrap::core::display_width(cell);
    let widest = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(size).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(widest).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 3 - size(cell))).collect();
        format!("{indent}{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
