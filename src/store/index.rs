//! The index: from a key to the commits whose notes hold a record under it. It is a cache.
//!
//! `recent` is a line of JSON and a few entries, rewritten for each record. It names a larger file of
//! sorted entries, which is searched in place and never changes. An entry is a key and a commit id.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{files, random_hex};
use crate::base::{CommitId, Context, Digest, Result, os};
use crate::rules::{Key, Record};

const VERSION: u32 = 5;
/// 8 bytes of key, the length of the id, and 32 bytes for it.
const WIDTH: usize = 41;
/// Past this many, recent entries are merged into the sorted file.
const MOST_RECENT: usize = 512;
/// Entries read at once, about a page.
const BLOCK: u64 = 96;

type Entry = [u8; WIDTH];

/// The state of notes and journal that an index stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub notes: Option<CommitId>,
    pub journal: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    v: u32,
    seen: Seen,
    /// The sorted file's name, and how many entries it has.
    sorted: Option<(String, u64)>,
    /// A hash of the entries that follow.
    check: Digest,
}

/// An entry, with the time of its record in seconds.
pub struct Timed(Entry, [u8; 4]);

/// What the index keeps of one line of a note.
pub fn entries_of(line: &[u8], commit: CommitId) -> Vec<Timed> {
    let Some(record) = Record::parse(line, commit) else {
        return Vec::new();
    };
    let seconds = record
        .event
        .at
        .parse()
        .map_or(0, |at: jiff::Timestamp| at.as_second() as u32);
    record
        .keys()
        .into_iter()
        .map(|key| Timed(entry(key, commit), seconds.to_be_bytes()))
        .collect()
}

fn entry(key: Key, commit: CommitId) -> Entry {
    let mut entry = [0; WIDTH];
    let id = commit.as_bytes();
    entry[..8].copy_from_slice(&key.0.to_be_bytes());
    entry[8] = id.len() as u8;
    entry[9..9 + id.len()].copy_from_slice(id);
    entry
}

pub struct Index {
    dir: PathBuf,
    pub seen: Seen,
    sorted: Option<(String, u64, File)>,
    /// Sorted by key; under one key, the earliest first.
    recent: Vec<Entry>,
}

fn key_of(entry: &Entry) -> &[u8] {
    &entry[..8]
}

/// Both are sorted by key. Under one key, the earlier ones stay first.
fn merged(mut earlier: Vec<Entry>, later: Vec<Entry>) -> Vec<Entry> {
    if earlier.is_empty() {
        return later;
    }
    earlier.extend(later);
    earlier.sort_by(|a, b| key_of(a).cmp(key_of(b)));
    earlier
}

fn commit_of(entry: &Entry) -> CommitId {
    CommitId::from_bytes(&entry[9..9 + if entry[8] == 20 { 20 } else { 32 }])
}

impl Index {
    pub fn empty(state_dir: &Path) -> Self {
        Self {
            dir: state_dir.join("index"),
            seen: Seen::default(),
            sorted: None,
            recent: Vec::new(),
        }
    }

    /// An index that is missing or damaged opens as an empty one, which stands for no records.
    pub fn open(state_dir: &Path) -> Self {
        let read = || {
            let dir = state_dir.join("index");
            let bytes = fs::read(dir.join("recent")).ok()?;
            let (header, entries) = bytes.split_at(memchr::memchr(b'\n', &bytes)? + 1);
            let header: Header = serde_json::from_slice(header).ok()?;
            let sorted = match header.sorted {
                Some((name, count)) => {
                    let file = File::open(dir.join(&name)).ok()?;
                    if file.metadata().ok()?.len() != count * WIDTH as u64 {
                        return None;
                    }
                    Some((name, count, file))
                }
                None => None,
            };
            let sound = header.v == VERSION && header.check == Digest::of(&[entries]);
            sound.then(|| Self {
                dir,
                seen: header.seen,
                sorted,
                recent: entries.as_chunks().0.to_vec(),
            })
        };
        read().unwrap_or_else(|| Self::empty(state_dir))
    }

    /// Times only decide which candidates for a carry are tried first.
    pub fn add(&mut self, mut found: Vec<Timed>) {
        // In place, since a first index may have millions.
        found.sort_unstable_by(|a, b| (key_of(&a.0), a.1, &a.0).cmp(&(key_of(&b.0), b.1, &b.0)));
        self.recent = merged(
            std::mem::take(&mut self.recent),
            found.into_iter().map(|timed| timed.0).collect(),
        );
        self.recent.dedup();
    }

    /// The caller holds the store's lock.
    pub fn save(&mut self, seen: Seen) -> Result<()> {
        if self.recent.len() > MOST_RECENT {
            let count = self.sorted.as_ref().map_or(0, |(_, count, _)| *count);
            self.recent = merged(
                self.read_sorted(0, count).cannot("read the index")?,
                std::mem::take(&mut self.recent),
            );
            self.sorted = None;
            let all = &self.recent;
            let name = format!("sorted-{}", random_hex(8)?);
            files::replace(&self.dir.join(&name), all.as_flattened())?;
            let file =
                File::open(self.dir.join(&name)).and_then(|file| file.sync_data().map(|()| file));
            self.sorted = Some((name, all.len() as u64, file.cannot("write the index")?));
            self.recent = Vec::new();
        }
        let sorted = self
            .sorted
            .as_ref()
            .map(|(name, count, _)| (name.clone(), *count));
        let entries = self.recent.as_flattened();
        let header = Header {
            v: VERSION,
            seen,
            sorted,
            check: Digest::of(&[entries]),
        };
        let line = serde_json::to_vec(&header).cannot("write the index")?;
        files::replace(
            &self.dir.join("recent"),
            &[&line, &b"\n"[..], entries].concat(),
        )?;
        self.seen = seen;
        let is_in_use = |path: &PathBuf| {
            path.ends_with("recent") || header.sorted.iter().any(|own| path.ends_with(&own.0))
        };
        for path in files::paths_in(&self.dir).filter(|path| !is_in_use(path)) {
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    fn read_sorted(&self, from: u64, to: u64) -> io::Result<Vec<Entry>> {
        let mut entries = vec![[0; WIDTH]; (to - from) as usize];
        if let Some((_, _, file)) = &self.sorted {
            os::read_at(file, entries.as_flattened_mut(), from * WIDTH as u64)?;
        }
        Ok(entries)
    }

    /// The commits under any of `keys`. However many there are, no part of the sorted file is read twice.
    pub fn lookup_any(&self, keys: Vec<Key>) -> io::Result<BTreeSet<CommitId>> {
        let mut keys: Vec<[u8; 8]> = keys.into_iter().map(|key| key.0.to_be_bytes()).collect();
        keys.sort_unstable();
        let mut found = BTreeSet::new();
        let mut take = |entries: &[Entry], keys: &[[u8; 8]]| {
            let is_wanted = |entry: &&Entry| {
                keys.binary_search_by(|key| key[..].cmp(key_of(entry)))
                    .is_ok()
            };
            found.extend(entries.iter().filter(is_wanted).map(commit_of));
        };
        take(&self.recent, &keys);

        let mut todo = vec![(
            0,
            self.sorted.as_ref().map_or(0, |(_, count, _)| *count),
            &keys[..],
        )];
        while let Some((low, high, keys)) = todo.pop() {
            if keys.is_empty() {
                continue;
            }
            if high - low <= BLOCK {
                take(&self.read_sorted(low, high)?, keys);
                continue;
            }
            let middle = low.midpoint(high);
            let pivot = self.read_sorted(middle, middle + 1)?[0];
            todo.push((
                low,
                middle,
                &keys[..keys.partition_point(|key| &key[..] <= key_of(&pivot))],
            ));
            todo.push((
                middle,
                high,
                &keys[keys.partition_point(|key| &key[..] < key_of(&pivot))..],
            ));
        }
        Ok(found)
    }

    /// Up to `most` different commits, the latest first.
    pub fn lookup(&self, key: Key, most: usize) -> io::Result<Vec<CommitId>> {
        let key = key.0.to_be_bytes();
        let mut found = Vec::new();
        let mut seen = std::collections::HashSet::new();
        // Takes from the end of `entries`, and says whether those before them may hold more.
        let mut take = |entries: &[Entry]| {
            let upto = &entries[..entries.partition_point(|entry| key_of(entry) <= &key[..])];
            for entry in upto.iter().rev() {
                if key_of(entry) != key || found.len() == most {
                    return false;
                }
                let commit = commit_of(entry);
                if seen.insert(commit) {
                    found.push(commit);
                }
            }
            true
        };
        take(&self.recent);

        let mut low = 0;
        let mut high = self.sorted.as_ref().map_or(0, |(_, count, _)| *count);
        while high - low > BLOCK {
            let middle = low.midpoint(high);
            if key_of(&self.read_sorted(middle, middle + 1)?[0]) <= &key[..] {
                low = middle
            } else {
                high = middle
            }
        }
        while high > 0 && take(&self.read_sorted(high.saturating_sub(BLOCK), high)?) {
            high = high.saturating_sub(BLOCK);
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::for_all;

    #[test]
    fn it_answers_as_a_plain_list_would_through_saves_and_merges() {
        let key = prop_oneof![Just(20), 0..40u64];
        let round = (vec(key, 100), [0..42u64, 0..42u64]);
        for_all(1, vec(round, 30).no_shrink(), answers_as_a_plain_list);
    }

    /// Each round has the keys to add, and two to look up together.
    fn answers_as_a_plain_list(rounds: Vec<(Vec<u64>, [u64; 2])>) {
        let dir = tempfile::tempdir().unwrap();
        let mut plain: Vec<(Key, CommitId)> = Vec::new();
        for (round, (added, [first, last])) in (0u8..).zip(rounds) {
            let mut index = Index::open(dir.path());
            assert_eq!(index.seen.journal, u64::from(round));
            for (n, key) in (0u8..).zip(added.into_iter().map(Key)) {
                let commit = CommitId::from_bytes(&[[round; 10], [n; 10]].concat());
                index.add(vec![Timed(entry(key, commit), [0; 4])]);
                plain.push((key, commit));
            }
            index
                .save(Seen {
                    notes: None,
                    journal: u64::from(round) + 1,
                })
                .unwrap();
            for (key, most) in (0..42)
                .map(Key)
                .flat_map(|key| [(key, 3), (key, usize::MAX)])
            {
                let wanted: Vec<_> = plain
                    .iter()
                    .rev()
                    .filter(|(k, _)| *k == key)
                    .map(|(_, c)| *c)
                    .take(most)
                    .collect();
                assert_eq!(index.lookup(key, most).unwrap(), wanted);
            }
            let keys = vec![Key(first), Key(20), Key(last)];
            let wanted = plain
                .iter()
                .filter(|(key, _)| keys.contains(key))
                .map(|(_, commit)| *commit)
                .collect();
            assert_eq!(index.lookup_any(keys).unwrap(), wanted);
        }
        let recent = dir.path().join("index/recent");
        fs::write(&recent, [fs::read(&recent).unwrap(), vec![1]].concat()).unwrap();
        assert_eq!(Index::open(dir.path()).seen, Seen::default());
    }
}
