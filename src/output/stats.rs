//! Each reviewer's track record.

use super::style::{indented, table};
use crate::base::{one_line, visible};
use crate::commands::stats::{Reviewer, WARM};

fn block(reviewer: &Reviewer) -> String {
    let number = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.1}"));
    let share =
        |value: Option<f64>| value.map_or("-".into(), |value| format!("{:.0}%", value * 100.0));
    let rows = [
        ("passes", reviewer.passes.to_string()),
        ("findings", reviewer.findings.to_string()),
        ("per 100 lines", number(reviewer.findings_per_100_lines)),
        ("refuted", share(reviewer.refuted_share)),
        ("dismissed", share(reviewer.dismissed_share)),
        (
            "divergence",
            format!(
                "{} of {} second opinions",
                reviewer.divergences, reviewer.second_opinions
            ),
        ),
        ("rounds per sign-off", number(reviewer.rounds_per_sign_off)),
        ("cost", reviewer.cost.to_string()),
    ];
    let warning = if reviewer.warming_up {
        format!(": warming up, with fewer than {WARM} passes")
    } else {
        String::new()
    };
    let rows = table(&rows.map(|(name, value)| vec![name.into(), value]), "  ");
    indented(
        &format!("{}{warning}", visible(&one_line(&reviewer.name))),
        "",
    ) + &rows
}

pub fn text(reviewers: &[Reviewer]) -> String {
    if reviewers.is_empty() {
        return "Still warming up: no reviewer has made a pass here.\n".into();
    }
    reviewers.iter().map(block).collect::<Vec<_>>().join("\n")
}
