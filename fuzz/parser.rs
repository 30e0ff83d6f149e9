//! Fuzzes the parser that `PARSER` names.
#![no_main]

use git_redteam::properties;

static PROPERTY: std::sync::LazyLock<properties::Property> = std::sync::LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    properties::ALL
        .into_iter()
        .find(|(name, _)| *name == wanted)
        .expect("PARSER names no folder of fuzz/seeds")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    PROPERTY(input);
});
