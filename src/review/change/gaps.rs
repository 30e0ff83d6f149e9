//! Which of the files that cannot be shown are gaps, and which are plainly binary.

use crate::base::{HEAD, RepoPath, Result, is_binary, is_utf_16, is_utf_32, without_nuls};
use crate::gate::LARGEST_TEXT;
use crate::git::{LfsPointer, Repo};
use crate::rules::{Entry, Mode};

/// Files of these kinds are read or run by something, so one that cannot be shown must not pass unseen.
const SOURCE: &str = "asm astro bash bat bzl c cc cfg cjs clj cmake cmd conf cpp cs css cts cxx dart el env erl ex exs \
    fish fs go gradle groovy h hcl hh hpp hs htm html ini ipynb java jl js json jsx kt kts lua m md mjs mk ml mm mts nim \
    nix php pl pm properties proto ps1 psm1 py r rb rs s scala sh sol sql svelte svg swift tcl tf toml ts tsx txt vb vbs \
    vue xml yaml yml zig zsh";
const SOURCE_NAMES: &str =
    "makefile gnumakefile dockerfile containerfile justfile rakefile gemfile jenkinsfile";
/// Binary by their nature, whatever their size or mode.
const MEDIA: &str = "avi avif bmp eot flac gif heic ico icns jpeg jpg mkv mov mp3 mp4 ogg otf pdf png psd tif tiff ttf wav webm webp woff woff2";
/// Their interpreters follow no byte-order mark, and go on past what they cannot read.
const SCRIPTS: &str = "bash bat cmd env fish inc ksh php phtml sh zsh";

/// What is far too large is not read at all.
const LARGEST_READ: u64 = LARGEST_TEXT * 16;

/// Whether it is a script that is marked as UTF-16. Its interpreter would read other text than a reviewer does.
pub fn is_wide_script(repo: &Repo, path: &RepoPath, entry: Entry) -> Result<bool> {
    let is_a_script = entry.mode == Mode::Executable
        || path.has_extension(SCRIPTS)
        || !path.name().trim_start_matches('.').contains('.');
    if !is_a_script {
        return Ok(false);
    }
    let blob = repo.blob(entry.id)?;
    let in_lfs =
        LfsPointer::of(entry, &blob).and_then(|pointer| repo.lfs_content(&pointer, LARGEST_TEXT));
    Ok(is_utf_16(&in_lfs.unwrap_or(blob)))
}

/// Why a file that cannot be shown is a gap. `None` if it is plainly binary.
pub fn why_a_gap(
    repo: &Repo,
    path: &RepoPath,
    entry: Entry,
    was_text: bool,
) -> Result<Option<String>> {
    let is_media = path.has_extension(MEDIA);
    let mut size = repo.blob_size(entry.id)?;
    if size > LARGEST_TEXT && is_media {
        return Ok(None);
    }
    let mut bytes = repo
        .blob_within(entry.id, LARGEST_READ)?
        .unwrap_or_default();
    if let Some(pointer) = LfsPointer::of(entry, &bytes) {
        size = pointer.size;
        let content = if size > LARGEST_TEXT {
            repo.lfs_head(&pointer)
        } else {
            repo.lfs_content(&pointer, LARGEST_TEXT)
        };
        match content {
            Some(content) if size <= LARGEST_TEXT || !is_media => bytes = content,
            _ if is_media => return Ok(None),
            _ => {
                return Ok(Some(
                    "is kept in LFS, and its content is not in this clone: run `git lfs fetch`"
                        .into(),
                ));
            }
        }
    }
    if size > LARGEST_TEXT && !is_binary(&bytes) {
        let most = LARGEST_TEXT >> 20;
        return Ok(Some(format!(
            "is larger than the limit of {most} MB for a file that is shown to a reviewer"
        )));
    }
    if is_utf_16(&bytes) && !is_binary(&bytes) {
        return Ok(Some(
            "is marked as UTF-16, but may be read as something else: save it as UTF-8".into(),
        ));
    }
    let head = &bytes[..bytes.len().min(HEAD)];
    let reads_as_text =
        head.starts_with(b"#!") || (!is_media && (is_mostly_printable(head) || is_wide_text(head)));
    let is_source = path.has_extension(SOURCE)
        || SOURCE_NAMES
            .split_whitespace()
            .any(|name| name == path.name());
    let is_program = entry.mode == Mode::Executable && !is_media;
    Ok(
        match (
            is_program,
            is_source || reads_as_text || (was_text && !is_media),
        ) {
            (true, _) => {
                Some("is executable and looks binary, so no reviewer could read it".into())
            }
            (_, true) => {
                Some("should be text but looks binary, so no reviewer could read it".into())
            }
            _ => None,
        },
    )
}

fn is_mostly_printable(bytes: &[u8]) -> bool {
    let printable = bytes
        .iter()
        .filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
        .count();
    printable * 10 > bytes.len() * 9
}

/// UTF-32, or UTF-16 with no mark. It is not decoded, and must not be skipped as binary either.
fn is_wide_text(head: &[u8]) -> bool {
    let narrow = without_nuls(head);
    is_utf_32(head) || (narrow.len() * 4 >= head.len() && is_mostly_printable(&narrow))
}
