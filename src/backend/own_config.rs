//! The user's own config of an agent CLI. Isolation hides it, but it may say where a diff is allowed to go.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ureq::http::Uri;

use super::Failure;
use crate::base::decode_lossy;

/// The folders in which the user works, where an agent CLI would find settings for this project.
pub trait Project {
    /// The files of this name in the main worktree and in the current one, in that order.
    fn files(&self, name: &str) -> Vec<ProjectFile>;
}

pub struct ProjectFile {
    pub worktree: PathBuf,
    pub path: PathBuf,
    /// Whether it is in the repository or the change, which must never choose a program to run or a host to send keys to.
    pub is_tracked: bool,
}

/// The folder that `variable` names, or else `name` in the home folder.
pub fn folder(variable: &str, name: &str) -> Option<PathBuf> {
    let named = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(env::home_dir()?.join(name)))
}

/// A file that is missing or blank is empty.
pub fn read<T: Default, E: Display>(path: &Path, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, Failure> {
    let unreadable = |cause: &dyn Display| {
        Failure::Final(format!("was not asked, since {} may name its endpoint; correct it: {cause}", path.display()))
    };
    match fs::read(path).map(|bytes| decode_lossy(&bytes)) {
        Ok(text) if text.trim().is_empty() => Ok(T::default()),
        Ok(text) => parse(&text).map_err(|cause| unreadable(&cause)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        Err(cause) => Err(unreadable(&cause)),
    }
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The server of a URL. The rest may hold a password or a key.
pub fn origin(url: &str) -> String {
    let Ok(uri) = url.trim().parse::<Uri>() else { return "an address that cannot be read".into() };
    let port = uri.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", uri.scheme_str().unwrap_or("http"), uri.host().unwrap_or_default())
}
