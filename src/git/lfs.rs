//! Files kept in Git LFS. The pointer tells them, not attributes, which a change could alter. Nothing is fetched.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::Repo;
use crate::base::HEAD;
use crate::rules::{Entry, Mode};

const VERSIONS: [&str; 3] = [
    "https://git-lfs.github.com/spec/v1",
    "https://hawser.github.com/spec/v1",
    "http://git-media.io/v/2",
];

/// The limit of the pointer format.
const LARGEST_POINTER: usize = 1024;

pub struct LfsPointer {
    oid: String,
    pub size: u64,
    /// The stored object is not the file, but what an extension made of it.
    has_extensions: bool,
}

impl LfsPointer {
    /// `blob` is the content of `entry`.
    pub fn of(entry: Entry, blob: &[u8]) -> Option<Self> {
        Self::parse(blob).filter(|_| entry.mode != Mode::Link)
    }

    /// As lenient about white space as git-lfs. Any other line makes it an ordinary file, so nothing hides in one.
    fn parse(blob: &[u8]) -> Option<Self> {
        if blob.len() > LARGEST_POINTER {
            return None;
        }
        let mut version = None;
        let mut oid = None;
        let mut size = None;
        let mut has_extensions = false;
        for line in std::str::from_utf8(blob)
            .ok()?
            .trim()
            .lines()
            .filter(|line| !line.is_empty())
        {
            match line.split_once(' ')? {
                ("version", url) if version.is_none() && VERSIONS.contains(&url) => {
                    version = Some(url)
                }
                ("oid", value) if oid.is_none() => oid = Some(digest_in(value)?),
                ("size", value) if size.is_none() => size = Some(value.parse().ok()?),
                (key, value) if key.starts_with("ext-") && digest_in(value).is_some() => {
                    has_extensions = true
                }
                _ => return None,
            }
        }
        version.and(Some(Self {
            oid: oid?.to_owned(),
            size: size?,
            has_extensions,
        }))
    }

    /// The file at `path`, of `size` bytes, if it is a pointer as git-lfs writes it. Few files need to be read.
    pub fn at(path: &Path, size: u64) -> Option<Self> {
        if (126..=140).contains(&size) {
            Self::parse(&fs::read(path).ok()?)
        } else {
            None
        }
    }
}

fn digest_in(value: &str) -> Option<&str> {
    value
        .strip_prefix("sha256:")
        .filter(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Repo {
    /// `None` if the object is not in this clone, is damaged, or has more than `most` bytes.
    pub fn lfs_content(&self, pointer: &LfsPointer, most: u64) -> Option<Vec<u8>> {
        if pointer.size > most {
            return None;
        }
        let bytes = self.read_lfs_object(pointer, pointer.size)?;
        (base16ct::lower::encode_string(&Sha256::digest(&bytes)) == pointer.oid).then_some(bytes)
    }

    /// Enough of the object to tell whether it is binary. `None` if it is not in this clone.
    pub fn lfs_head(&self, pointer: &LfsPointer) -> Option<Vec<u8>> {
        self.read_lfs_object(pointer, HEAD as u64)
    }

    fn read_lfs_object(&self, pointer: &LfsPointer, most: u64) -> Option<Vec<u8>> {
        if pointer.has_extensions {
            return None;
        }
        let storage = self
            .config("lfs.storage")
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| "lfs".into());
        let oid = &pointer.oid;
        let path = self
            .common_dir
            .join(storage)
            .join("objects")
            .join(&oid[..2])
            .join(&oid[2..4])
            .join(oid);
        let file = File::open(path).ok()?;
        if file.metadata().ok()?.len() != pointer.size {
            return None;
        }
        let mut bytes = Vec::new();
        file.take(most).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_holds_nothing_else() {
        let pointer = format!(
            "version {}\noid sha256:{}\nsize 12\n",
            VERSIONS[0],
            "ab".repeat(32)
        );
        for text in [
            pointer.clone(),
            pointer.replace('\n', "\r\n"),
            format!("\n{pointer}\n"),
        ] {
            assert_eq!(
                LfsPointer::parse(text.as_bytes()).map(|pointer| pointer.size),
                Some(12),
                "{text}"
            );
        }
        for text in [
            format!("{pointer}rm -rf x\n"),
            pointer.replace("abab", "../."),
            pointer.replace("size 12", ""),
        ] {
            assert!(LfsPointer::parse(text.as_bytes()).is_none(), "{text}");
        }
    }
}
