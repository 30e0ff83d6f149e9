//! The score after each pass, as bars.

use maud::{Markup, html};

use crate::rules::Round;

const WIDTH: f64 = 320.0;
/// Of the tallest bar. Its score stands above it, and its pass below.
const TALLEST: f64 = 84.0;
const FLOOR: f64 = 104.0;
/// More bars than this would leave no room for their labels.
const MOST: usize = 12;

pub fn scores(rounds: &[Round]) -> Markup {
    let rounds = &rounds[rounds.len().saturating_sub(MOST)..];
    let unit = TALLEST
        / rounds
            .iter()
            .map(|round| round.score)
            .max()
            .unwrap_or(0)
            .max(1) as f64;
    let step = WIDTH / rounds.len().max(3) as f64;
    let said = Vec::from_iter(
        rounds
            .iter()
            .map(|round| format!("pass {}: {}", round.pass, round.score)),
    )
    .join(", ");
    html! {
        figure {
            svg viewBox="0 0 320 126" role="img" aria-label={ "Score after " (said) } {
                @for (at, round) in rounds.iter().enumerate() {
                    @let middle = (at as f64 + 0.5) * step;
                    @let width = (step * 0.6).min(44.0);
                    @let whole = round.score as f64 * unit;
                    @let major = round.major as f64 * unit;
                    rect.critical x=(middle - width / 2.0) y=(FLOOR - whole + major) width=(width) height=(whole - major) {}
                    rect.major x=(middle - width / 2.0) y=(FLOOR - whole) width=(width) height=(major) {}
                    text.score x=(middle) y=(FLOOR - whole - 6.0) { (round.score) }
                    text x=(middle) y=(FLOOR + 16.0) { @if rounds.len() <= 6 { "pass " } (round.pass) }
                }
                line x1="0" x2=(WIDTH) y1=(FLOOR) y2=(FLOOR) {}
            }
            figcaption.muted { span.key.critical {} "3 for each open critical " span.key.major {} "1 for each major" }
        }
    }
}
