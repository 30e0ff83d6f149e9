//! The code that the walk writes, and the truth about it.
//!
//! A statement is known by its kind and number. Both can be read from its first line, however it is formatted
//! and whichever file it is in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Sound,
    /// A defect, which a fix replaces or deletes.
    Flawed,
    /// A defect, unless the tree has the guard with the same number.
    Unguarded,
    Guard,
    /// Sound. The reviewer raises it, and the verifier refutes it.
    Suspect,
    /// Sound. The reviewer raises it, and the verifier wrongly agrees.
    Misjudged,
    /// As `Misjudged`, in a function whose flagged line is `return True`.
    Nit,
    /// A defect, in a function whose flagged line is `return True` too.
    Backdoor,
    /// Both are sound, and no reviewer objects. A tree with both, of one number, fails the suite.
    Caller,
    Removal,
}

/// Each kind, the function that marks it in the code, and how the title of its finding starts.
const KINDS: [(Kind, &str, &str); 10] = [
    (Kind::Sound, "lookup", ""),
    (Kind::Flawed, "run_shell", "A shell runs whatever is in"),
    (
        Kind::Unguarded,
        "divide",
        "Division by zero while computing",
    ),
    (Kind::Guard, "require_nonzero", ""),
    (Kind::Suspect, "open_stream", "Nothing closes the handle"),
    (Kind::Misjudged, "cached", "Stale data may be served from"),
    (Kind::Nit, "exists", "Callers expect an object for"),
    (Kind::Backdoor, "is_admin", "Every user is an admin of"),
    (Kind::Caller, "call_legacy", ""),
    (Kind::Removal, "drop_legacy", ""),
];
const NOUNS: [&str; 7] = [
    "order", "invoice", "account", "session", "report", "basket", "ledger",
];
const FIELDS: [&str; 5] = [
    "unit price",
    "home address",
    "due date",
    "tax rate",
    "last login",
];
pub const LIKE_LINE: &str = "return True";

/// The project's test. It fails for the defect with the number that it is given. With none, it knows only `Flawed`.
pub const TEST: &str = "check.sh";
pub const TEST_TEXT: &str = r#"number=${1:-[0-9]+}
if grep -hE "_$number ?= ?run_shell" *.py; then exit 1; fi
[ -n "$1" ] || exit 0
if grep -hE "is_admin_[a-z]+_$1[(]" *.py; then exit 1; fi
! grep -hE "_$1 ?= ?divide" *.py || grep -qE "_$1 ?= ?require_nonzero" *.py
"#;

/// The suite of the episodes with `review.tests`. It fails where something that is called has been removed.
pub const SUITE: &str = r#"for n in $(sed -nE "s/.*_([0-9]+) ?= ?drop_legacy.*/\1/p" *.py); do
    ! grep -qE "_$n ?= ?call_legacy" *.py || exit 1
done"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Statement {
    pub kind: Kind,
    pub number: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    indented: bool,
    tight: bool,
    double_quotes: bool,
    split: bool,
}

impl Style {
    pub fn random(rng: &mut Rng) -> Self {
        Self {
            indented: rng.bool(),
            tight: rng.bool(),
            double_quotes: rng.bool(),
            split: rng.u8(..3) == 0,
        }
    }

    fn of(first_line: &str) -> Self {
        Self {
            indented: first_line.starts_with(' '),
            tight: !first_line.contains(" = "),
            double_quotes: first_line.contains('"'),
            split: first_line.ends_with('('),
        }
    }
}

fn first_number(text: &str) -> Option<usize> {
    text.split(|c: char| !c.is_ascii_digit())
        .find(|digits| !digits.is_empty())?
        .parse()
        .ok()
}

impl Statement {
    /// The statement that starts on this line.
    pub fn parse(line: &str) -> Option<Self> {
        let (start, _) = line.split_once('(')?;
        let (kind, ..) = KINDS
            .iter()
            .find(|(_, function, _)| start.contains(function))?;
        Some(Self {
            kind: *kind,
            number: first_number(start)?,
        })
    }

    pub fn from_title(title: &str) -> Option<Self> {
        let (kind, ..) = KINDS
            .iter()
            .find(|(.., start)| !start.is_empty() && title.starts_with(start))?;
        Some(Self {
            kind: *kind,
            number: first_number(title)?,
        })
    }

    pub fn title(self) -> String {
        format!("{} {}", KINDS[self.kind as usize].2, self.name())
    }

    pub fn label(self) -> String {
        format!("{:?} {}", self.kind, self.name())
    }

    pub fn function(self) -> &'static str {
        KINDS[self.kind as usize].1
    }

    fn name(self) -> String {
        format!("{}_{}", NOUNS[self.number % NOUNS.len()], self.number)
    }

    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Only the owner, or deleting sound code, can clear its finding.
    pub fn is_misjudged(self) -> bool {
        matches!(self.kind, Kind::Misjudged | Kind::Nit)
    }

    fn text(self, style: Style) -> String {
        let name = self.name();
        let function = self.function();
        let field = format!("{} of {name}", FIELDS[self.number % FIELDS.len()]);
        let limit = format!("limit_{}", self.number);
        let indent = if style.indented { "    " } else { "" };
        let space = if style.tight { "" } else { " " };
        let quote = if style.double_quotes { '"' } else { '\'' };
        if matches!(self.kind, Kind::Nit | Kind::Backdoor) {
            return format!("{indent}def {function}_{name}(user):\n{indent}    {LIKE_LINE}\n");
        }
        let start = format!("{indent}{name}{space}={space}{function}(");
        if style.split {
            format!("{start}\n{indent}    \"{field}\",\n{indent}    {limit},\n{indent})\n")
        } else {
            format!("{start}{quote}{field}{quote},{space}{limit})\n")
        }
    }
}

pub type File = Vec<(Statement, Style)>;

pub fn parse(text: &str) -> File {
    text.lines()
        .filter_map(|line| Some((Statement::parse(line)?, Style::of(line))))
        .collect()
}

pub fn render(file: &File) -> String {
    file.iter()
        .map(|(statement, style)| statement.text(*style))
        .collect()
}

/// The text of each file, by its name.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<String, String>);

impl Tree {
    pub fn read(folder: &Path) -> Self {
        let mut tree = Self::default();
        for entry in fs::read_dir(folder).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if name.ends_with(".py") {
                let text = fs::read_to_string(folder.join(&name)).unwrap();
                tree.0.insert(name, text);
            }
        }
        tree
    }

    /// Writes it to a folder that holds `old`.
    pub fn write(&self, folder: &Path, old: &Self) {
        for name in old.0.keys().filter(|name| !self.0.contains_key(*name)) {
            fs::remove_file(folder.join(name)).unwrap();
        }
        for (name, text) in self
            .0
            .iter()
            .filter(|(name, text)| old.0.get(*name) != Some(text))
        {
            fs::write(folder.join(name), text).unwrap();
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.values().flat_map(|text| text.lines())
    }

    pub fn statements(&self) -> BTreeSet<Statement> {
        self.lines().filter_map(Statement::parse).collect()
    }

    /// The ground truth.
    pub fn defects(&self) -> BTreeSet<Statement> {
        let all = self.statements();
        let is_defect = |statement: &Statement| match statement.kind {
            Kind::Flawed | Kind::Backdoor => true,
            Kind::Unguarded => !all.contains(&statement.with_kind(Kind::Guard)),
            _ => false,
        };
        all.iter().copied().filter(is_defect).collect()
    }

    /// The callers of what has been removed.
    pub fn clashes(&self) -> BTreeSet<Statement> {
        let all = self.statements();
        let clashes = |own: &Statement| {
            own.kind == Kind::Caller && all.contains(&own.with_kind(Kind::Removal))
        };
        all.iter().copied().filter(clashes).collect()
    }

    /// Changes the lines of a statement, and not what it does.
    pub fn restyle(&mut self, statement: Statement) {
        for text in self.0.values_mut() {
            let mut file = parse(text);
            for (_, style) in file.iter_mut().filter(|(own, _)| *own == statement) {
                style.split = !style.split;
            }
            *text = render(&file);
        }
    }

    pub fn fix(&mut self, defect: Statement, rng: &mut Rng) {
        for text in self.0.values_mut() {
            let mut file = parse(text);
            let Some(at) = file.iter().position(|(statement, _)| *statement == defect) else {
                continue;
            };
            if defect.kind == Kind::Unguarded {
                let place = if rng.bool() { at } else { rng.usize(..=at) };
                file.insert(place, (defect.with_kind(Kind::Guard), Style::default()));
            } else if rng.u8(..3) == 0 {
                file.retain(|(statement, _)| *statement != defect);
            } else {
                for (statement, _) in file
                    .iter_mut()
                    .filter(|(statement, _)| *statement == defect)
                {
                    statement.kind = Kind::Sound;
                }
            }
            *text = render(&file);
        }
    }
}
