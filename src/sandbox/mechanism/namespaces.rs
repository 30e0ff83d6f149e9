//! Namespaces of our own under Landlock: a loopback that leads nowhere else, shared memory and terminals.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use rustix::mount::{MountFlags, mount, mount_bind};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

/// The kernel allows it only while the process has one thread. After an error the process is of no more use.
pub fn enter() -> io::Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    #[expect(deprecated, reason = "it is unsound only with `FILES`")]
    rustix::thread::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNET | UnshareFlags::NEWNS)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    raise_loopback()
}

/// What `ip link set lo up` sends: see rtnetlink(7).
fn raise_loopback() -> io::Result<()> {
    const LENGTH: u32 = 32;
    const LOOPBACK_INDEX: i32 = 1;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    let up = libc::IFF_UP.to_ne_bytes();
    let header = [
        &LENGTH.to_ne_bytes()[..],
        &libc::RTM_NEWLINK.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
    ]
    .concat();
    let link = [&[0; 4][..], &LOOPBACK_INDEX.to_ne_bytes(), &up, &up].concat();

    let kernel = socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    send(&kernel, &[header, link].concat(), SendFlags::empty())?;
    let mut answer = [0; 20];
    recv(&kernel, &mut answer, RecvFlags::empty())?;
    match i32::from_ne_bytes([answer[16], answer[17], answer[18], answer[19]]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

/// Mounts empty ones over the machine's, unless that would hide an `allowed` path. Returns what may now be written.
pub fn own_devices(allowed: &[OsString]) -> Vec<OsString> {
    let mut writable = Vec::new();
    let holds_ours = allowed
        .iter()
        .any(|path| Path::new(path).starts_with("/dev/shm"));
    if !holds_ours
        && mount(
            "tmpfs",
            "/dev/shm",
            "tmpfs",
            MountFlags::NOSUID | MountFlags::NODEV,
            None,
        )
        .is_ok()
    {
        writable.push("/dev/shm".into());
    }
    if mount(
        "devpts",
        "/dev/pts",
        "devpts",
        MountFlags::NOSUID,
        c"newinstance,ptmxmode=0666",
    )
    .is_ok()
        && mount_bind("/dev/pts/ptmx", "/dev/ptmx").is_ok()
    {
        writable.extend(["/dev/pts".into(), "/dev/ptmx".into()]);
    }
    writable
}
