//! One folder of a commit, as the rules read it.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::base::shell_word;

/// How far below the top a project is looked for.
const DEEPEST: usize = 3;
/// Folders whose tests are not the project's own.
const ASIDE: &str = "example examples sample samples demo demos playground playgrounds template templates doc docs \
    bench benches benchmark benchmarks fixture fixtures __fixtures__ testdata vendor vendored third_party third-party \
    node_modules site-packages dist";
/// A manifest in one of these is a test's data, or lists what the tests need.
pub const OF_TESTS: &str = "test tests spec __tests__";

pub struct Tree<'a> {
    pub paths: BTreeSet<String>,
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Clone)]
pub struct Folder<'a> {
    tree: &'a Tree<'a>,
    /// Empty for the top.
    pub dir: String,
}

impl<'a> Folder<'a> {
    pub fn top_of(tree: &'a Tree<'a>) -> Self {
        Self {
            tree,
            dir: String::new(),
        }
    }

    pub fn top(&self) -> Self {
        Self::top_of(self.tree)
    }

    pub fn is_top(&self) -> bool {
        self.dir.is_empty()
    }

    pub fn child(&self, path: &str) -> Self {
        Self {
            tree: self.tree,
            dir: self.path(path),
        }
    }

    fn path(&self, name: &str) -> String {
        if self.is_top() {
            name.to_owned()
        } else {
            format!("{}/{name}", self.dir)
        }
    }

    pub fn has(&self, file: &str) -> bool {
        self.tree.paths.contains(&self.path(file))
    }

    /// `files` are separated by spaces.
    pub fn has_any(&self, files: &str) -> bool {
        files.split(' ').any(|file| self.has(file))
    }

    /// Empty where there is no such file.
    pub fn text(&self, file: &str) -> String {
        (self.tree.read)(&self.path(file)).unwrap_or_default()
    }

    /// Empty where there is no such file, or it does not parse.
    pub fn toml(&self, file: &str) -> toml::Value {
        toml::Value::Table(self.text(file).parse().unwrap_or_default())
    }

    /// Every file in or below it, named from here.
    pub fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = self.path("");
        self.tree
            .paths
            .range(prefix.clone()..)
            .map_while(move |path| path.strip_prefix(&prefix))
    }

    /// It, and then each folder that it is in.
    pub fn and_above(&self) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::successors(Some(self.clone()), |folder| {
            let (parent, _) = folder.dir.rsplit_once('/').unwrap_or_default();
            (!folder.is_top()).then(|| folder.top().child(parent))
        })
    }

    /// The folders below it in which a project is looked for, each before those in it.
    pub fn below(&self) -> Vec<Self> {
        let may_be_a_project = |name: &str| !is_aside(name) && !is_among(name, OF_TESTS);
        self.files()
            .filter_map(|file| Some(file.rsplit_once('/')?.0))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|path| path.split('/').all(may_be_a_project))
            .map(|path| self.child(path))
            .filter(|folder| folder.dir.split('/').count() <= DEEPEST)
            .collect()
    }

    /// The name of `inner` from here, if it lies below.
    pub fn name_of<'b>(&self, inner: &'b Folder<'_>) -> Option<&'b str> {
        let name = inner.dir.strip_prefix(&self.path(""))?;
        (!name.is_empty()).then_some(name)
    }

    /// A command line for this folder that runs `line` in `other`.
    pub fn run_in(&self, other: &Folder<'_>, line: &str) -> String {
        if self.dir == other.dir {
            return line.to_owned();
        }
        let from = Vec::from_iter(self.dir.split_terminator('/'));
        let to = Vec::from_iter(other.dir.split_terminator('/'));
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let up = from[shared..].iter().map(|_| &"..");
        let way = up.chain(&to[shared..]).join("/");
        format!("(cd {} && {line})", shell_word(&way))
    }
}

pub fn is_aside(folder: &str) -> bool {
    folder.starts_with('.') || is_among(folder, ASIDE)
}

pub fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|own| own == word)
}

/// Whether `path` is `folder`, or lies in it.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether one of a workspace's patterns names the folder `path`.
pub fn is_named(path: &str, patterns: &[impl AsRef<str>]) -> bool {
    patterns.iter().any(|pattern| {
        let pattern = pattern.as_ref().trim_start_matches("./");
        globset::GlobBuilder::new(pattern.trim_end_matches('/'))
            .literal_separator(true)
            .build()
            .is_ok_and(|glob| glob.compile_matcher().is_match(path))
    })
}

/// The value of a dotted key.
pub fn at<'a>(file: &'a toml::Value, key: &str) -> Option<&'a toml::Value> {
    key.split('.').try_fold(file, |table, name| table.get(name))
}

/// The strings in the list at a dotted key.
pub fn list_at<'a>(file: &'a toml::Value, key: &str) -> Vec<&'a str> {
    let list = at(file, key).and_then(toml::Value::as_array);
    let items = list.into_iter().flatten();
    items.filter_map(toml::Value::as_str).collect()
}

/// Every string in a value, however deep.
pub fn strings_in(value: &serde_json::Value) -> Vec<&str> {
    match value {
        serde_json::Value::String(text) => vec![text],
        serde_json::Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        serde_json::Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
