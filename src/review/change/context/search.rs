//! One pass over a tree, for every name at once.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use aho_corasick::{AhoCorasick, MatchKind};

use super::language::Language;
use super::language_of;
use super::wanted::{LONGEST_LINE, Role, Want};
use crate::base::syntax::is_word;
use crate::base::{Context, RepoPath, Result, TreeId};
use crate::git::Repo;
use crate::rules::{Entry, Mode, Policy};
use crate::snapshot;

const LARGEST_FILE: u64 = 512 << 10;
const MOST_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 4000;
/// How many places of one name, in one role, are kept for a file.
const PER_FILE: usize = 8;
/// Other people's code, which does not call ours.
const VENDORED: [&[u8]; 4] = [b"node_modules", b"vendor", b"third_party", b"site-packages"];

pub struct Source {
    pub path: RepoPath,
    pub entry: Entry,
    pub language: &'static Language,
}

pub struct Place<'a> {
    pub source: &'a Source,
    pub line: usize,
    pub is_indented: bool,
}

pub type Places<'a> = HashMap<(&'a str, Role), Vec<Place<'a>>>;

/// The files worth reading, nearest to the change first. Sizes decide, not time, so every run reads the same.
pub fn sources(
    repo: &Repo,
    policy: &Policy,
    tree: TreeId,
    wants: &[&Want<'_>],
) -> Result<Vec<Source>> {
    let changed: HashSet<&RepoPath> = wants.iter().map(|want| want.from).collect();
    let languages: Vec<_> = changed
        .iter()
        .filter_map(|path| language_of(path))
        .collect();
    let folders: HashSet<&[u8]> = changed.iter().flat_map(|path| path.ancestors()).collect();
    let mut sources = Vec::new();
    for (path, entry) in repo.files(tree)? {
        let Some(language) = language_of(&path).filter(|own| languages.contains(own)) else {
            continue;
        };
        let is_ours =
            changed.contains(&path) || !path.components().any(|part| VENDORED.contains(&part));
        if is_ours
            && entry.mode != Mode::Link
            && snapshot::belongs(&path, entry)
            && !policy.excludes(&path)
        {
            sources.push(Source {
                path,
                entry,
                language,
            });
        }
    }
    sources.sort_by_cached_key(|Source { path, .. }| {
        let shared = path
            .ancestors()
            .filter(|folder| folders.contains(folder))
            .count();
        (
            !changed.contains(path),
            Reverse(shared),
            path.components().count(),
            path.clone(),
        )
    });
    sources.truncate(MOST_FILES);
    repo.fetch_missing(sources.iter().map(|source| source.entry.id))?;

    let sizes = repo.in_parallel(&sources, |repo, source| repo.blob_size(source.entry.id))?;
    let mut kept = Vec::new();
    let mut left = MOST_BYTES;
    for (source, size) in sources.into_iter().zip(sizes) {
        if size <= LARGEST_FILE.min(left) {
            left -= size;
            kept.push(source);
        }
    }
    Ok(kept)
}

/// Where each name is defined and, if that is wanted, called.
pub fn places<'a>(repo: &Repo, sources: &'a [Source], wants: &[&Want<'a>]) -> Result<Places<'a>> {
    let names = Vec::from_iter(wants.iter().map(|want| want.name).collect::<BTreeSet<_>>());
    let called: HashSet<&str> = wants
        .iter()
        .filter(|want| want.role == Role::Caller)
        .map(|want| want.name)
        .collect();
    // Its prefilter would stop at nearly every word of source code.
    let finder = AhoCorasick::builder()
        .prefilter(false)
        .match_kind(MatchKind::LeftmostLongest)
        .build(&names);
    let finder = finder.cannot("prepare the search for context")?;

    let search = |source: &Source, text: &[u8]| {
        let mut found = Vec::new();
        let mut kept = HashMap::new();
        let mut line = 0;
        let mut counted = 0;
        for hit in finder.find_iter(text) {
            let before = &text[..hit.start()];
            let after = &text[hit.end()..];
            if before
                .last()
                .into_iter()
                .chain(after.first())
                .any(|&byte| is_word(byte))
            {
                continue;
            }
            let start =
                memchr::memrchr(b'\n', &before[before.len().saturating_sub(LONGEST_LINE)..])
                    .map_or(0, |at| before.len().saturating_sub(LONGEST_LINE) + at + 1);
            let end = hit.end()
                + after
                    .iter()
                    .take(LONGEST_LINE)
                    .take_while(|&&byte| byte != b'\n')
                    .count();
            if end - start > LONGEST_LINE {
                continue;
            }
            let Ok(row) = str::from_utf8(&text[start..end]) else {
                continue;
            };
            let name = names[hit.pattern()];
            let row = row.trim_start_matches('\u{feff}').trim_end();
            let role = if source
                .language
                .defines(row)
                .is_some_and(|defined| defined.name == name)
            {
                Role::Definition
            } else if called.contains(name) && source.language.uses(row).contains(&name) {
                Role::Caller
            } else {
                continue;
            };
            line += memchr::memchr_iter(b'\n', &text[counted..start]).count();
            counted = start;
            let so_far = kept.entry((name, role)).or_insert(0);
            *so_far += 1;
            let place = (name, role, line, row.starts_with(char::is_whitespace));
            if *so_far <= PER_FILE && found.last() != Some(&place) {
                found.push(place);
            }
        }
        found
    };
    let found = repo.in_parallel(sources, |repo, source| {
        Ok(search(source, &repo.blob(source.entry.id)?))
    })?;
    let mut places = Places::new();
    for (source, found) in sources.iter().zip(found) {
        for (name, role, line, is_indented) in found {
            places.entry((name, role)).or_default().push(Place {
                source,
                line,
                is_indented,
            });
        }
    }
    Ok(places)
}
