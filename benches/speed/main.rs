//! Times the product beside the git commands that its targets are stated in.
//!
//! `cargo bench -- WORD` runs the cases whose name holds WORD. Those on real history need
//! `REDTEAM_BENCH_GIT`, the path of a clone of git/git, and are passed over without it.

mod attempt;
mod carry;
mod crowd;
mod escapes;
mod growth;
mod hook;
mod ingest;
mod measure;
mod real;
mod review;
mod scale;
mod server;
mod story;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;

const CASES: &[(&str, fn())] = &[
    ("hook", hook::signed_off),
    ("managers", hook::beside_managers),
    ("pre-receive", server::pre_receive),
    ("carry", carry::rebased),
    ("real merges", carry::real_merges),
    ("second round", review::second_round),
    ("large range", review::large_range),
    ("ingest", ingest::large_report),
    ("attempt", attempt::one_class),
    ("six findings", story::six_findings),
    ("many records", scale::many_records),
    ("many candidates", scale::many_candidates),
    ("many tags", scale::many_tags),
    ("refused tags", scale::refused_tags),
    ("sync", scale::sync_beside_branches),
    ("first index", scale::first_index),
    ("ten files", scale::ten_files),
    ("checks", scale::checks),
    ("story list", scale::board),
    ("escapes", escapes::second_stats),
    ("growth", growth::ten_times),
];

fn main() {
    let words: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    for (name, case) in CASES
        .iter()
        .filter(|(name, _)| words.is_empty() || words.iter().any(|word| name.contains(word)))
    {
        println!("{name}");
        case();
    }
}
