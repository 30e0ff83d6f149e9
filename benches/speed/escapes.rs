//! `stats` on a long trunk, all of it reviewed.

use std::fmt::Write;
use std::time::Instant;

use serde_json::{Value, json};

use crate::measure::{Timed, medians, report};
use crate::review::instant_reviewer;
use crate::support::World;

const COMMITS: usize = 10_000;
const FILES: usize = 200;
const LINES: usize = 100;
/// One commit in so many mends the line that an earlier one wrote.
const FIX_EVERY: usize = 25;

/// Each commit changes one line of one file.
fn add_commits(w: &World) {
    let mut files = vec![vec![0; LINES]; FILES];
    let mut stream = String::new();
    for n in 1..=COMMITS {
        let (subject, place) = match n % FIX_EVERY {
            0 => ("Fix a value", n - 10),
            _ => ("Set a value", n),
        };
        let file = place % FILES;
        files[file][place / FILES] = n;
        let line = |(at, value): (usize, &usize)| format!("value_{file}_{at} = {value}\n");
        let text = String::from_iter(files[file].iter().enumerate().map(line));
        let from = if n == 1 { "from refs/heads/work\n" } else { "" };
        let _ = write!(
            stream,
            "commit refs/heads/long\ncommitter B <b@example.invalid> {} +0000\ndata {}\n{subject}\n{from}\
             M 100644 inline src/{file}.py\ndata {}\n{text}\n",
            2_000_000_000 + n,
            subject.len(),
            text.len()
        );
    }
    w.write("../stream", stream);
    w.git("fast-import --quiet < ../stream");
}

/// A pass for each of those commits, modelled on the one at HEAD.
fn add_passes(w: &World) {
    let note = w.git("notes --ref=redteam show HEAD");
    let line = note.lines().find(|line| line.contains("\"kind\":\"pass\""));
    let mut pass: Value = serde_json::from_str(line.unwrap()).unwrap();
    let mut stream =
        "commit refs/notes/redteam\ncommitter B <b@example.invalid> 0 +0000\ndata 0\nfrom refs/notes/redteam^0\n"
            .to_owned();
    let log = w.git("log --reverse --format='%H %T' --name-only work..long");
    let words = Vec::from_iter(log.split_whitespace());
    for (n, &[id, tree, path]) in words.as_chunks().0.iter().enumerate() {
        pass["base"] = pass["commit"].clone();
        pass["trunk"] = pass["commit"].clone();
        pass["base_tree"] = pass["tree"].clone();
        pass["commit"] = json!(id);
        pass["tree"] = json!(tree);
        pass["story"] = json!(format!("story-{n}"));
        pass["prints"] = json!([n]);
        pass["reports"] = json!([]);
        pass["coverage"]["reviewed"] = json!([path]);
        let line = format!("{pass}\n");
        let name = format!("{}/{}/{}", &id[..2], &id[2..4], &id[4..]);
        let _ = write!(
            stream,
            "M 100644 inline {name}\ndata {}\n{line}",
            line.len()
        );
    }
    w.write("../stream", stream);
    w.git("fast-import --quiet < ../stream");
}

pub fn second_stats() {
    let w = World::new();
    instant_reviewer(&w);
    w.reviewed(&[("a.py", "a = 1\n")]);
    add_commits(&w);
    add_passes(&w);
    w.git("switch -q long && git push -q --no-verify origin long:main && git gc -q");
    w.rt("status").ok();
    let once = |what: &str| {
        let started = Instant::now();
        let stats = w.json("stats", 0);
        let escapes = stats["escapes"].as_array().unwrap();
        assert_eq!(escapes.len(), COMMITS / FIX_EVERY);
        assert!(escapes.iter().all(|escape| escape["cause"] == "missed"));
        println!("  {what}: {:.1} s", started.elapsed().as_secs_f64());
    };
    once("the first stats");
    let stats = Timed::new(&w, "git-redteam stats");
    let [ours, log] = medians(20, [&stats, &Timed::new(&w, "git log -p -100")]);
    let what = format!(
        "a second, on {COMMITS} reviewed commits with {} escapes",
        COMMITS / FIX_EVERY
    );
    report(&what, ours, "git log -p -100", log, 1.0);
    w.reviewed(&[("b.py", "b = 1\n")]);
    w.pushes("HEAD:main");
    once("the first after another review and push");
}
