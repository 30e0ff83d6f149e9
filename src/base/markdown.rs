//! Text from a diff or a model, put in Markdown or a commit message so that it stays text.

use super::{Digest, clip_line, one_line, visible};

/// One line with no markup, link, mention or cell border of its own.
pub fn inline(text: &str) -> String {
    let text = one_line(text);
    let mut safe = String::new();
    let wordy = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let after = &text[at + c.len_utf8()..];
        match c {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            '_' if wordy(before.chars().next_back()) && wordy(after.chars().next()) => safe.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => safe.extend(['\\', c]),
            '#' | '-' | '+' | '=' if at == 0 => safe.extend(['\\', c]),
            // Forges make links of these even when they are escaped; an empty comment parts them and shows nothing.
            '@' | '#' if wordy(after.chars().next()) => {
                safe.push(c);
                safe.push_str("<!---->");
            }
            ':' if after.starts_with("//") => safe.push_str("<!---->:"),
            '.' if before.ends_with("www") => safe.push_str("<!---->."),
            _ => safe.push(c),
        }
    }
    safe
}

/// In a code span, words mention nobody and close no issue.
pub fn code_span(text: &str) -> String {
    format!("`{}`", one_line(text).replace('`', "'"))
}

/// For a commit message, where nothing can be escaped: one line of at most about `most` characters, which can forge
/// no trailer, mention nobody, close no issue and skip no build.
pub fn inert(text: &str, most: usize) -> String {
    let text = clip_line(text, most);
    text.replace('@', "(at)")
        .replace('#', "no. ")
        .replace("://", ": //")
        .replace('[', "(")
        .replace(']', ")")
}

/// Text from the repository or a model, between markers that it cannot hold: they are made from its hash.
pub fn as_data(text: &str) -> String {
    let mark = Digest::of(&[text.as_bytes()]);
    format!(
        "<<<BEGIN DATA {mark:.16}>>>\n{}\n<<<END DATA {mark:.16}>>>\n",
        text.trim_end_matches('\n')
    )
}

/// A code block whose fence is longer than any that the text holds.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}text\n{}\n{fence}\n",
        visible(text.replace("\r\n", "\n").trim_end())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_becomes_text() {
        assert_eq!(
            inline("# <b>|![x](http://a)\n@all my_name"),
            r"\# &lt;b&gt;\|!\[x\](http<!---->://a) @<!---->all my_name"
        );
        assert_eq!(fenced("a\n````\nb"), "`````text\na\n````\nb\n`````\n");
    }
}
