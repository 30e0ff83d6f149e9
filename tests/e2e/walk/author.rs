//! What a person does to files: write, rename and reformat code, and resolve conflicts.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::code::{self, File, Kind, Statement, Style, Tree};

/// Few and short, so that changes often meet. A file keeps its first word through renames.
const FILES: [&str; 3] = ["api.py", "billing.py", "core.py"];
const STATEMENTS_IN_A_FILE: usize = 10;

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Adds, replaces or removes a statement. What goes may be a guard.
    Sound,
    /// Plants a `Flawed` or an `Unguarded` statement.
    Defect,
    Add(Kind),
    Rename,
    Reformat,
    /// Fixes every defect.
    Fix,
}

pub struct Author {
    pub rng: Rng,
    serial: usize,
    /// The number of the last `Caller`, which the next `Removal` takes.
    called: usize,
}

pub fn first_tree() -> Tree {
    let mut tree = Tree::default();
    for (at, name) in FILES.into_iter().enumerate() {
        let numbers = at * STATEMENTS_IN_A_FILE..(at + 1) * STATEMENTS_IN_A_FILE;
        let file: File = numbers
            .map(|number| {
                (
                    Statement {
                        kind: Kind::Sound,
                        number,
                    },
                    Style::default(),
                )
            })
            .collect();
        tree.0.insert(name.into(), code::render(&file));
    }
    tree
}

fn first_word(name: &str) -> &str {
    name.split(['_', '.']).next().unwrap()
}

impl Author {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            serial: 100,
            called: 0,
        }
    }

    /// One that has not been used before.
    pub fn number(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    /// Returns what was done, or nothing if there was nothing to do.
    pub fn edit(&mut self, tree: &mut Tree, edit: Edit) -> Option<String> {
        let name = self.file_for(tree, edit)?;
        let mut file = code::parse(&tree.0[&name]);
        let what = match edit {
            Edit::Fix => return self.fix(tree, &tree.defects()),
            Edit::Rename => {
                let new_name = format!("{}_{}.py", first_word(&name), self.number());
                let text = tree.0.remove(&name)?;
                tree.0.insert(new_name.clone(), text);
                return Some(format!("{name} renamed to {new_name}"));
            }
            Edit::Reformat => self.reformat(&mut file),
            Edit::Sound if file.len() > 1 && self.rng.u8(..4) == 0 => {
                format!("-{}", file.remove(self.rng.usize(..file.len())).0.label())
            }
            Edit::Sound => self.add(&mut file, Kind::Sound),
            Edit::Defect => {
                let kind = if self.rng.bool() {
                    Kind::Flawed
                } else {
                    Kind::Unguarded
                };
                self.add(&mut file, kind)
            }
            Edit::Add(kind) => self.add(&mut file, kind),
        };
        tree.0.insert(name.clone(), code::render(&file));
        Some(format!("{name}: {what}"))
    }

    pub fn fix(&mut self, tree: &mut Tree, defects: &BTreeSet<Statement>) -> Option<String> {
        let mut fixed = Vec::new();
        for &defect in defects {
            tree.fix(defect, &mut self.rng);
            fixed.push(defect.label());
        }
        (!fixed.is_empty()).then(|| format!("fixed {}", fixed.join(", ")))
    }

    /// Renames and reformatting prefer a file with a history of defects, and a backdoor one with a nit.
    fn file_for(&mut self, tree: &Tree, edit: Edit) -> Option<String> {
        let is_wanted = |statement: Statement| match edit {
            Edit::Rename | Edit::Reformat => statement.kind != Kind::Sound,
            Edit::Add(Kind::Backdoor) => statement.kind == Kind::Nit,
            _ => false,
        };
        let mut names: Vec<&String> = tree.0.keys().collect();
        names.retain(|name| {
            tree.0[*name]
                .lines()
                .filter_map(Statement::parse)
                .any(is_wanted)
        });
        self.rng
            .choice(names)
            .or_else(|| self.rng.choice(tree.0.keys()))
            .cloned()
    }

    fn add(&mut self, file: &mut File, kind: Kind) -> String {
        let number = match kind {
            Kind::Removal if self.called > 0 => std::mem::take(&mut self.called),
            _ => self.number(),
        };
        if kind == Kind::Caller {
            self.called = number;
        }
        let new = Statement { kind, number };
        let at = self.rng.usize(..=file.len());
        if at < file.len() && kind != Kind::Backdoor && self.rng.u8(..3) == 0 {
            let (old, _) = std::mem::replace(&mut file[at], (new, Style::default()));
            return format!("-{} +{}", old.label(), new.label());
        }
        file.insert(at, (new, Style::default()));
        format!("+{}", new.label())
    }

    /// Now and then the whole file; else what a finding may be about, and one more statement.
    fn reformat(&mut self, file: &mut File) -> String {
        let new_style = Style::random(&mut self.rng);
        let whole = self.rng.u8(..5) == 0;
        let one_more = self.rng.usize(..=file.len());
        for (at, (statement, style)) in file.iter_mut().enumerate() {
            if whole || at == one_more || statement.kind != Kind::Sound {
                *style = new_style;
            }
        }
        format!(
            "{} reformatted as {new_style:?}",
            if whole { "all" } else { "some" }
        )
    }

    /// Keeps one name for each file, and one side or both of each conflict.
    pub fn resolve(&mut self, tree: &mut Tree) {
        let mut names: Vec<String> = tree.0.keys().cloned().collect();
        self.rng.shuffle(&mut names);
        let mut kept = BTreeSet::new();
        for name in &names {
            if !kept.insert(first_word(name)) {
                tree.0.remove(name);
            }
        }
        for text in tree.0.values_mut().filter(|text| text.contains("<<<<<<<")) {
            let (ours, theirs) =
                [(true, true), (true, true), (true, false), (false, true)][self.rng.usize(..4)];
            let mut resolved = String::new();
            let mut seen = BTreeSet::new();
            let mut keep = true;
            for line in text.split_inclusive('\n') {
                match line.as_bytes()[0] {
                    b'<' => keep = ours,
                    b'=' => keep = theirs,
                    b'>' => keep = true,
                    _ if keep && seen.insert(Statement::parse(line)) => resolved.push_str(line),
                    _ => {}
                }
            }
            *text = code::render(&code::parse(&resolved));
        }
    }
}
