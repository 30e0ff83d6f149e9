//! Installed files that the setup made from the project's own. Tests must not see them in place of the code they judge.
//!
//! A copy follows its source. What was built goes when its source does, and a run that loads an old build has no result.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::NotRun;
use super::checkout::Checkout;
use super::inputs::{Inputs, is_a_manifest};
use super::listing::{is_a_package, is_self_mending};
use super::outputs::without_links;
use crate::base::{ObjectId, RepoPath, os};

/// What a compiler or a generator reads.
const SOURCES: &str = "js jsx mjs cjs ts tsx mts cts vue svelte c cc cpp pyx rs go java kt proto";

#[derive(Clone, Serialize, Deserialize)]
pub struct Derived {
    pub path: RepoPath,
    source: RepoPath,
    /// Of the source that the setup read. `None` for a file that the setup would make of a new one.
    id: Option<ObjectId>,
    is_a_copy: bool,
}

/// Among the `installed` files of `root`. A copy has the name and the content of a file that the setup saw, and a
/// build has its name but for the extension, as `dist/parse.js` has that of `src/parse.ts`.
pub fn find(
    root: &Path,
    installed: impl Iterator<Item = RepoPath>,
    checkout: &Checkout,
    inputs: &Inputs,
) -> Vec<Derived> {
    // pnpm and bun link a file without reading it.
    let is_code = |path: &&RepoPath| {
        (inputs.has(path) || inputs.has_the_folder_of(path))
            && !path.is_prose()
            && !is_a_manifest(path)
    };
    let by_stem = checkout
        .files
        .keys()
        .filter(is_code)
        .into_group_map_by(|path| stem(path).to_vec());
    let mut contents = HashMap::new();
    let mut derived = Vec::new();
    for path in installed.filter(|path| !is_self_mending(path)) {
        let Some(namesakes) = by_stem.get(stem(&path)).filter(|_| !stem(&path).is_empty()) else {
            continue;
        };
        let content = read(root, &path).unwrap_or_default();
        let mut is_copied = |source: &&RepoPath| {
            source.file_name() == path.file_name()
                && !content.trim_ascii().is_empty()
                && contents
                    .entry((*source).clone())
                    .or_insert_with(|| read(root, source))
                    .as_ref()
                    == Some(&content)
        };
        let nearest = |sources: Vec<&'_ RepoPath>| {
            sources
                .into_iter()
                .max_by_key(|source| nearness(source, &path))
                .cloned()
        };
        let copied = nearest(
            namesakes
                .iter()
                .copied()
                .filter(|source| is_copied(source))
                .collect(),
        );
        let is_a_copy = copied.is_some();
        let is_compiled = |source: &&RepoPath| {
            let has_its_name = name(&path)
                .strip_prefix(base(source))
                .is_some_and(|rest| rest.starts_with(b"."));
            has_its_name
                && !is_a_package(&path)
                && inputs.has(source)
                && source.has_extension(SOURCES)
        };
        if let Some(source) =
            copied.or_else(|| nearest(namesakes.iter().copied().filter(is_compiled).collect()))
        {
            derived.push(Derived {
                id: checkout.files.get(&source).map(|entry| entry.id),
                path,
                source,
                is_a_copy,
            });
        }
    }
    with_empty_copies(derived, root, checkout)
}

/// An empty file such as `__init__.py` is a copy of anything, so only the files around it can show whose it is.
fn with_empty_copies(mut derived: Vec<Derived>, root: &Path, checkout: &Checkout) -> Vec<Derived> {
    let mut copied_to = HashMap::<&[u8], BTreeSet<&[u8]>>::new();
    for copy in derived.iter().filter(|own| own.is_a_copy) {
        // Each pair of folders that the same names lead down from.
        let [mut from, mut to] = [&copy.source, &copy.path].map(RepoPath::as_bytes);
        let shared = copy
            .source
            .components()
            .rev()
            .zip(copy.path.components().rev());
        for (part, _) in shared.take_while(|(a, b)| a == b) {
            [from, to] = [from, to].map(|path| {
                let path = path.strip_suffix(b"/").unwrap_or(path);
                &path[..path.len() - part.len()]
            });
            copied_to.entry(from).or_default().insert(to);
        }
    }
    let is_empty =
        |path: &RepoPath| read(root, path).is_some_and(|content| content.trim_ascii().is_empty());
    let mut empty = Vec::new();
    for (source, entry) in checkout
        .files
        .iter()
        .filter(|(source, _)| !copied_to.is_empty() && is_empty(source))
    {
        let starts = [0]
            .into_iter()
            .chain(source.ancestors().map(|own| own.len() + 1));
        let paths = starts.flat_map(|start| {
            let (from, rest) = source.as_bytes().split_at(start);
            copied_to
                .get(from)
                .into_iter()
                .flatten()
                .map(move |to| RepoPath::new([to, rest].concat()))
        });
        empty.extend(paths.unique().filter(is_empty).map(|path| Derived {
            path,
            source: source.clone(),
            id: Some(entry.id),
            is_a_copy: true,
        }));
    }
    derived.extend(empty);
    derived
}

/// What the setup would make of the files that it has not seen, by what it made of their neighbours.
pub fn of_new_files(
    derived: &[Derived],
    seen: &BTreeSet<RepoPath>,
    checkout: &Checkout,
) -> Vec<Derived> {
    let old_folders = BTreeSet::from_iter(seen.iter().flat_map(RepoPath::ancestors));
    let by_folder = derived.iter().into_group_map_by(|own| folder(&own.source));
    let mut new = Vec::new();
    for source in checkout.files.keys().filter(|path| !seen.contains(path)) {
        let home = source
            .ancestors()
            .take_while(|own| old_folders.contains(own))
            .last();
        let start = home.map_or(0, |own| own.len() + 1);
        let (home, rest) = source.as_bytes().split_at(start);
        let rest = &rest[..rest.len() - extension(source).len()];
        let alike = by_folder
            .get(home)
            .into_iter()
            .flatten()
            .filter(|own| extension(&own.source) == extension(source));
        let paths = alike.map(|own| {
            (
                [
                    folder(&own.path),
                    rest,
                    &name(&own.path)[base(&own.source).len()..],
                ]
                .concat(),
                own.is_a_copy,
            )
        });
        new.extend(paths.unique().map(|(path, is_a_copy)| Derived {
            path: RepoPath::new(path),
            source: source.clone(),
            id: None,
            is_a_copy,
        }));
    }
    new
}

impl Derived {
    /// Whether the file is no longer ours to keep as the setup left it.
    pub fn may_differ(&self, checkout: &Checkout) -> bool {
        self.is_a_copy || checkout.files.get(&self.source).map(|entry| entry.id) != self.id
    }

    /// Brings it in line with the files of `checkout`, which `root` holds.
    pub fn follow(&self, root: &Path, checkout: &Checkout) -> io::Result<()> {
        let Some(target) =
            place(root, &self.path).filter(|_| !checkout.files.contains_key(&self.path))
        else {
            return Ok(());
        };
        if !checkout.files.contains_key(&self.source) {
            return os::remove_all(&target);
        }
        if self.is_a_copy
            && let Some(content) = read(root, &self.source)
            && read(root, &self.path).as_ref() != Some(&content)
            && let Some(source) = place(root, &self.source)
        {
            os::remove_all(&target)?;
            // Python tells a changed file by its size and the second of its time.
            os::remove_all(&target.with_file_name("__pycache__"))?;
            fs::create_dir_all(target.parent().unwrap_or(root))?;
            fs::copy(source, target)?;
        }
        Ok(())
    }
}

/// Builds whose sources have changed since the setup, while a command runs.
pub struct OldBuilds<'a>(Vec<(&'a Derived, [PathBuf; 2], [u64; 4])>);

impl<'a> OldBuilds<'a> {
    /// `copied` is a file that was written once the installation had been copied.
    pub fn watch(derived: &'a [Derived], root: &Path, checkout: &Checkout, copied: &Path) -> Self {
        let modified = |path: &Path| {
            path.symlink_metadata()
                .and_then(|file| file.modified())
                .ok()
        };
        let watch = |own: &'a Derived| {
            let paths = [place(root, &own.path)?, place(root, &own.source)?];
            if modified(&paths[0])? > modified(copied)? {
                return None;
            }
            paths
                .iter()
                .try_for_each(|path| os::forget_access(path))
                .ok()?;
            let stamp = os::stamp(&paths[0].symlink_metadata().ok()?);
            Some((own, paths, stamp))
        };
        let changed = derived
            .iter()
            .filter(|own| !own.is_a_copy && own.may_differ(checkout));
        Self(changed.filter_map(watch).collect())
    }

    /// One that the command has read, though it neither built it again nor read its source.
    pub fn fault(&self) -> Option<NotRun> {
        let (own, ..) = self.0.iter().find(|(_, [built, source], stamp)| {
            let is_as_it_was = built
                .symlink_metadata()
                .is_ok_and(|file| os::stamp(&file) == *stamp);
            is_as_it_was && os::was_accessed(built) && !os::was_accessed(source)
        })?;
        Some(NotRun::OldBuild(own.path.clone(), own.source.clone()))
    }
}

fn place(root: &Path, path: &RepoPath) -> Option<PathBuf> {
    without_links(root, os::path_of(path.as_bytes()))
}

/// `None` for anything but a plain file.
fn read(root: &Path, path: &RepoPath) -> Option<Vec<u8>> {
    let is_plain = |path: &PathBuf| path.symlink_metadata().is_ok_and(|file| file.is_file());
    fs::read(place(root, path).filter(is_plain)?).ok()
}

/// With its last slash. This and the name make the path.
fn folder(path: &RepoPath) -> &[u8] {
    &path.as_bytes()[..path.ancestors().last().map_or(0, |own| own.len() + 1)]
}

fn name(path: &RepoPath) -> &[u8] {
    &path.as_bytes()[folder(path).len()..]
}

/// `user` in `user.service.ts`.
fn stem(path: &RepoPath) -> &[u8] {
    let name = name(path);
    &name[..memchr::memchr(b'.', name).unwrap_or(name.len())]
}

/// `user.service` in `user.service.ts`.
fn base(path: &RepoPath) -> &[u8] {
    let name = name(path);
    &name[..memchr::memrchr(b'.', name).unwrap_or(name.len())]
}

fn extension(path: &RepoPath) -> &[u8] {
    &name(path)[base(path).len()..]
}

/// The longer name wins, then the folders that two paths share from their tops and from their files, then the shorter path.
fn nearness(source: &RepoPath, path: &RepoPath) -> (usize, usize, Reverse<usize>) {
    let from_the_files = source.folders().zip(path.folders());
    let from_the_tops = source.components().zip(path.components());
    let shared = from_the_files.take_while(|(a, b)| a == b).count()
        + from_the_tops.take_while(|(a, b)| a == b).count();
    (base(source).len(), shared, Reverse(source.as_bytes().len()))
}
