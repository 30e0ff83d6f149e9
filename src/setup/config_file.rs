//! Editing a config file in place, comments and all.

use std::path::Path;

use toml_edit::{DocumentMut, Value, table, value};

use crate::base::{Context, Result};
use crate::config;
use crate::store::files;

/// Sets each `(section, key, value)`, and removes a key that has no value.
pub fn set(path: &Path, entries: Vec<(&str, &str, Option<Value>)>) -> Result<()> {
    let bytes = files::read(path)?.unwrap_or_else(|| "version = 1\n".into());
    let text = config::respelt(&path.display().to_string(), &bytes)?;
    let mut document: DocumentMut = text
        .parse()
        .cannot(format_args!("read {}", path.display()))?;
    for (section, key, new) in entries {
        let section = document.entry(section).or_insert_with(table);
        match new {
            Some(new) => section[key] = value(new),
            None => drop(
                section
                    .as_table_like_mut()
                    .map(|section| section.remove(key)),
            ),
        }
    }
    files::replace(path, document.to_string().as_bytes())
}
