//! Files that are not UTF-8: shown as they are, or a gap, and never guessed at.

use serde_json::json;

use crate::support::{World, fake_secret};

fn utf_16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

fn utf_32(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .chars()
        .flat_map(|c| u32::from(c).to_le_bytes())
        .collect()
}

fn commit(w: &World, files: &[(&str, Vec<u8>)]) {
    for (path, bytes) in files {
        w.write(path, bytes);
    }
    w.git("add . && git commit -qm Change");
}

#[test]
fn text_is_shown_as_it_is() {
    let w = World::new();
    commit(
        &w,
        &[
            ("gbk.c", b"char *m = \"\xd5\xcb\";\n".into()),
            ("wide.ps1", utf_16("$m = '账户余额不足'\r\n")),
        ],
    );
    assert_eq!(
        w.json("review", 0)["coverage"]["reviewed"],
        json!(["gbk.c", "wide.ps1"])
    );
    let brief = w.last_brief("adversary");
    assert!(
        brief.contains(r#"char *m = "\xd5\xcb";"#) && brief.contains("$m = '账户余额不足'"),
        "{brief}"
    );
}

#[test]
fn what_cannot_be_shown_faithfully_is_a_gap() {
    let w = World::new();
    let files = [
        (".envrc", b"\xff\xfe\nrm -rf /x\nls\n".into()),
        (
            "appended.bat",
            [utf_16("set a=1\r\n"), b"del /s /q x\r\n".into()].concat(),
        ),
        ("install", b"\xff\xfe\nrm -rf /x\nls\n".into()),
        ("short.sh", b"\xff\xfe\x80\x80;id;\x80\x80".into()),
        ("unmarked.rc", utf_16("VALUE 1\n")[2..].into()),
        ("widest.rc", utf_32("VALUE 1\n")),
    ];
    commit(&w, &files);
    let review = w.json("review", 1);
    assert_eq!(review["coverage"], json!({"reviewed": [], "skipped": []}));
    assert_eq!(review["gaps"].as_array().unwrap().len(), files.len());
    w.refused("HEAD");
}

#[test]
fn no_encoding_hides_a_secret_or_shows_it_to_a_model() {
    let line = format!("T={}\n", fake_secret());
    let w = World::new();
    let files = [
        (
            "appended",
            [utf_16("A=1\r\n"), line.clone().into()].concat(),
        ),
        (
            "latin",
            [b"\xe9".into(), fake_secret().into_bytes()].concat(),
        ),
        (
            "shifted.ini",
            [
                utf_16("A=1\r\n"),
                b"DEBUG=on\n".into(),
                utf_16(&line)[2..].into(),
            ]
            .concat(),
        ),
        ("unmarked", utf_16(&line)[2..].into()),
        ("wide", utf_16(&line)),
        (
            "wide-then-ascii",
            [utf_16(&line), b"echo and more\n".into()].concat(),
        ),
        ("widest", utf_32(&line)),
    ];
    commit(&w, &files);
    let review = w.json("review", 1);
    let paths: Vec<_> = review["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| &finding["path"])
        .collect();
    assert_eq!(json!(paths), json!(files.map(|(path, _)| path)));
    let seen = json!([review, w.calls("")])
        .to_string()
        .replace("\\u0000", "");
    assert!(!w.calls("").is_empty() && !seen.contains(&fake_secret()));
}

#[test]
fn an_input_that_cannot_be_read_names_the_cause() {
    let w = World::new();
    w.commit(&[("a.py", "a = 1\n")]);
    let inputs = [
        (utf_32("# a\n"), "it is UTF-32"),
        (
            utf_16("# a\n")[2..].into(),
            "UTF-16 with no byte-order mark",
        ),
    ];
    for (bytes, cause) in inputs {
        w.write("../input", &bytes);
        for command in ["ingest", "submit", "review --file", "review --intent"] {
            w.rt(&format!("{command} ../input"))
                .exits(2)
                .says(cause)
                .says("save it as UTF-8");
        }
        w.write(".git/redteam/config.toml", &bytes);
        w.rt("status").exits(2).says(cause).says("save it as UTF-8");
        w.clone_config("");
    }

    w.write("../input", b"{\"id\": 1, \"text\": \"caf\xe9\"}\n");
    w.rt("ingest ../input")
        .exits(2)
        .says("input:1:")
        .says("not UTF-8");
    w.rt("submit ../input")
        .exits(2)
        .says(r"input:1: the byte \xe9 is not UTF-8");
    w.write(
        ".git/redteam/config.toml",
        b"[review]\nexclude = ['caf\xe9']\n",
    );
    w.rt("status")
        .exits(2)
        .says(r"config.toml:2: the byte \xe9 is not UTF-8");
    w.write(".git/redteam/config.toml", b"# caf\xe9\n");
    w.rt("review").ok();
}
