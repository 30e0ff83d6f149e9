//! Landlock for files and a seccomp filter for sockets: a sandbox that needs nothing installed.
//!
//! Neither can be taken off again, so a second copy of this program puts them on and becomes the command.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, io, process};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{Environment, namespaces};
use crate::base::Command;

const FLAG: &str = "--enter-landlock";
const READABLE: [&str; 3] = ["/proc", "/dev/random", "/dev/urandom"];
const WRITABLE: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// On x86-64 each system call has a second number, with this bit set.
const X32: i64 = 0x4000_0000;

/// Many systems forbid them, and one that fails half-way leaves a process that cannot write. So it is tried first.
static HAS_NAMESPACES: LazyLock<bool> = LazyLock::new(|| {
    let trial = Command::new("/proc/self/exe", Path::new("/")).args([
        FLAG,
        "--namespaces",
        "--read",
        "/",
        "--",
    ]);
    trial
        .args(["/bin/sh", "-c", ":"])
        .run()
        .is_ok_and(|output| output.status.success())
});

/// Whether the kernel can keep a command from the unix sockets outside its own folders.
fn confines_unix_sockets() -> bool {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::ResolveUnix)
        .is_ok()
}

pub fn shortcoming() -> Option<&'static str> {
    if !*HAS_NAMESPACES {
        Some(
            "this system allows no user namespace, so under Landlock a test that starts a server of its own fails",
        )
    } else if !confines_unix_sockets() {
        Some(
            "under Landlock on this kernel, a test that opens a unix socket fails; it works once bubblewrap is installed",
        )
    } else {
        None
    }
}

pub fn command(Environment { dir, access, .. }: &Environment) -> Command {
    // This name holds even if the program is replaced while it runs.
    let mut command = Command::new("/proc/self/exe", dir).arg(FLAG);
    if access.network {
        command = command.arg("--network");
    } else if *HAS_NAMESPACES {
        command = command.arg("--namespaces");
    }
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Network {
    None,
    /// In a namespace that has nothing else.
    Loopback,
    Open,
}

fn enter(
    mut args: impl Iterator<Item = OsString>,
) -> Result<std::convert::Infallible, Box<dyn Error>> {
    let mut read = Vec::from(READABLE.map(OsString::from));
    let mut write = Vec::from(WRITABLE.map(OsString::from));
    let mut network = Network::None;
    while let Some(flag) = args.next() {
        match flag.to_str() {
            Some("--network") => network = Network::Open,
            Some("--namespaces") => network = Network::Loopback,
            Some("--read") => read.extend(args.next()),
            Some("--write") => write.extend(args.next()),
            _ => break,
        }
    }
    if network == Network::Loopback {
        namespaces::enter()?;
        write.extend(namespaces::own_devices(&[&read[..], &write].concat()));
    }
    Ruleset::default()
        // Before version 3, any file could still be truncated.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V3))
        .map_err(|_| "it needs Linux 6.2 or later, with Landlock turned on")?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::ResolveUnix)?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(ABI::V3)))?
        .add_rules(path_beneath_rules(
            write,
            AccessFs::from_all(ABI::V3) | AccessFs::ResolveUnix,
        ))?
        .restrict_self()?;
    // Root's powers reach past Landlock.
    caps::clear(None, caps::CapSet::Permitted)?;
    seccompiler::apply_filter(&filter(network)?)?;
    Err(
        process::Command::new(args.next().ok_or("no command was given")?)
            .args(args)
            .exec()
            .into(),
    )
}

/// Landlock knows ports but not addresses, so only a namespace can tell loopback from the world.
fn filter(network: Network) -> Result<BpfProgram, Box<dyn Error>> {
    let condition = |argument, test, value: i32| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let when = |argument, test, value| SeccompRule::new(vec![condition(argument, test, value)?]);
    let mut families = Vec::new();
    if network != Network::None {
        families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
    }
    if confines_unix_sockets() {
        families.push(libc::AF_UNIX);
    }
    let is_other: Vec<_> = families
        .iter()
        .map(|&family| condition(0, SeccompCmpOp::Ne, family))
        .collect::<Result<_, _>>()?;
    // With no rule, the call is always refused.
    let sockets = if is_other.is_empty() {
        Vec::new()
    } else {
        vec![SeccompRule::new(is_other)?]
    };
    // One of a pair of datagram sockets can still send to any other.
    let of_type = |kind| when(1, SeccompCmpOp::MaskedEq(0xf), kind);
    let pairs = vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
    let mut refused = BTreeMap::from([(libc::SYS_socket, sockets), (libc::SYS_socketpair, pairs)]);
    // A ring can open sockets, and keyrings hold credentials.
    let always = [
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
    ];
    refused.extend(always.map(|call| (call, Vec::new())));
    refused.extend(
        refused
            .clone()
            .into_iter()
            .map(|(call, rules)| (call | X32, rules)),
    );
    let refusal = SeccompAction::Errno(libc::EACCES as u32);
    Ok(SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        refusal,
        env::consts::ARCH.try_into()?,
    )?
    .try_into()?)
}
