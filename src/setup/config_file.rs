//! Editing a config file in place, comments and all.

use std::path::Path;

use toml::{Table, Value};
use toml_edit::{DocumentMut, Item};

use crate::base::{Context, Result};
use crate::config;
use crate::store::files;

/// Sets each `(section, key, value)`, and removes a key that has no value.
pub fn set(path: &Path, entries: Vec<(&str, &str, Option<Value>)>) -> Result<()> {
    let bytes = files::read(path)?.unwrap_or_else(|| "version = 1\n".into());
    let text = config::respelt(&path.display().to_string(), &bytes)?;
    let what = format_args!("read {}", path.display());
    let old: Table = text.parse().cannot(what)?;
    let mut document: DocumentMut = text.parse().cannot(what)?;
    for (name, key, new) in entries {
        // What stays the same keeps its form and its comments.
        if old.get(name).and_then(|section| section.get(key)) == new.as_ref() {
            continue;
        }
        let section = document
            .entry(name)
            .or_insert_with(|| item(&Table::new().into()));
        if let Some(section) = section.as_table_like_mut() {
            match new {
                // Not `insert`, which drops the comments above the key.
                Some(new) => *section.entry(key).or_insert(Item::None) = item(&new),
                None => drop(section.remove(key)),
            }
        }
    }
    files::replace(path, document.to_string().as_bytes())
}

/// A file that holds only this section.
pub fn text_of(name: &str, section: Table) -> String {
    let mut document = DocumentMut::new();
    document.insert(name, item(&section.into()));
    document.to_string()
}

fn item(value: &Value) -> Item {
    match value {
        Value::Table(entries) => {
            let mut table =
                toml_edit::Table::from_iter(entries.iter().map(|(key, value)| (key, item(value))));
            table.set_implicit(true);
            table.into()
        }
        Value::String(text) => toml_edit::value(text),
        other => other.to_string().parse().map_or(Item::None, Item::Value),
    }
}
