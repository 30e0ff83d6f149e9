//! macOS's own sandbox, through `sandbox-exec`. It has never been run on a Mac.

use std::ffi::OsString;

use super::Environment;
use crate::base::Command;

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"#;

const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"#;

pub fn command(Environment { dir, access, .. }: &Environment) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec", dir);
    let mut profile = [BASE, if access.network { NETWORK } else { "" }].concat();
    let read = access.read.iter().map(|path| ("file-read*", path));
    let write = access.write.iter().map(|path| ("file-read* file-write*", path));
    // Paths go in as parameters, so that none can be read as a rule.
    for (number, (rights, path)) in read.chain(write).enumerate() {
        profile += &format!("(allow {rights} (subpath (param \"P{number}\")))\n");
        let mut parameter = OsString::from(format!("P{number}="));
        parameter.push(path);
        command = command.arg("-D").arg(parameter);
    }
    command.args(["-p", &profile])
}
