//! The HTML page in Chromium. Its screenshots are left in the target folder's `tmp/screenshots`.

use std::process::Command;

use crate::reports::story;
use crate::support::{Run, tools};

#[test]
#[ignore = "needs .ci/tools"]
fn the_page_is_inert_has_two_themes_fits_a_phone_and_works_by_keyboard() {
    let w = story();
    w.rt("show --format html > ../page.html").ok();
    let mut node = Command::new("node");
    node.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/e2e/with_tools/browser.js"
    ))
    .arg(w.root.join("page.html"));
    node.arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/screenshots"));
    Run::of(
        "browser.js",
        node.env("NODE_PATH", tools().join("playwright/node_modules"))
            .env("HOME", w.root.join("home")),
    )
    .ok();
}
