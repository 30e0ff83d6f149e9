//! The trees that a control runs on: one tree with a part of another's edits.

use std::ops::Range;

use super::inline::{self, LineKind};
use crate::base::{RepoPath, Result, TreeId};
use crate::git::{self, Edit, Repo};
use crate::rules::compare::TestEdit;
use crate::rules::compare::names::short_name;
use crate::rules::{Delta, Entry, Hunk, Mode};

/// No larger file is taken apart by its lines.
const LARGEST: u64 = 4 << 20;

/// How one file differs between two trees. A side that is missing, or is not UTF-8, has no text.
pub struct FileEdit {
    pub delta: Delta,
    pub old: String,
    pub new: String,
    /// Whether both sides are there, and are text.
    is_by_line: bool,
}

pub fn edits(repo: &Repo, old: TreeId, new: TreeId) -> Result<Vec<FileEdit>> {
    repo.changed(old, new)?
        .into_iter()
        .map(|delta| FileEdit::of(repo, delta))
        .collect()
}

impl FileEdit {
    pub fn of(repo: &Repo, delta: Delta) -> Result<Self> {
        let text = |entry: Option<Entry>| -> Result<Option<String>> {
            let Some(entry) = entry.filter(is_a_file) else {
                return Ok(None);
            };
            Ok(repo
                .blob_within(entry.id, LARGEST)?
                .and_then(|blob| String::from_utf8(blob).ok()))
        };
        let old = text(delta.old)?;
        let new = text(delta.new)?;
        let is_by_line = old.is_some() && new.is_some();
        Ok(Self {
            delta,
            old: old.unwrap_or_default(),
            new: new.unwrap_or_default(),
            is_by_line,
        })
    }

    pub fn path(&self) -> &RepoPath {
        &self.delta.path
    }

    pub fn hunks(&self) -> Vec<Hunk> {
        git::hunks(&self.old, &self.new)
    }

    /// Whether a test's id names this file, as its path or as the module or class that it holds.
    pub fn is_named_by(&self, id: &str) -> bool {
        let name = self.path().file_name();
        let stem = name.split('.').next().unwrap_or_default();
        let mut words = id.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        id.contains(&self.path().to_string())
            || (self.path().is_test() && words.any(|word| word == stem))
    }

    /// Whether it may be why a test is no longer reported.
    fn takes_out(&self, id: &str) -> bool {
        let name = short_name(id);
        self.is_named_by(id) || self.old.matches(name).count() > self.new.matches(name).count()
    }

    /// Any edit of a file that has a test's name may bear on that test.
    pub fn edit_of(&self, id: &str) -> TestEdit {
        let may_hold_it = self.path().is_test() || self.path().has_extension("rs");
        if self.takes_out(id) {
            TestEdit::TakenOut
        } else if may_hold_it && self.old.contains(short_name(id)) {
            TestEdit::Touched
        } else {
            TestEdit::Untouched
        }
    }

    /// The new side, with the hunks that `pick` picks put back. `None` if it picks none.
    pub fn put_back(&self, repo: &Repo, pick: impl Fn(&Hunk) -> bool) -> Result<Option<Edit>> {
        let hunks = self.hunks();
        if !hunks.iter().any(&pick) {
            return Ok(None);
        }
        if !self.is_by_line {
            return Edit::whole(repo, self.path(), self.delta.old).map(Some);
        }
        let [old, new] =
            [&self.old, &self.new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let text = spliced(&old, &hunks, |hunk| {
            if pick(hunk) {
                old[span(&hunk.old)].to_vec()
            } else {
                new[span(&hunk.new)].to_vec()
            }
        });
        Ok(Some(self.with_text(text)))
    }

    /// The old side's code, with the tests that the new side has among its code.
    fn with_new_tests(&self) -> String {
        let [old, new] = [&self.old, &self.new].map(|text| {
            Vec::from_iter(
                inline::kinds(self.path(), text)
                    .into_iter()
                    .zip(text.split_inclusive('\n')),
            )
        });
        // With its kind before it, a test's closing brace is never taken for the code's.
        let [old_text, new_text] = [&old, &new].map(|lines| {
            String::from_iter(lines.iter().map(|(kind, line)| format!("{kind:?} {line}")))
        });
        let plain = Vec::from_iter(old.iter().map(|(_, line)| *line));
        spliced(&plain, &git::hunks(&old_text, &new_text), |hunk| {
            let removed = &old[span(&hunk.old)];
            let added = &new[span(&hunk.new)];
            let has_code = removed
                .iter()
                .chain(added)
                .any(|(kind, _)| *kind == LineKind::Code);
            let is_taken = |kind: LineKind| kind == LineKind::Test || !has_code;
            let kept = removed.iter().filter(|(kind, _)| !is_taken(*kind));
            // Tests that stand above the hunk's code stay above it.
            let (above, below) = added.split_at(
                added
                    .iter()
                    .position(|(kind, _)| *kind == LineKind::Code)
                    .unwrap_or(0),
            );
            let [above, below] =
                [above, below].map(|lines| lines.iter().filter(|(kind, _)| is_taken(*kind)));
            above
                .chain(kept)
                .chain(below)
                .map(|(_, line)| *line)
                .collect()
        })
    }

    fn with_text(&self, text: String) -> Edit {
        Edit {
            path: self.path().clone(),
            new: self.delta.new.map(|entry| (entry.mode, text.into_bytes())),
        }
    }
}

/// `code`, with the tests as `tests` has them: whole files, and those that stand in a source file.
pub fn with_tests_of(repo: &Repo, code: TreeId, tests: TreeId) -> Result<TreeId> {
    let mut edits = Vec::new();
    for delta in repo.changed(code, tests)? {
        if delta.path.is_test() && delta.old.iter().chain(&delta.new).all(is_a_file) {
            edits.push(Edit::whole(repo, &delta.path, delta.new)?);
        } else if delta.path.has_extension("rs py") {
            let file = FileEdit::of(repo, delta)?;
            let text = file.with_new_tests();
            if file.is_by_line && text != file.old {
                edits.push(file.with_text(text));
            }
        }
    }
    repo.edited(code, &edits)
}

/// `fixed`, without those of its edits since `flawed` that touch a line which `flawed` changed since `base`.
pub fn without_edits_to_the_change(
    repo: &Repo,
    base: TreeId,
    flawed: TreeId,
    fixed: TreeId,
) -> Result<TreeId> {
    let mut put_back = Vec::new();
    for file in edits(repo, flawed, fixed)? {
        let delta = Delta {
            path: file.path().clone(),
            old: repo.entry(base, file.path())?,
            new: file.delta.old,
        };
        let flagged = FileEdit::of(repo, delta)?.hunks();
        let touches = |fix: &Hunk| {
            flagged
                .iter()
                .any(|own| own.new.start <= fix.old.end && fix.old.start <= own.new.end)
        };
        put_back.extend(file.put_back(repo, touches)?);
    }
    repo.edited(fixed, &put_back)
}

fn is_a_file(entry: &Entry) -> bool {
    matches!(entry.mode, Mode::File | Mode::Executable)
}

pub fn span(lines: &Range<u32>) -> Range<usize> {
    lines.start as usize..lines.end as usize
}

/// The `old` lines, with each hunk's replaced by what `lines_for` gives.
fn spliced<'a>(
    old: &[&'a str],
    hunks: &[Hunk],
    lines_for: impl Fn(&Hunk) -> Vec<&'a str>,
) -> String {
    let mut lines = Vec::new();
    let mut done = 0;
    for hunk in hunks {
        lines.extend(&old[done..hunk.old.start as usize]);
        lines.extend(lines_for(hunk));
        done = hunk.old.end as usize;
    }
    lines.extend(&old[done..]);
    let mut text = String::new();
    for line in lines {
        // What was the last line may lack its line feed.
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += line;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_new_tests(path: &str, old: &str, new: &str) -> String {
        let delta = Delta {
            path: RepoPath::new(path),
            old: None,
            new: None,
        };
        FileEdit {
            delta,
            old: old.into(),
            new: new.into(),
            is_by_line: true,
        }
        .with_new_tests()
    }

    #[test]
    fn rusts_test_items_are_told_from_the_code_around_them() {
        let file = |code: &str, tests: &str| format!("fn f() {{\n    {code}\n}}\n{tests}");
        let one = "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n        check(\"}\", 1);\n    }\n}\n";
        let other = &one.replace("1)", "2)");
        let bare = "#[tokio::test]\n#[should_panic]\nasync fn a() { f() }\n";
        for (old, new) in [(one, &**other), ("", one), (one, ""), (bare, one)] {
            assert_eq!(
                with_new_tests("a.rs", &file("old", old), &file("new", new)),
                file("old", new)
            );
        }
        let above = with_new_tests(
            "a.rs",
            "fn g() {\n}\n",
            &format!("{bare}fn g(a: u8) {{\n}}\n"),
        );
        assert_eq!(above, format!("{bare}fn g() {{\n}}\n"));
        let with_a_helper = file("new", &format!("\nfn helper() {{\n}}\n{one}"));
        assert_eq!(
            with_new_tests("a.rs", &file("old", ""), &with_a_helper),
            file("old", one)
        );
    }

    #[test]
    fn an_example_is_taken_only_where_its_comment_is_there_already() {
        let python = |sum, code| {
            format!("def f():\n    '''\n    >>> f()\n    {sum}\n    '''\n    return {code}\n")
        };
        assert_eq!(
            with_new_tests("a.py", &python(1, 1), &python(2, 2)),
            python(2, 1)
        );
        assert_eq!(
            with_new_tests("a.py", "def f():\n    return 1\n", &python(2, 2)),
            "def f():\n    return 1\n"
        );
        let rust = |sum, code| {
            format!("/// ```\n/// check({sum});\n/// ```\n/// More.\nfn f() {{ {code} }}\n")
        };
        assert_eq!(with_new_tests("a.rs", &rust(1, 1), &rust(2, 2)), rust(2, 1));
    }
}
