//! The user's own config of an agent CLI. Isolation hides it, but it may say where a diff is allowed to go.

use std::fmt::Display;
use std::path::PathBuf;
use std::{env, fs, io};

use super::Failure;
use crate::base::decode_lossy;

/// Reads `file` in the folder that `variable` names, or else in `folder` at home. Missing or blank, it is empty.
pub fn read<T: Default, E: Display>(
    variable: &str,
    folder: &str,
    file: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<T, Failure> {
    let named = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let Some(folder) = named.or_else(|| Some(env::home_dir()?.join(folder))) else { return Ok(T::default()) };
    let path = folder.join(file);
    let unreadable = |cause: &dyn Display| {
        Failure::Final(format!("was not asked, since {} may name its endpoint; correct it: {cause}", path.display()))
    };
    match fs::read(&path).map(|bytes| decode_lossy(&bytes)) {
        Ok(text) if text.trim().is_empty() => Ok(T::default()),
        Ok(text) => parse(&text).map_err(|cause| unreadable(&cause)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        Err(cause) => Err(unreadable(&cause)),
    }
}
