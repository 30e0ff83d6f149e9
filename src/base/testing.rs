//! Property tests that try the same cases on every run, and write no file.

use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Runs `test` on `cases` values. If it panics, the failure shows the smallest value found that makes it do so.
#[track_caller]
pub fn for_all<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&values, |value| {
        test(value);
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
}

/// Texts of up to `most` of the pieces.
pub fn text_of(
    pieces: impl IntoIterator<Item = &'static str>,
    most: usize,
) -> impl Strategy<Value = String> {
    vec(select(Vec::from_iter(pieces)), 0..=most).prop_map(|pieces| pieces.concat())
}
