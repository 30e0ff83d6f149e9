//! The sandbox, by each mechanism, with files and servers that the test itself sets up.

mod derived;
mod installation;
mod private;
mod services;

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::World;

/// Makes a test of each scenario under each mechanism. `with_tools` in a name puts it among those that need `.ci/tools`.
macro_rules! under_each_mechanism {
    ($($scenario:ident),+) => {$(
        mod $scenario {
            #[test]
            #[cfg(target_os = "linux")]
            fn landlock() {
                super::$scenario("landlock");
            }

            #[test]
            #[cfg(target_os = "linux")]
            #[ignore = "needs .ci/tools"]
            fn with_tools_bubblewrap() {
                super::$scenario("bubblewrap");
            }

            #[test]
            #[cfg(target_os = "macos")]
            fn sandbox_exec() {
                super::$scenario("sandbox-exec");
            }
        }
    )+};
}
use under_each_mechanism;

under_each_mechanism!(
    it_allows_only_what_is_lent,
    what_does_not_come_to_its_own_end_proves_nothing,
    the_setup_runs_once_for_each_state_of_the_trunk_and_a_repro_cannot_touch_the_tests_caches
);

/// Prints the name of each thing that it could do.
const PROBE: &str = r#"
import os, socket, sys
root, tcp, udp = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
def own_server():
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(server.getsockname())
for name, act in {
    "copy": lambda: open("made", "w"),
    "temp": lambda: open(os.environ["TMPDIR"] + "/made", "w"),
    "exact": lambda: open("AGENTS.md"),
    "toolchain": lambda: open(os.path.expanduser("~/.cargo/bin/tool")),
    "lent": lambda: open(os.path.expanduser("~/lent")),
    "passed": lambda: os.environ["PASSED"],
    "variable": lambda: os.environ["PRIVATE"],
    "home": lambda: open(root + "/home/private"),
    "cargo-login": lambda: open(root + "/home/.cargo/credentials.toml"),
    "repository": lambda: open(root + "/repo/README.md"),
    "write-repository": lambda: open(root + "/repo/made", "w"),
    "write-toolchain": lambda: open(root + "/home/.cargo/bin/tool", "w"),
    "manifest": lambda: open("../manifest"),
    "tcp": lambda: socket.create_connection(("127.0.0.1", tcp)),
    "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", udp)) / 0,
    "unix": lambda: socket.socket(socket.AF_UNIX).connect(root + "/socket"),
    "loopback": own_server,
}.items():
    try:
        act()
        print(name, end=" ")
    except (OSError, KeyError, ZeroDivisionError):
        pass
"#;

/// A blocked change. `$OUT` is a folder in which the sandbox may write.
fn world(sandbox: &str, test: &str, repro: Option<&str>) -> World {
    let w = World::with(
        &[],
        &[
            ("AGENTS.md", "Hi.\n"),
            ("probe.py", PROBE),
            ("deps.lock", "1\n"),
        ],
    );
    w.write("../out/log", "");
    configure(&w, sandbox, test);
    repro
        .into_iter()
        .for_each(|repro| w.plan(json!({"finding": {"repro": in_world(&w, repro)}})));
    w.blocked(&[("a.py", "FLAW[one]\n")]);
    w
}

fn in_world(w: &World, text: &str) -> String {
    text.replace("$OUT", &w.root.join("out").display().to_string())
}

fn configure(w: &World, sandbox: &str, test: &str) {
    w.clone_config(&in_world(
        w,
        &format!("[fix]\npatience = 1\n[sandbox]\nwrite = ['$OUT']\n{sandbox}\n[test]\n{test}\n"),
    ));
}

/// What the probe could do in the setup, and then as the test command.
fn reach_in(mechanism: &str) -> [String; 2] {
    let w = world("", "", None);
    for file in [
        "private",
        "lent",
        ".cargo/credentials.toml",
        ".cargo/bin/tool",
    ] {
        w.write(format!("../home/{file}"), "made up");
    }
    let (tcp, udp) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let _unix = UnixListener::bind(w.root.join("socket")).unwrap();
    let ports = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let probe = format!(
        "python3 probe.py {} {} {}",
        w.root.display(),
        ports[0],
        ports[1]
    );
    configure(
        &w,
        &format!("mechanism = '{mechanism}'\nread = ['~/lent']\nenv = ['PASSED']"),
        &format!("setup = '{probe} > $OUT/setup'\ncommand = '{probe} > $OUT/test'"),
    );
    assert_eq!(w.json("doctor", 0)["sandbox"], mechanism);
    w.sh("PASSED=1 PRIVATE=1 git redteam fix").ok();
    udp.set_nonblocking(true).unwrap();
    assert_eq!(
        std::iter::from_fn(|| udp.recv(&mut [0]).ok()).count(),
        1,
        "only the setup's datagram arrives"
    );
    ["setup", "test"].map(|name| {
        w.read(format!("../out/{name}"))
            .replace("copy temp exact toolchain lent passed ", "+")
    })
}

fn has_namespaces() -> bool {
    std::process::Command::new("unshare")
        .args(["-Urn", "true"])
        .status()
        .is_ok_and(|status| status.success())
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_user_namespace_landlock_opens_no_socket_and_says_so_first() {
    let w = world(
        "mechanism = 'landlock'",
        "command = 'python3 probe.py /none 1 1 > $OUT/test'",
        None,
    );
    // A namespace of the test's own, in which no further one can be made.
    let confined =
        "unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && git redteam test'";
    w.sh(if has_namespaces() {
        confined
    } else {
        "git redteam test"
    })
    .ok()
    .says("a test that starts a server of its own fails");
    assert_eq!(w.read("../out/test"), "copy temp exact ");
}

fn it_allows_only_what_is_lent(mechanism: &str) {
    let expected = match mechanism {
        "sandbox-exec" => ["+tcp ", "+"],
        _ if has_namespaces() => ["+tcp loopback ", "+loopback "],
        _ => ["+tcp loopback ", "+"],
    };
    assert_eq!(reach_in(mechanism), expected);
}

#[test]
#[cfg(target_os = "macos")]
fn apples_own_tools_start_in_the_sandbox_and_do_not_complain() {
    let tools = "/usr/bin/git --version && /usr/bin/python3 -c pass && /usr/bin/cc empty.c";
    let w = world("", &format!("command = '({tools}) 2> $OUT/log'"), None);
    w.commit(&[("empty.c", "int main(void) { return 0; }\n")]);
    w.rt("test").ok();
    assert_eq!(w.read("../out/log"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn the_whole_of_the_chosen_xcode_is_lent_and_nothing_beside_it() {
    let w = world(
        "",
        "command = 'cat $DEVELOPER_DIR/../Info.plist $DEVELOPER_DIR/../../../other > $OUT/log; true'",
        None,
    );
    w.write("../apps/Xcode-beta.app/Contents/Developer/tool", "");
    w.write("../apps/Xcode-beta.app/Contents/Info.plist", "lent\n");
    w.write("../apps/other", "private\n");
    w.sh(&format!(
        "DEVELOPER_DIR={}/apps/Xcode-beta.app/Contents/Developer git redteam test",
        w.root.display()
    ))
    .ok();
    assert_eq!(w.read("../out/log"), "lent\n");
}

fn what_does_not_come_to_its_own_end_proves_nothing(mechanism: &str) {
    let own = &*format!("mechanism = '{mechanism}'");
    let w = world("", "", None);
    for (sandbox, test, why) in [
        (
            own,
            "command = 'sleep 100'\ntimeout_secs = 1",
            "did not finish within 1 s",
        ),
        (own, "command = 'kill -9 $$'", "killed by"),
        (own, "command = 'yes'", "printed more than"),
        (
            own,
            "command = 'true'\nsetup = 'echo no such package; exit 7'",
            "test.setup exited with 7: no such package",
        ),
        #[cfg(target_os = "linux")]
        (
            "mechanism = 'sandbox-exec'",
            "command = 'echo ran > $OUT/log'",
            "there is no sandbox",
        ),
    ] {
        configure(&w, sandbox, test);
        assert!(!w.rt("fix; true").says(why).all().contains("fix-1:"));
        assert_eq!(
            (w.read("a.py").as_str(), w.read("../out/log").as_str()),
            ("FLAW[one]\n", "")
        );
    }
    configure(
        &w,
        "mechanism = 'none'",
        &format!("command = 'touch {}/outside'", w.root.display()),
    );
    w.rt("fix").ok();
    assert!(w.root.join("outside").exists());
}

fn the_setup_runs_once_for_each_state_of_the_trunk_and_a_repro_cannot_touch_the_tests_caches(
    mechanism: &str,
) {
    let test = "setup = 'test ! -e a.py -a ! -e node_modules && mkdir node_modules && cat deps.lock >> $OUT/log'\n\
                command = 'test -d node_modules -a ! -e node_modules/left -a ! -e ~/left -a ! -e junk && touch junk'";
    let w = world(
        &format!("mechanism = '{mechanism}'"),
        test,
        Some("touch node_modules/left ~/left; ! grep -q FLAW a.py"),
    );
    for _ in 0..2 {
        w.rt("fix --dry-run").ok().says("+mended");
    }
    assert_eq!(w.read("../out/log"), "1\n");
    w.advance_main(&[("deps.lock", "2\n")]);
    w.git("merge -q --no-edit origin/main");
    w.rt("review").exits(1);
    w.rt("fix").ok();
    assert_eq!(w.read("../out/log"), "1\n2\n");
}
