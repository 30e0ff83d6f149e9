//! Finds what an unfinished merge leaves in a file.

use super::{Check, FileText, Hit, path};
use crate::base::syntax::FILLER;
use crate::base::{RepoPath, Syntax};

const OPEN: &str = "<<<<<<<";
const CLOSE: &str = ">>>>>>>";
const SCENARIO: &str = "A merge was not finished here, so the file holds git's markers and perhaps both sides. \
                        Keep the right lines and delete the markers.";

pub fn inspect(path: &RepoPath, file: &FileText<'_>) -> Vec<Hit> {
    if !file.new.contains(OPEN) && !file.new.contains(CLOSE) {
        return Vec::new();
    }
    let is_document = path::is_document(path);
    let is_fixture = path::is_fixture(path);
    // Tests of tools that merge hold conflicts in their strings, and manuals hold them in listings.
    let code = match Syntax::of(path) {
        Some(syntax) if path::holds_examples(path) => syntax.code_only(file.new),
        _ => String::new(),
    };
    let mut code_lines = code.split('\n');
    let mut listing = Listing {
        dashes: path.has_extension("adoc asciidoc"),
        ..Listing::default()
    };

    let mut hits = Vec::new();
    let mut reported = false;
    for (index, line) in file.new.split('\n').enumerate() {
        let line = line.trim_start_matches('\u{feff}').trim_end();
        let in_string = code_lines
            .next()
            .is_some_and(|code| code.starts_with(FILLER));
        let in_listing = is_document && listing.read(line);
        // The row of equals signs proves nothing: it also underlines headings.
        let opens = is_marker(line, OPEN);
        if !opens && !is_marker(line, CLOSE) {
            continue;
        }
        let report = file.adds(index) && (opens || !reported);
        if report {
            let meant = is_fixture || in_string || in_listing;
            hits.push(Hit::new(
                Check::ConflictMarker,
                !meant,
                index,
                "Merge conflict marker",
                SCENARIO,
            ));
        }
        reported = opens && report;
    }
    file.drop_moved(&mut hits);
    hits
}

/// Git always labels a marker. More arrows after it make it a drawing, or a deeply quoted mail.
fn is_marker(line: &str, marker: &str) -> bool {
    let label = line
        .strip_prefix(marker)
        .and_then(|rest| rest.strip_prefix(' '));
    label.is_some_and(|label| !label.ends_with(['<', '>']))
}

/// Follows the code listings of a document.
#[derive(Default)]
struct Listing {
    /// Whether a row of dashes is a fence. In Markdown it is an underline.
    dashes: bool,
    open: bool,
    /// The length of the last line, which an underline would match.
    above: usize,
}

impl Listing {
    /// Takes the next line, and says whether it is in a listing.
    fn read(&mut self, line: &str) -> bool {
        let dashes = self.dashes && line.len() >= 4 && line.bytes().all(|byte| byte == b'-');
        let underline = !self.open && line.len() == self.above;
        self.above = line.len();
        self.open ^= (dashes && !underline)
            || ["```", "~~~"]
                .iter()
                .any(|fence| line.trim_start().starts_with(fence));
        self.open
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    const CONFLICT: &str = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n";

    #[test]
    fn markers() {
        assert_inspects(&[
            (BLOCKS, "a.c", CONFLICT),
            (BLOCKS, "a.c", "\u{feff}<<<<<<< HEAD\na\n"),
            (BLOCKS, "README.md", &format!("```\na\n```\n{CONFLICT}")),
            (BLOCKS, "tests/a.py", CONFLICT),
            (BLOCKS, "a.c", "b\n>>>>>>> 1a2b3c4 (Subject)\n"),
            (MINOR, "README.md", &format!("```\n{CONFLICT}```\n")),
            (MINOR, "tests/a.py", &format!("text = '''\n{CONFLICT}'''\n")),
            (
                MINOR,
                "t/merge.sh",
                &format!("cat >expect <<EOF\n{CONFLICT}EOF\n"),
            ),
            (
                MINOR,
                "a.adoc",
                &format!("Title\n-----\n\n----\n{CONFLICT}----\n"),
            ),
            (MINOR, "testdata/a.c", CONFLICT),
            (QUIET, "a.rst", "Heading\n=======\n"),
            (
                QUIET,
                "a.c",
                "\t<<<<<<< HEAD\n<<<<<<<<<<<<\n>>>>>>> look <<<<<<<\n",
            ),
        ]);
    }

    #[test]
    fn each_new_conflict_is_one_hit() {
        let lines: Vec<u32> = inspect_change("a.c", "", &CONFLICT.repeat(2))
            .iter()
            .map(|hit| hit.line)
            .collect();
        assert_eq!(lines, [1, 6]);
        assert_eq!(
            inspect_change("a.c", CONFLICT, &format!("x\n{CONFLICT}")),
            []
        );
    }
}
