//! Below its limit, each kind of input costs no more than its size: the usual size beside ten times that.

use serde_json::json;

use crate::measure::{Timed, medians, report};
use crate::review::instant_reviewer;
use crate::support::{World, lines};

/// Each run starts with no records.
fn review(w: &World, exit: i32) -> Timed<'_> {
    let forget = "rm -rf .git/redteam/journal.jsonl .git/redteam/index && git update-ref -d refs/notes/redteam";
    Timed {
        exit,
        before: Some(forget.into()),
        ..Timed::new(w, "git-redteam diff-from main")
    }
}

/// With a change to review, and a reviewer that says `prose` and then reports `findings`.
fn reporting(prose: &str, findings: &str) -> World {
    let w = World::new();
    let report = format!(
        "{prose}\n```\n{{\"ticket\": \"@\", \"summary\": \"Read.\", \"findings\": [{findings}]}}\n```\n"
    );
    w.write("../report", report);
    let command = json!([
        "sh",
        "-c",
        "cat >/dev/null; sed s/@/$REDTEAM_TICKET/ \"$0\"",
        w.root.join("report")
    ]);
    w.user_config(&format!(
        "[agents.a]\ncommand = {command}\n[roles]\nadversary = 'a'\n[rounds]\nverify = false\n"
    ));
    w.commit(&[("a.py", &lines("a", 1000))]);
    w
}

fn compare(what: &str, make: impl Fn(usize) -> World, command: impl Fn(&World) -> Timed<'_>) {
    let worlds = [1, 10].map(make);
    let [usual, large] = [command(&worlds[0]), command(&worlds[1])];
    let [short, long] = medians(3, [&usual, &large]);
    report(&format!("ten times {what}"), long, "once", short, 10.0);
    println!(
        "    {:.0} MB beside {:.0} MB",
        large.peak_megabytes(),
        usual.peak_megabytes()
    );
}

pub fn ten_times() {
    compare(
        "1 MB of an agent's output",
        |times| reporting(&lines("thought", 50_000 * times), ""),
        |w| review(w, 0),
    );

    let finding = |n: usize| {
        json!({"title": format!("Defect {n}"), "path": "a.py", "quote": format!("a_{n} = {n}")})
            .to_string()
    };
    let findings =
        |times: usize| reporting("", &Vec::from_iter((0..100 * times).map(finding)).join(","));
    compare("100 findings", findings, |w| review(w, 1));
    compare("100 findings that are raised again", findings, |w| Timed {
        before: None,
        ..review(w, 1)
    });

    let markers = |times: usize| {
        let w = World::new();
        instant_reviewer(&w);
        // Ten to a file, or they would be one finding.
        let hits = String::from_iter((0..10).map(|n| format!("<<<<<<< side {n}\n")));
        let paths = Vec::from_iter((0..10 * times).map(|n| format!("f{n}.py")));
        w.blocked(&Vec::from_iter(
            paths.iter().map(|path| (path.as_str(), hits.as_str())),
        ));
        w.commit(&Vec::from_iter(
            paths.iter().map(|path| (path.as_str(), "a = 1\n")),
        ));
        w.sh("cp -R .git ../blocked").ok();
        w
    };
    let blocked_again = Some("rm -rf .git && cp -R ../blocked .git".to_owned());
    compare("100 findings that a check closes", markers, |w| Timed {
        before: blocked_again.clone(),
        ..review(w, 0)
    });

    let flood = |times: usize| {
        let w = World::new();
        instant_reviewer(&w);
        w.commit(&[(
            "a.py",
            &String::from_iter((0..4000 * times).map(|n| format!("<<<<<<< side {n}\n"))),
        )]);
        w
    };
    compare("4,000 built-in hits in a file", flood, |w| review(w, 1));

    let nested = |times: usize| {
        let (open, close) = ("[".repeat(12 * times), "]".repeat(12 * times));
        reporting(
            "",
            &format!("{{\"title\": \"Deep\", \"scenario\": {open}{close}}}"),
        )
    };
    compare("12 levels of nesting", nested, |w| review(w, 1));

    let file = |times: usize| {
        let w = World::new();
        instant_reviewer(&w);
        w.commit(&[("a.py", &lines("a_long_name_for_a_value", 30_000 * times))]);
        w
    };
    compare("a file of 1 MB", file, |w| review(w, 0));

    let note = |times: usize| {
        let w = World::new();
        w.reviewed(&[("a.py", "a = 1\n")]);
        let note = w.git("notes --ref=redteam show HEAD");
        let copy = |n: usize| note.replace("\"nonce\":\"", &format!("\"nonce\":\"{n}")) + "\n";
        w.write(
            "../note",
            String::from_iter((0..500 * times).map(copy)) + &note,
        );
        w.git("notes --ref=redteam add -f -F ../note HEAD");
        w
    };
    compare("a note of 1,000 records", note, crate::hook::hook);
}
