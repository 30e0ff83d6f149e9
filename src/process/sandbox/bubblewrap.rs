//! Bubblewrap: namespaces in which only what was allowed exists, with a loopback network of their own.

use super::Cell;
use crate::process::{Command, os};

const WALLS: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev --tmpfs /tmp";

pub fn command(Cell { dir, reach, .. }: &Cell) -> Result<Command, String> {
    let program = os::find_program("bwrap").ok_or("bubblewrap is not installed")?;
    let mut command = Command::new(program, dir).args(WALLS.split(' ')).args(reach.network.then_some("--share-net"));
    let is_bound = |path: &std::path::Path| reach.read.contains(path) || reach.write.contains(path);
    for (link, target) in reach.links.iter().filter(|(link, _)| !link.ancestors().any(is_bound)) {
        command = command.arg("--symlink").args([target, link]);
    }
    for path in &reach.read {
        command = command.arg("--ro-bind-try").args([path, path]);
    }
    for path in &reach.write {
        command = command.arg("--bind").args([path, path]);
    }
    Ok(command.args(["--remount-ro", "/", "--chdir"]).arg(dir).arg("--"))
}
