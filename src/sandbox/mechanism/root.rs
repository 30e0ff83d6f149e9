//! A root folder of the command's own, as bubblewrap makes one: only what was lent exists, and most of it is read-only.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::mount::{
    MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind_recursive, mount_change,
    mount_remount, unmount,
};
use rustix::process::pivot_root;

use super::Access;
use crate::base::os;

/// While the new root is put together, the two lie side by side.
const OLD: &str = "/old";
const NEW: &str = "/new";

const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

/// The folders that are made afresh for the command to write in.
pub const WRITABLE: [&str; 2] = ["/tmp", "/dev"];

/// It needs a mount namespace and a PID namespace of its own.
pub fn enter(access: &Access) -> io::Result<()> {
    let dir = env::current_dir()?;
    mount_change(
        "/",
        MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC,
    )?;
    empty_folder(Path::new("/tmp"))?;
    fs::create_dir(below("/tmp", OLD))?;
    pivot_root("/tmp", below("/tmp", OLD))?;
    empty_folder(Path::new(NEW))?;
    empty_folder(&below(NEW, "/tmp"))?;
    make_devices()?;

    for (link, target) in access.unbound_links() {
        let link = below(NEW, link);
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        os::symlink(target, &link)?;
    }
    for path in access.read.iter().filter(|path| below(OLD, path).exists()) {
        bind(path)?;
    }
    for point in mount_points()? {
        if let Ok(inside) = point.strip_prefix(NEW)
            && access.is_readable(&below("/", inside))
        {
            make_read_only(&point)?;
        }
    }
    for path in &access.write {
        bind(path)?;
    }
    bind(Path::new("/proc"))?;
    // A container that masks parts of its `/proc` may mount no other, and then keeps that one.
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let _ = mount("proc", below(NEW, "/proc"), "proc", flags, None);
    make_read_only(Path::new(NEW))?;

    env::set_current_dir(NEW)?;
    pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    env::set_current_dir(dir)
}

fn below(root: &str, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(root).join(path.strip_prefix("/").unwrap_or(path))
}

fn empty_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount("tmpfs", path, "tmpfs", flags, c"mode=0755")?)
}

fn bind(path: &Path) -> io::Result<()> {
    let source = below(OLD, path);
    let point = below(NEW, path);
    if source.is_dir() {
        fs::create_dir_all(&point)?;
    } else if !point.exists() {
        fs::create_dir_all(point.parent().unwrap_or(&point))?;
        File::create(&point)?;
    }
    Ok(mount_bind_recursive(source, point)?)
}

fn make_devices() -> io::Result<()> {
    let devices = below(NEW, "/dev");
    empty_folder(&devices)?;
    for name in DEVICES {
        bind(&Path::new("/dev").join(name))?;
    }
    for (name, target) in DEVICE_LINKS {
        os::symlink(Path::new(target), &devices.join(name))?;
    }
    fs::create_dir(devices.join("shm"))?;
    fs::create_dir(devices.join("pts"))?;
    let options = c"newinstance,ptmxmode=0666";
    Ok(mount(
        "devpts",
        devices.join("pts"),
        "devpts",
        MountFlags::NOSUID,
        options,
    )?)
}

/// The fifth field of each line, in which white space is written as octal escapes: see proc_pid_mountinfo(5).
fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read(below(OLD, "/proc/self/mountinfo"))?;
    let fields = table
        .split(|&byte| byte == b'\n')
        .filter_map(|line| line.split(|&byte| byte == b' ').nth(4));
    let unescaped = |field: &[u8]| {
        let parts = Vec::from_iter(field.split(|&byte| byte == b'"'));
        let quoted = [b"\"", &parts.join(&b"\\\""[..])[..], b"\""].concat();
        let (path, _) = gix_quote::ansi_c::undo(quoted[..].into()).map_err(io::Error::other)?;
        Ok(os::path_of(&path).to_owned())
    };
    fields.map(unescaped).collect()
}

fn make_read_only(point: &Path) -> io::Result<()> {
    // What we cannot reach, the command cannot either.
    let Ok(mounted) = statvfs(point) else {
        return Ok(());
    };
    let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
    // The kernel refuses to take this off a mount that came from outside.
    if mounted.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        flags |= MountFlags::NOEXEC;
    }
    match mount_remount(point, flags, "") {
        // Another mount covers it.
        Err(rustix::io::Errno::INVAL) => Ok(()),
        done => Ok(done?),
    }
}
