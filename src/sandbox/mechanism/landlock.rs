//! Landlock for files and a seccomp filter for sockets: a sandbox that needs nothing installed.
//!
//! Neither can be taken off again, so a second copy of this program puts them on and becomes the command.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::{env, io, process};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Environment;
use crate::base::Command;

const FLAG: &str = "--enter-landlock";
const READABLE: [&str; 3] = ["/proc", "/dev/random", "/dev/urandom"];
const WRITABLE: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// On x86-64 each system call has a second number, with this bit set.
const X32: i64 = 0x4000_0000;

pub fn command(Environment { dir, access, .. }: &Environment) -> Command {
    // This name holds even if the program is replaced while it runs.
    let mut command = Command::new("/proc/self/exe", dir).arg(FLAG).args(access.network.then_some("--network"));
    for (flag, paths) in [("--read", &access.read), ("--write", &access.write)] {
        for path in paths {
            command = command.arg(flag).arg(path);
        }
    }
    command.arg("--")
}

pub fn enter_if_asked() {
    let mut args = env::args_os().skip(1);
    if args.next().is_some_and(|first| first == FLAG) {
        let Err(error) = enter(args);
        let _ = writeln!(io::stderr(), "{error}");
        process::exit(2);
    }
}

fn enter(mut args: impl Iterator<Item = OsString>) -> Result<std::convert::Infallible, Box<dyn Error>> {
    let mut read = Vec::from(READABLE.map(OsString::from));
    let mut write = Vec::from(WRITABLE.map(OsString::from));
    let mut network = false;
    while let Some(flag) = args.next() {
        match flag.to_str() {
            Some("--network") => network = true,
            Some("--read") => read.extend(args.next()),
            Some("--write") => write.extend(args.next()),
            _ => break,
        }
    }
    Ruleset::default()
        // Before version 3, any file could still be truncated.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V3))
        .map_err(|_| "it needs Linux 6.2 or later, with Landlock turned on")?
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(ABI::V3)))?
        .add_rules(path_beneath_rules(write, AccessFs::from_all(ABI::V3)))?
        .restrict_self()?;
    // Root's powers reach past Landlock.
    caps::clear(None, caps::CapSet::Permitted)?;
    seccompiler::apply_filter(&filter(network)?)?;
    Err(process::Command::new(args.next().ok_or("no command was given")?).args(args).exec().into())
}

/// Landlock knows ports but not addresses, so it cannot tell loopback from the world: no socket is allowed.
fn filter(network: bool) -> Result<BpfProgram, Box<dyn Error>> {
    let when = |argument, test, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)?])
    };
    let sockets = if network { vec![when(0, SeccompCmpOp::Eq, libc::AF_UNIX)?] } else { Vec::new() };
    // One of a pair of datagram sockets can still send to any other.
    let of_type = |kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind);
    let pairs = vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
    let mut refused = BTreeMap::from([(libc::SYS_socket, sockets), (libc::SYS_socketpair, pairs)]);
    // A ring can open sockets, and keyrings hold credentials.
    let always = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    refused.extend(always.map(|call| (call, Vec::new())));
    refused.extend(refused.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    Ok(SeccompFilter::new(refused, SeccompAction::Allow, refusal, env::consts::ARCH.try_into()?)?.try_into()?)
}
