//! `doctor`.

use super::CommandOutput;
use crate::base::{Result, one_line};
use crate::checks::mask;
use crate::git::Repo;
use crate::output::style::table;
use crate::setup::doctor;

pub fn run() -> Result<CommandOutput> {
    let mut checkup = doctor::examine(&Repo::discover()?)?;
    for problem in &mut checkup.problems {
        problem.what = mask(&problem.what).into_owned();
    }

    let mut rows = Vec::new();
    let mut row = |label: &str, text: String| rows.push(vec![label.to_owned(), text]);
    for hook in &checkup.worktrees {
        let state = match (hook.reached, hook.ran) {
            (true, true) => "reached",
            (true, false) => "named in lefthook's config",
            (false, _) => "not reached",
        };
        row("hook", format!("{state} in {}", hook.path.display()));
    }
    row("reviewer", checkup.reviewer.clone().unwrap_or_else(|| "none".into()));
    if let Some(mechanism) = &checkup.sandbox {
        row("sandbox", mechanism.to_string());
    }
    row(
        "tests",
        checkup.tests.as_deref().map_or("none are set; `git redteam test --save` finds them".into(), one_line),
    );
    if let Some(disk) = &checkup.disk {
        let [own, all] = [disk.bytes, disk.bytes_of_all_repositories].map(|bytes| bytes.div_ceil(1_000_000));
        row(
            "disk",
            format!("{own} MB of copies and caches, {all} MB with other repositories', in {}", disk.folder.display()),
        );
    }
    for path in &checkup.config_files {
        row("config", path.display().to_string());
    }
    if let Some(source) = &checkup.policy {
        row("policy", source.clone());
    }
    let settings = checkup.gate.iter().filter_map(|gate| gate.as_object()).flatten();
    for (key, value) in settings.filter(|(_, value)| !value.is_null()) {
        row("", format!("gate.{key} = {value}"));
    }

    let headline = if checkup.gated { "A push needs a sign-off." } else { "The gate is not in force." };
    let problems = checkup.problems.iter().map(|p| format!("\nproblem: {}\n   cure: {}\n", p.what, p.cure));
    let text = format!("{headline}\n\n{}{}", table(&rows, "  "), String::from_iter(problems));
    CommandOutput::new((!checkup.gated).into(), &checkup, text)
}
