//! The sandbox's home folder: what it borrows from the user's, and the downloads that outlast a setup.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::Sandbox;
use super::cargo_config::{self, CargoConfig};
use super::mechanism::user;
use super::outputs::without_links;
use crate::base::os;
use crate::snapshot::{Snapshot, discard};

/// Tests commit in repositories of their own.
const GIT_CONFIG: &str = "[user]\n\tname = Sandbox\n\temail = sandbox@localhost\n";

/// Where package managers keep what they have downloaded.
const DOWNLOADS: &str = ".cache .npm .cargo/registry .cargo/git go/pkg/mod .m2/repository .gradle/caches \
    .gradle/wrapper .local/share/pnpm/store .yarn/berry/cache .bun/install/cache Library/Caches";
/// The downloads that are read only to install from, by the words of a command that installs.
const FOR_INSTALLING: [(&[&str], &str); 2] = [
    (&["uv", "uvx"], UV_CACHE),
    (
        &["install", "ci"],
        ".cache/pip .cache/pypoetry/cache .cache/pypoetry/artifacts .cache/yarn .cache/pnpm .cache/.bun \
        .npm/_cacache .local/share/pnpm/store .bun/install/cache Library/Caches/pip Library/Caches/pypoetry \
        Library/Caches/Yarn Library/Caches/pnpm",
    ),
];
pub const UV_CACHE: &str = ".cache/uv";
/// macOS then starts to remove single files from the temporary folder, and a cache with holes fails every setup.
const LIFE_ON_A_MAC: Duration = Duration::from_secs(3 * 24 * 3600);

#[derive(Debug)]
pub struct Home {
    links: BTreeMap<PathBuf, PathBuf>,
    cargo: Option<String>,
}

impl Sandbox {
    pub(super) fn home(&self) -> Home {
        let at_home = |path: &PathBuf| {
            Some((
                path.strip_prefix(env::home_dir()?).ok()?.to_owned(),
                path.clone(),
            ))
        };
        let extra = self
            .settings
            .read
            .iter()
            .chain(&self.settings.write)
            .filter_map(at_home);
        // A setup downloads its own packages.
        let links = user::toolchains(!self.test.has_a_setup())
            .into_iter()
            .chain(extra);
        Home {
            links: links
                .filter(|(name, _)| name.file_name().is_some())
                .collect(),
            cargo: CargoConfig::of_the_user().lent,
        }
    }

    /// The caches that no test command needs. They are often larger than all that was installed from them.
    pub(super) fn idle_downloads(&self) -> Vec<&'static str> {
        let commands = self.test.suites().into_iter().map(|suite| suite.command);
        let steps = Vec::from_iter(commands.chain(self.test.starts()));
        let words = steps
            .iter()
            .flat_map(|step| step.line.split(|c: char| !c.is_alphanumeric()));
        let words = Vec::from_iter(words);
        FOR_INSTALLING
            .iter()
            .filter(|(signs, _)| !signs.iter().any(|sign| words.contains(sign)))
            .flat_map(|(_, caches)| caches.split_whitespace())
            .collect()
    }
}

impl Home {
    /// In place of whatever was there.
    pub fn make(&self, home: &Path) -> io::Result<()> {
        discard(home)?;
        fs::create_dir(home)?;
        for (name, target) in &self.links {
            // Below another link it is there already.
            if let Some(link) = without_links(home, name) {
                make_parent(&link)?;
                os::symlink(target, &link)?;
            }
        }
        let configs = [
            (cargo_config::PATH, self.cargo.as_deref()),
            (".gitconfig", Some(GIT_CONFIG)),
        ];
        for (name, text) in configs {
            if let Some((path, text)) = unlent(home, name).zip(text) {
                make_parent(&path)?;
                fs::write(path, text)?;
            }
        }
        Ok(())
    }

    /// The same, with what earlier setups have downloaded there.
    pub fn make_for_a_setup(&self, copy: &Snapshot) -> io::Result<()> {
        let home = copy.slot.home_dir();
        let old = copy.scratch().join("home");
        let since = home.with_file_name("downloads-since");
        let age = since
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|at| at.elapsed().ok());
        if age.is_none_or(|age| os::IS_MACOS && age > LIFE_ON_A_MAC) || !home.exists() {
            fs::write(since, "")?;
            return self.make(&home);
        }
        fs::rename(&home, &old)?;
        self.make(&home)?;
        for name in DOWNLOADS.split_whitespace() {
            if let Some(from) = unlent(&old, name).filter(|from| from.is_dir())
                && let Some(to) = unlent(&home, name).filter(|to| !to.exists())
            {
                make_parent(&to)?;
                fs::rename(from, to)?;
            }
        }
        discard(&old)
    }
}

/// `name` in the home folder, unless the user has lent their own.
fn unlent(home: &Path, name: &str) -> Option<PathBuf> {
    without_links(home, name.as_ref()).filter(|path| !path.is_symlink())
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
