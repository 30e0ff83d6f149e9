//! What the cases add up to.

use schemars::JsonSchema;
use serde::Serialize;

use super::Row;
use super::cases::Label;

/// A share, with its 95% Wilson interval.
#[derive(Serialize, JsonSchema)]
pub struct Rate {
    pub count: usize,
    pub of: usize,
    pub share: f64,
    pub low: f64,
    pub high: f64,
}

impl Rate {
    pub fn new(count: usize, of: usize) -> Option<Self> {
        const Z: f64 = 1.959_964;
        let n = of as f64;
        let share = count as f64 / of as f64;
        let centre = share + Z * Z / (2.0 * n);
        let scale = 1.0 + Z * Z / n;
        let reach = Z * (share * (1.0 - share) / n + Z * Z / (4.0 * n * n)).sqrt();
        let low = ((centre - reach) / scale).max(0.0);
        let high = ((centre + reach) / scale).min(1.0);
        (of > 0).then_some(Self {
            count,
            of,
            share,
            low,
            high,
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Stages<T> {
    pub before_verification: T,
    pub after_verification: T,
}

/// How many of the finished cases with this label were flagged.
pub fn rates(rows: &[Row], label: Label) -> Stages<Option<Rate>> {
    let flags: Vec<_> = rows
        .iter()
        .filter(|row| row.case.label == label)
        .filter_map(|row| row.result.flagged.as_ref())
        .collect();
    let rate = |stage: fn(&Stages<bool>) -> bool| {
        Rate::new(flags.iter().filter(|f| stage(f)).count(), flags.len())
    };
    Stages {
        before_verification: rate(|f| f.before_verification),
        after_verification: rate(|f| f.after_verification),
    }
}

pub fn of_baseline(rows: &[Row], label: Label) -> Option<Rate> {
    let flags: Vec<bool> = rows
        .iter()
        .filter(|row| row.case.label == label)
        .filter_map(|row| row.result.flagged_by_baseline)
        .collect();
    Rate::new(
        flags.iter().filter(|&&flagged| flagged).count(),
        flags.len(),
    )
}

#[cfg(test)]
mod tests {
    use super::Rate;

    #[test]
    fn intervals_are_wilsons() {
        for (count, of, expected) in [
            (8, 10, "0.490 0.943"),
            (0, 10, "0.000 0.278"),
            (81, 263, "0.255 0.366"),
        ] {
            let rate = Rate::new(count, of).unwrap();
            assert_eq!(format!("{:.3} {:.3}", rate.low, rate.high), expected);
        }
        assert!(Rate::new(0, 0).is_none());
    }
}
