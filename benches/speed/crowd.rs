//! Repositories with a great many records.

use std::fmt::Write;

use crate::support::World;

/// Adds `count` passes to the notes of `w`, each on a made-up commit and modelled on the pass at HEAD.
pub fn add_records(w: &World, count: usize) {
    let (head, note) = (
        w.git("rev-parse HEAD"),
        w.git("notes --ref=redteam show HEAD"),
    );
    let pass: serde_json::Value = serde_json::from_str(
        note.lines()
            .find(|line| line.contains("\"kind\":\"pass\""))
            .unwrap(),
    )
    .unwrap();
    let mut rng = fastrand::Rng::with_seed(count as u64);
    let mut stream =
        "commit refs/notes/redteam\ncommitter B <b@example.invalid> 0 +0000\ndata 0\nfrom refs/notes/redteam^0\n"
            .to_owned();
    for n in 0..count {
        let (mut pass, id): (_, String) = (
            pass.clone(),
            (0..head.len()).map(|_| rng.digit(16)).collect(),
        );
        (pass["commit"], pass["story"], pass["prints"]) = (
            id.clone().into(),
            format!("story-{}", n / 5).into(),
            vec![rng.u32(..)].into(),
        );
        pass["coverage"]["reviewed"] = vec![format!("file-{}.c", n % 3000)].into();
        let line = format!("{pass}\n");
        let _ = write!(
            stream,
            "M 100644 inline {}/{}/{}\ndata {}\n{line}",
            &id[..2],
            &id[2..4],
            &id[4..],
            line.len()
        );
    }
    w.write("../stream", stream);
    w.git("fast-import --quiet < ../stream");
}
