//! The system's folders that the sandbox lends, and what in them is not for a command to read.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use walkdir::WalkDir;

use super::installations;
use crate::store::files;

pub const FOLDERS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /opt /etc /etc/resolv.conf /nix/store /snap \
    /sys/devices/system/cpu /sys/fs/cgroup /home/linuxbrew/.linuxbrew /System/Library /System/Cryptexes \
    /Library/Developer /Library/Frameworks /Library/Java /Applications/Xcode.app /var/select /var/db/timezone \
    /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Preferences/.GlobalPreferences.plist \
    /Library/Preferences/com.apple.dt.Xcode.plist";
/// Private whatever their modes.
const SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private \
    /etc/pki/tls/private /etc/krb5.keytab /etc/environment /etc/kubernetes /etc/docker /etc/apt/auth.conf.d";
/// Besides each folder in `/opt`.
const INSTALLATIONS: [&str; 2] = ["/usr/local", "/home/linuxbrew/.linuxbrew"];

pub static PRIVATE: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut private = Vec::from_iter(SECRETS.split_whitespace().map(PathBuf::from));
    for prefix in files::paths_in("/opt".as_ref()).chain(INSTALLATIONS.map(PathBuf::from)) {
        private.extend(installations::private_parts(&prefix));
    }
    // Root, or a member of a service's group, could read these.
    let mut settings = WalkDir::new("/etc").into_iter();
    while let Some(entry) = settings.next() {
        if let Ok(entry) = entry
            && !entry.path_is_symlink()
            && entry
                .metadata()
                .is_ok_and(|file| file.permissions().mode() & 0o004 == 0)
        {
            if entry.file_type().is_dir() {
                settings.skip_current_dir();
            }
            private.push(entry.into_path());
        }
    }
    private
});
