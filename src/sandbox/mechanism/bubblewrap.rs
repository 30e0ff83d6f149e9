//! Bubblewrap: namespaces in which only what was allowed exists, with a loopback network of their own.

use std::sync::LazyLock;

use super::{Environment, Mechanism, NOBODY};
use crate::base::{Command, os};

/// Not the cgroup namespace: in one, Java cannot find its limits under `/sys/fs/cgroup`, and Gradle does not start.
const ISOLATION: &str = "--unshare-user-try --unshare-ipc --unshare-pid --unshare-uts --die-with-parent --new-session \
    --cap-drop ALL --proc /proc --dev /dev --tmpfs /tmp";

/// Root can use bubblewrap without them.
pub static HAS_USER_NAMESPACES: LazyLock<bool> = LazyLock::new(|| {
    os::find_program("bwrap").is_some_and(|program| {
        let trial = [
            "--unshare-user",
            "--ro-bind",
            "/",
            "/",
            "/bin/sh",
            "-c",
            ":",
        ];
        let output = Command::new(program, "/".as_ref()).args(trial).run();
        output.is_ok_and(|output| output.status.success())
    })
});

/// `None` where it is not installed.
pub fn command(Environment { dir, access, .. }: &Environment) -> Option<Command> {
    let program = os::find_program("bwrap")?;
    let mut command = Command::new(program, dir)
        .args(ISOLATION.split(' '))
        .args((!access.network).then_some("--unshare-net"));
    if Mechanism::Bubblewrap.disguises_root() {
        let id = NOBODY.to_string();
        command = command.args(["--uid", &id, "--gid", &id]);
    }
    for (link, target) in access.unbound_links() {
        command = command.arg("--symlink").args([target, link]);
    }
    for path in &access.read {
        command = command.arg("--ro-bind-try").args([path, path]);
    }
    for path in &access.write {
        command = command.arg("--bind").args([path, path]);
    }
    Some(
        command
            .args(["--remount-ro", "/", "--chdir"])
            .arg(dir)
            .arg("--"),
    )
}
