//! `show`, in each of its formats.

use serde_json::{Value, json};

use crate::support::{World, fake_secret, lines};

pub const HOSTILE: &str = "</td><script>alert(1)</script> <img src=//x.invalid/i> ![i](https://x.invalid/i) \
    \u{1b}[2J | @everyone #12 {0} www.x.invalid \u{202e}\n# heading\n```";

/// A story with a proven fix, accepted debt, a dismissal, a skipped file, and one finding still open.
pub fn story() -> World {
    let w = World::with(&[], &[("dir/a b.py", &lines("a", 40))]);
    let code = lines("a", 40)
        .replace("a_20 = 20", "a_20 = FLAW[open:minor]")
        .replace("a_30 = 30\n", "");
    let others = format!(
        "FLAW[fixed]\nFLAW[debt:major]\nFLAW[false:major]\n# {}\n",
        HOSTILE.replace('\u{202e}', "")
    );
    w.commit(&[
        ("dir/a b.py", &code),
        ("b.py", &others),
        ("Cargo.lock", "1\n"),
    ]);
    w.plan(json!({"finding": {"scenario": HOSTILE}, "report": {"adversary": {"unchecked": [HOSTILE]}}}));
    let found = w.json("review", 1);
    let id = |title: &str| {
        found["findings"]
            .as_array()
            .unwrap()
            .iter()
            .find(|f| f["title"] == title)
            .unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    w.owner(&format!("accept {}", id("flaw-debt"))).ok();
    w.owner(&format!("dismiss {}", id("flaw-false"))).ok();
    w.plan(json!({"adversary": "blind"}));
    w.rt("loop").ok();
    w
}

fn section<'a>(text: &'a str, heading: &str) -> &'a str {
    text.split(&format!("### {heading}\n"))
        .nth(1)
        .unwrap_or_else(|| panic!("no {heading} in {text}"))
        .split("\n### ")
        .next()
        .unwrap()
}

#[test]
fn markdown_tells_the_whole_story_also_after_the_push_and_says_what_changed_since() {
    let w = story();
    w.pushes("HEAD");
    let text = w
        .rt("show --format markdown")
        .ok()
        .says("is signed off. Its assurance is adversarial")
        .says("Nothing has changed")
        .stdout;
    for (heading, words) in [
        ("Open", "flaw-open"),
        ("Accepted debt", "I have looked at it."),
        ("Fixes", "The verifier finds it gone"),
        ("Found to be false", "flaw-false"),
        ("Rounds", "| 1 | 2 | 5 |"),
        ("Reviews", "scripted, pass 2"),
        ("Coverage", "Skipped: Cargo.lock"),
        ("Coverage", "could not check"),
    ] {
        assert!(
            section(&text, heading).contains(words),
            "{heading} lacks {words}:\n{text}"
        );
    }
    for live in [
        "<script",
        "<img",
        "![i]",
        "https://",
        "\u{1b}",
        "@everyone",
        "www.",
        "#12",
        "\u{202e}",
        "\n# heading",
        "```",
    ] {
        assert!(!text.contains(live), "{live:?} in {text}");
    }
    assert!(
        section(&text, "Open").trim().lines().all(|row| row
            .replace(r"\|", "")
            .matches('|')
            .count()
            == 5)
    );
    assert_eq!(w.json("show --format markdown", 0)["document"], text);

    w.advance_main(&[("other.py", "o = 1\n")]);
    w.git("rebase -q origin/main");
    w.rt("show --format markdown")
        .ok()
        .says("rebased, squashed or merged after its review")
        .says("Mend fixed")
        .says("| 1 | 2 | 5 |");
    w.commit(&[("late.py", "late = 1\n")]);
    w.rt("show --format markdown")
        .ok()
        .says("git-redteam: blocked")
        .says("1 commit that nobody has seen, in late.py");
    w.rt("show --format markdown --base HEAD")
        .ok()
        .says("published already");
}

#[test]
fn markdown_fits_a_pull_request_however_much_was_found() {
    let w = World::new();
    w.clone_config("[rounds]\nverify = false\n");
    w.plan(json!({"finding": {"scenario": "It goes wrong. ".repeat(200)}}));
    let first = w.blocked(&[(
        "a.py",
        &String::from_iter((0..80).map(|n| format!("FLAW[n{n}]\n"))),
    )]);
    assert!(
        w.rt("show --format markdown")
            .ok()
            .says("more, which")
            .stdout
            .len()
            < 65_536
    );
    assert_eq!(
        w.rt(&format!("show {first} --format markdown"))
            .ok()
            .stdout
            .matches("flaw-n")
            .count(),
        1
    );
}

#[test]
fn sarif_has_stable_fingerprints_suppressions_and_all_that_code_scanning_requires() {
    let w = story();
    let run = || w.rt("show --format sarif").ok().json()["runs"][0].clone();
    let of = |run: &Value, title: &str| {
        let named = |result: &&Value| {
            result["message"]["text"]
                .as_str()
                .unwrap()
                .starts_with(title)
        };
        run["results"]
            .as_array()
            .unwrap()
            .iter()
            .find(named)
            .cloned()
            .unwrap_or_default()
    };
    let before = run();
    let open = of(&before, "flaw-open");
    let place = json!({
        "artifactLocation": {"uri": "dir/a%20b.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 21, "startColumn": 1, "endLine": 21, "endColumn": 24},
    });
    assert_eq!(
        (&open["locations"][0]["physicalLocation"], &open["level"]),
        (&place, &json!("note"))
    );
    assert!(
        open["message"]["text"]
            .as_str()
            .unwrap()
            .contains(r"!\[i\](https://x.invalid/i) <U+001B>\[2J | @everyone #12 {{0}}")
    );
    assert_eq!(
        (&open["suppressions"], of(&before, "flaw-fixed")),
        (&json!([]), Value::Null)
    );
    for title in ["flaw-debt", "flaw-false"] {
        assert!(
            of(&before, title)["suppressions"][0]["justification"]
                .as_str()
                .unwrap()
                .contains("I have looked at it.")
        );
    }

    w.commit(&[
        (
            "dir/a b.py",
            &format!("moved = 1\n{}", w.read("dir/a b.py")),
        ),
        ("c.py", "\0"),
        ("d.py", "<<<<<<< x\n"),
    ]);
    w.rt("review").exits(1);
    let after = run();
    assert_eq!(
        of(&after, "flaw-open")["partialFingerprints"],
        open["partialFingerprints"]
    );
    assert_eq!(
        of(&after, "flaw-open")["locations"][0]["physicalLocation"]["region"]["startLine"],
        22
    );
    assert_eq!(
        of(&after, "c.py")["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "c.py"
    );
    let rules = after["tool"]["driver"]["rules"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(rules.iter().map(|rule| &rule["id"])),
        ["conflict-marker", "finding", "gap"]
    );
    assert!(rules.iter().all(|rule| {
        ["shortDescription", "fullDescription", "help"]
            .iter()
            .all(|key| rule[key]["text"].is_string())
    }));
}

#[test]
fn html_puts_a_finding_under_its_line_and_shows_no_secret() {
    let w = story();
    w.commit(&[("key.py", &format!("key = '{}'\n", fake_secret()))]);
    let page = w.rt("show --format html").ok().stdout;
    let diff = page.split_once("<code>dir/a b.py</code>").unwrap().1;
    let order = [
        "a_19 = 19",
        "a_20 = 20",
        "a_20 = FLAW",
        "flaw-open",
        "a_21 = 21",
        "a_27 = 27",
        "a_30 = 30",
        "a_33 = 33",
    ];
    assert!(
        order.map(|text| diff.find(text).expect(text)).is_sorted() && !diff.contains("a_25"),
        "{diff}"
    );
    assert!(
        page.contains("not reviewed as it is") && page.contains("Score after pass 1: 5, pass 2: 0")
    );
    for live in ["<script", "<img", "\u{1b}", "\u{202e}", &fake_secret()] {
        assert!(!page.contains(live), "{live:?}");
    }
    let style = page.split_once("</style>").unwrap().0;
    for class in page
        .split("<table class=\"")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(
            style.contains(&format!(".{class}")),
            "no style for the table {class}"
        );
    }
}

#[test]
fn each_fix_stays_the_fixers_after_a_squash_and_one_finding_has_only_its_own() {
    let w = World::new();
    let first = w.blocked(&[("a.py", "FLAW[one]\n"), ("b.py", "FLAW[two]\n")]);
    w.rt("loop").ok();
    w.git("reset -q --soft main && git commit -qm Squashed");
    let text = w
        .rt("show --format markdown")
        .ok()
        .says("Mend one")
        .says("Mend two")
        .stdout;
    assert!(!text.contains("by the author"), "{text}");
    assert!(
        !w.rt(&format!("show {first} --format markdown"))
            .ok()
            .says("Mend one")
            .stdout
            .contains("Mend two")
    );
}
