//! macOS's own sandbox, through `sandbox-exec`. It has never been run on a Mac.

use std::ffi::OsString;

use super::Environment;
use crate::base::Command;

/// Another process's environment may hold an API key. `process-info` shows it, which `deny default` leaves open, and so
/// does the sysctl `kern.procargs2`. Java asks about the processor by writing to a sysctl, and PostgreSQL needs
/// System V memory. Of the terminals, only those that the command has opened itself are allowed.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(allow process-exec process-fork file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "vm.")
  (sysctl-name-prefix "sysctl.") (sysctl-name-prefix "net.routetable.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname") (sysctl-name "kern.ngroups")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "kern.version"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
(allow ipc-sysv-shm ipc-sysv-sem)
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx")
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

/// macOS has one loopback for all, so this also reaches the user's own services.
const LOOPBACK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

/// Names and certificates. `com.apple.SecurityServer` stays closed, since it also serves the keychain.
const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.dnssd.service")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

pub fn command(Environment { dir, access, .. }: &Environment) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec", dir);
    let mut profile = BASE.to_owned();
    if access.network {
        profile += NETWORK;
    }
    if access.network || access.loopback {
        profile += LOOPBACK;
    }
    let read = access.read.iter().map(|path| ("file-read*", path));
    let write = access
        .write
        .iter()
        .map(|path| ("file-read* file-write*", path));
    // Paths go in as parameters, so that none can be read as a rule.
    for (number, (rights, path)) in read.chain(write).enumerate() {
        profile += &format!("(allow {rights} (subpath (param \"P{number}\")))\n");
        if number >= access.read.len() {
            let socket = format!("unix-socket (subpath (param \"P{number}\"))");
            profile += &format!("(allow network-bind network-inbound (local {socket}))\n");
            profile += &format!("(allow network-outbound (remote {socket}))\n");
        }
        let mut parameter = OsString::from(format!("P{number}="));
        parameter.push(path);
        command = command.arg("-D").arg(parameter);
    }
    command.args(["-p", &profile])
}
