//! What came of trying the stories merged together.

use itertools::Itertools;

use super::style::{GOOD, WARY, indented, labelled};
use crate::base::{count, one_line, some_of};
use crate::commands::stories::together::{Clash, Together};

pub fn text(together: &Together) -> String {
    let Together {
        trunk,
        stories,
        tested,
        clashes,
    } = together;
    let tried = format!("{} on the trunk at {trunk:.7}", some_of(stories, 5));
    let mut text = if clashes.is_empty() {
        let tests = if tested == stories {
            ", and no test breaks"
        } else {
            ""
        };
        labelled(
            GOOD,
            "together",
            &one_line(&format!("{tried}: no conflict{tests}")),
        )
    } else {
        labelled(WARY, "together", &one_line(&format!("{tried}:")))
    };
    let mut say = |line: String| text += &indented(&one_line(&line), "  ");

    let conflicts = clashes.iter().filter(|clash| !clash.conflicts.is_empty());
    let conflicts = conflicts.sorted_by_key(|clash| &clash.conflicts);
    for (paths, alike) in &conflicts.chunk_by(|clash| &clash.conflicts) {
        let pairs = alike.map(who).collect_vec();
        say(format!(
            "Conflict in {}: {}.",
            some_of(paths, 3),
            some_of(pairs, 6)
        ));
    }
    for clash in clashes
        .iter()
        .filter(|clash| !clash.broken_tests.is_empty())
    {
        say(format!(
            "{} breaks {}: {}.",
            who(clash),
            count(clash.broken_tests.len(), "test"),
            some_of(&clash.broken_tests, 3)
        ));
    }
    let untested = stories.iter().filter(|story| !tested.contains(story));
    if tested.is_empty() {
        say("No test ran on them together.".into());
    } else if tested != stories {
        say(format!(
            "Not tested with the others, for a conflict or a change of packages: {}.",
            some_of(untested, 5)
        ));
    }
    if !clashes.is_empty() {
        say("This blocks no story. Once the trunk has one side, bring the other up to date and run `git redteam loop` in it.".into());
    }
    text
}

fn who(clash: &Clash) -> String {
    match &clash.stories[..] {
        [only] => format!("{only} with the trunk"),
        stories => stories.join(" with "),
    }
}
