//! Files that we write whole: the skill and a plugin. The last line holds a checksum of the rest, by which any release
//! can tell a copy that it may replace or remove from one that somebody has edited.

use serde_json::json;
use sha2::{Digest, Sha256};

const LABEL: &str = "Written by git-redteam, which updates it unless you edit it:";

/// The checksums of the skills that were written with no such line.
const UNSTAMPED_SKILLS: [&str; 2] = ["4af70e00f82f37a7", "c7e9955c0dc926d5"];

pub fn skill() -> String {
    let text = include_str!("skill.md");
    format!("{text}<!-- {LABEL} {} -->\n", checksum(text))
}

/// `fallback` is where our program is, should PATH lack it.
pub fn plugin(template: &str, fallback: Option<&str>) -> String {
    let text = template.replace("FALLBACK_FOLDERS", &json!(fallback.as_slice()).to_string());
    format!("{text}// {LABEL} {}\n", checksum(&text))
}

pub fn is_unedited(text: &str) -> bool {
    let last_line_at = text.trim_end().rfind('\n').map_or(0, |at| at + 1);
    let (body, last_line) = text.split_at(last_line_at);
    last_line.contains(&format!("{LABEL} {}", checksum(body)))
        || UNSTAMPED_SKILLS.contains(&checksum(text).as_str())
}

fn checksum(text: &str) -> String {
    base16ct::lower::encode_string(&Sha256::digest(text)[..8])
}
