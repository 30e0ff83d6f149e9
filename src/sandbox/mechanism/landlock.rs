//! Landlock for files and a seccomp filter for sockets: a sandbox that needs nothing installed.
//!
//! Neither can be taken off again, so copies of this program do the work. The first enters namespaces, where the system
//! has them. The second moves to a root of its own there, puts the rules on, and supervises the command.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, io, process};

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::supervisor::{self, Supervisor, THIS_PROGRAM};
use super::{Access, Environment, namespaces, root};
use crate::base::Command;

const ENTER: &str = "--enter-landlock";
const SUPERVISE: &str = "--supervise-landlock";
const READABLE: [&str; 3] = ["/proc", "/dev/random", "/dev/urandom"];
const WRITABLE: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
/// On x86-64 each system call has a second number, with this bit set.
const X32: i64 = 0x4000_0000;

/// Many systems forbid them, and one that fails half-way leaves a process that cannot write. So it is tried first.
pub static HAS_NAMESPACES: LazyLock<bool> = LazyLock::new(|| {
    confined(&Environment::of_the_system(), true)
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

pub fn shortcoming() -> Option<String> {
    let lack = "this system allows no user namespace, so under Landlock test.start or a test that starts a server of \
        its own fails, and a command can change the modes and times of your files";
    match (*HAS_NAMESPACES, super::is_held_back_by_apparmor()) {
        (true, _) => None,
        (false, true) => Some(format!("{lack}. {}", super::APPARMOR_CURE)),
        (false, false) => Some(lack.to_owned()),
    }
}

pub fn command(environment: &Environment) -> Command {
    confined(environment, *HAS_NAMESPACES)
}

fn confined(Environment { dir, access, .. }: &Environment, namespaces: bool) -> Command {
    let mut command = Command::new(THIS_PROGRAM, dir)
        .arg(ENTER)
        .args(access.network.then_some("--network"))
        .args(namespaces.then_some("--namespaces"));
    for (flag, paths) in [("--read", &access.read), ("--write", &access.write)] {
        for path in paths {
            command = command.arg(flag).arg(path);
        }
    }
    for (link, target) in access.unbound_links() {
        command = command.arg("--link").args([link, target]);
    }
    command.arg("--")
}

/// The arguments of [`confined`], read again.
#[derive(Default)]
struct Request {
    access: Access,
    namespaces: bool,
    command: Vec<OsString>,
}

impl Request {
    fn read() -> Self {
        let mut request = Self::default();
        let mut args = env::args_os().skip(2);
        while let Some(flag) = args.next() {
            let access = &mut request.access;
            let mut path = || args.next().map(PathBuf::from);
            match flag.to_str() {
                Some("--network") => access.network = true,
                Some("--namespaces") => request.namespaces = true,
                Some("--read") => access.read.extend(path()),
                Some("--write") => access.write.extend(path()),
                Some("--link") => access.links.extend(path().zip(path())),
                _ => break,
            }
        }
        request.command.extend(args);
        request
    }
}

pub fn enter_if_asked() {
    let ended = match env::args_os().nth(1) {
        Some(first) if first == ENTER => enter(&Request::read()),
        Some(first) if first == SUPERVISE => supervise(Request::read()),
        _ => return,
    };
    process::exit(ended.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        2
    }));
}

fn enter(request: &Request) -> Result<i32, Box<dyn Error>> {
    if request.namespaces {
        namespaces::enter(request.access.network)?;
    }
    let status = process::Command::new(THIS_PROGRAM)
        .arg(SUPERVISE)
        .args(env::args_os().skip(2))
        .status()?;
    Ok(supervisor::code_of(status))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Network {
    None,
    /// In a namespace that has nothing else.
    Loopback,
    Open,
}

fn supervise(request: Request) -> Result<i32, Box<dyn Error>> {
    let Request {
        mut access,
        namespaces,
        command,
    } = request;
    let supervisor = Supervisor::new()?;
    if namespaces {
        root::enter(&access)?;
        access.read.insert("/".into());
        access.write.extend(root::WRITABLE.map(PathBuf::from));
    } else {
        access.read.extend(READABLE.map(PathBuf::from));
        access.write.extend(WRITABLE.map(PathBuf::from));
    }
    restrict(&access)?;
    // Root's powers reach past Landlock.
    caps::clear(None, caps::CapSet::Inheritable)?;
    caps::clear(None, caps::CapSet::Permitted)?;
    let network = match (access.network, namespaces) {
        (true, _) => Network::Open,
        (false, true) => Network::Loopback,
        (false, false) => Network::None,
    };
    seccompiler::apply_filter(&filter(network)?)?;
    let (program, args) = command.split_first().ok_or("no command was given")?;
    Ok(supervisor.run(process::Command::new(program).args(args))?)
}

fn restrict(access: &Access) -> Result<(), Box<dyn Error>> {
    Ruleset::default()
        // Before version 3, any file could still be truncated.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V3))
        .map_err(|_| "it needs Linux 6.2 or later, with Landlock turned on")?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::ResolveUnix)?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .add_rules(path_beneath_rules(
            &access.read,
            AccessFs::from_read(ABI::V3),
        ))?
        .add_rules(path_beneath_rules(
            &access.write,
            AccessFs::from_all(ABI::V3) | AccessFs::ResolveUnix,
        ))?
        .restrict_self()?;
    Ok(())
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
    if network == Network::Loopback || confines_unix_sockets() {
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
