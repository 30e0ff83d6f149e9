//! Tests that stand in a source file: Rust's test items, and the examples in Rust's and Python's documentation.

use crate::base::{RepoPath, Syntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Code,
    /// Part of a test item, which can stand wherever an item can.
    Test,
    /// Part of an example, which means nothing outside its comment.
    Example,
}

/// One for each line.
pub fn kinds(path: &RepoPath, text: &str) -> Vec<LineKind> {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let mut kinds = vec![LineKind::Code; lines.len()];
    match Syntax::of(path) {
        Some(Syntax::Rust) => {
            mark_rust_examples(&lines, &mut kinds);
            mark_rust_items(&Syntax::Rust.code_only(text), &lines, &mut kinds);
        }
        Some(Syntax::Python) => mark_python_examples(&lines, &mut kinds),
        _ => {}
    }
    kinds
}

fn is_a_test_attribute(line: &str) -> bool {
    let Some(attribute) = line.trim_start().strip_prefix("#[") else {
        return false;
    };
    let name = attribute.split([']', '(']).next().unwrap_or_default();
    name.ends_with("test")
        || attribute.starts_with("cfg(test)")
        || attribute.starts_with("cfg(all(test")
}

/// `code` is the text without its comments and strings.
fn mark_rust_items(code: &str, lines: &[&str], kinds: &mut [LineKind]) {
    let mut depth = None;
    for (at, line) in code.split_inclusive('\n').enumerate() {
        if depth.is_none() && is_a_test_attribute(line) {
            depth = Some(0);
            let blanks = lines[..at]
                .iter()
                .rev()
                .take_while(|line| line.trim().is_empty())
                .count();
            kinds[at - blanks..at].fill(LineKind::Test);
        }
        let Some(open) = &mut depth else { continue };
        kinds[at] = LineKind::Test;
        *open += line.matches(['{', '(', '[']).count() as isize
            - line.matches(['}', ')', ']']).count() as isize;
        if *open <= 0 && line.trim_end().ends_with(['}', ';', ',']) {
            depth = None;
        }
    }
}

fn mark_rust_examples(lines: &[&str], kinds: &mut [LineKind]) {
    let mut is_inside = false;
    for (line, kind) in lines.iter().zip(kinds) {
        let line = line.trim_start();
        let comment = line.strip_prefix("///").or(line.strip_prefix("//!"));
        let is_a_fence = comment.is_some_and(|text| text.trim_start().starts_with("```"));
        is_inside &= comment.is_some();
        if is_inside || is_a_fence {
            *kind = LineKind::Example;
        }
        is_inside ^= is_a_fence;
    }
}

fn mark_python_examples(lines: &[&str], kinds: &mut [LineKind]) {
    let mut is_inside = false;
    for (line, kind) in lines.iter().zip(kinds) {
        let line = line.trim();
        let ends_it = line.is_empty() || line.contains("\"\"\"") || line.contains("'''");
        is_inside = (is_inside || line.starts_with(">>>")) && !ends_it;
        if is_inside {
            *kind = LineKind::Example;
        }
    }
}
