//! Namespaces of our own under Landlock, for the processes that are started after them.

use std::error::Error;
use std::{fs, io};

use caps::{CapSet, Capability};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, recv, send, socket};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

/// The kernel allows it only while the process has one thread. After an error the process is of no more use.
pub fn enter(keeps_network: bool) -> Result<(), Box<dyn Error>> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    let mut flags = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS;
    flags.set(UnshareFlags::NEWNET, !keeps_network);
    #[expect(deprecated, reason = "it is unsound only with `FILES`")]
    rustix::thread::unshare(flags)?;
    fs::write("/proc/self/setgroups", "deny")?;
    let inside = |id| if user == 0 { super::NOBODY } else { id };
    fs::write("/proc/self/uid_map", format!("{} {user} 1", inside(user)))?;
    fs::write("/proc/self/gid_map", format!("{} {group} 1", inside(group)))?;
    if !keeps_network {
        raise_loopback()?;
    }
    // Only a process inside the PID namespace can mount its `/proc`, so the right to mount is handed down.
    for set in [CapSet::Inheritable, CapSet::Ambient] {
        caps::raise(None, set, Capability::CAP_SYS_ADMIN)?;
    }
    Ok(())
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
