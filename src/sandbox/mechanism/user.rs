//! What the sandbox lends of the user's machine: programs and toolchains, and never credentials.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Access;

pub(super) const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /opt /etc /etc/resolv.conf /nix/store /snap \
    /sys/devices/system/cpu /sys/fs/cgroup /home/linuxbrew/.linuxbrew /System/Library /System/Cryptexes \
    /Library/Developer /Library/Frameworks /Library/Java /Applications/Xcode.app /var/select /var/db/timezone \
    /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Preferences/.GlobalPreferences.plist \
    /Library/Preferences/com.apple.dt.Xcode.plist";
/// Where `xcode-select` keeps its choice, by the version of macOS.
const CHOSEN_XCODE: [&str; 2] = ["/var/select/developer_dir", "/var/db/xcode_select_link"];
const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private \
    /etc/pki/tls/private /etc/krb5.keytab /etc/environment /etc/kubernetes /etc/docker /etc/apt/auth.conf.d";

/// These three lists are of paths under the home folder.
const TOOLCHAINS: &str = ".cargo/bin .cargo/config.toml .rustup .pyenv .nvm .volta .asdf .rbenv .bun/bin .deno/bin \
    .sdkman .ghcup .tool-versions .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/python \
    .local/share/uv/tools .local/share/mise .local/share/fnm";
const DOWNLOADS: &str = ".cargo/registry .cargo/git go/pkg/mod .m2/repository";
const SECRETS: &str = ".ssh .gnupg .aws .azure .kube .docker .config .netrc .npmrc .pypirc .git-credentials \
    .cargo/credentials .cargo/credentials.toml .nvm/.npmrc .local/share/keyrings";

const VARIABLES: &str = "LANG LANGUAGE LC_ALL LC_CTYPE TZ USER LOGNAME RUSTUP_TOOLCHAIN PYENV_ROOT PYENV_VERSION \
    NVM_DIR VOLTA_HOME JAVA_HOME GOROOT DEVELOPER_DIR SDKROOT";
/// How to reach a registry. A proxy's address can hold a password, so only `setup` gets these.
const NETWORK_VARIABLES: &str = "http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE \
    SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CARGO_HTTP_CAINFO PIP_CERT PIP_INDEX_URL UV_DEFAULT_INDEX \
    npm_config_registry NPM_CONFIG_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY UV_INDEX_URL \
    CURL_CA_BUNDLE GIT_SSL_CAINFO GOPROXY GONOSUMDB";

fn variable_path(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}

/// Where the user keeps what usually lies at `name` under the home folder.
fn at_home(name: &str) -> Option<PathBuf> {
    let moved = match name.split_once('/') {
        Some((".cargo", rest)) => variable_path("CARGO_HOME").map(|dir| dir.join(rest)),
        None if name == ".rustup" => variable_path("RUSTUP_HOME"),
        _ => None,
    };
    moved.or_else(|| Some(env::home_dir()?.join(name)))
}

/// Each toolchain by its name under a home folder, and where it is. With `downloads`, the user's packages too.
pub fn toolchains(downloads: bool) -> Vec<(PathBuf, PathBuf)> {
    let names = TOOLCHAINS
        .split_whitespace()
        .chain(DOWNLOADS.split_whitespace().filter(|_| downloads));
    let holds_token =
        |path: &Path| fs::read_to_string(path).is_ok_and(|text| text.contains("token"));
    let found = names.filter_map(|name| Some((name.into(), at_home(name)?)));
    found
        .filter(|(_, path)| path.exists() && !holds_token(path))
        .collect()
}

/// Reading of the system, the toolchains, what is on PATH and `extra`. Only `extra` can open what is `private`.
pub fn access(private: &[PathBuf], extra: &[PathBuf], downloads: bool) -> Access {
    let secrets = SECRETS.split_whitespace().filter_map(at_home);
    let hidden = secrets
        .chain(SYSTEM_SECRETS.split_whitespace().map(PathBuf::from))
        .chain(private.iter().cloned());
    let hidden: Vec<_> = hidden.filter_map(|path| path.canonicalize().ok()).collect();
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());

    let mut programs = Vec::from_iter(
        ["JAVA_HOME", "GOROOT", "PYENV_ROOT"]
            .into_iter()
            .filter_map(variable_path),
    );
    let developer_dirs = variable_path("DEVELOPER_DIR")
        .into_iter()
        .chain(CHOSEN_XCODE.map(PathBuf::from));
    programs.extend(developer_dirs.filter_map(|dir| xcode(&dir)));
    for dir in
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute())
    {
        programs.extend(installation(&dir));
        // A program is often a link into its installation. The system's own lead nowhere new.
        let entries = fs::read_dir(&dir)
            .into_iter()
            .filter(|_| !is_system(&dir))
            .flatten()
            .flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            if fs::read_link(link.path())
                .is_ok_and(|target| !target.parent().is_some_and(is_system))
                && let Ok(real) = link.path().canonicalize()
                && real.is_file()
            {
                programs.extend(real.parent().and_then(installation));
                programs.push(link.path());
            }
        }
        programs.push(dir);
    }
    programs.retain(|dir| {
        dir.canonicalize().is_ok_and(|real| {
            home.as_ref()
                .is_none_or(|home| !home.join(".local").starts_with(real))
        })
    });

    let tools = toolchains(downloads).into_iter().map(|(_, path)| path);
    let wanted = SYSTEM
        .split_whitespace()
        .map(PathBuf::from)
        .chain(tools)
        .chain(programs);
    let is_open = |path: &PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| !hidden.iter().any(|h| real.starts_with(h)))
    };
    let mut access = Access::default();
    // A home folder can lie inside a system folder.
    access.allow_reading(
        wanted.filter(is_open),
        &[&hidden[..], home.as_slice()].concat(),
    );
    access.allow_reading(extra, &hidden);
    access
}

/// On a Mac, `/usr/bin/git`, `python3` and `cc` hand over to the chosen Xcode, which loads from all over its bundle.
fn xcode(developer_dir: &Path) -> Option<PathBuf> {
    let real = developer_dir.canonicalize().ok()?;
    real.ancestors()
        .find(|above| above.extension().is_some_and(|end| end == "app"))
        .map(Path::to_owned)
}

fn is_system(programs: &Path) -> bool {
    ["/usr/bin", "/usr/sbin", "/bin", "/sbin"]
        .map(Path::new)
        .contains(&programs)
}

/// An installation, such as a virtual environment, keeps its libraries beside its folder of programs. A program from
/// npm may load any package beside its own.
fn installation(programs: &Path) -> Option<PathBuf> {
    let packages = programs
        .ancestors()
        .filter(|above| above.ends_with("node_modules"))
        .last();
    packages
        .or(programs.parent().filter(|above| above.join("lib").is_dir()))
        .map(Path::to_owned)
}

/// The variables that pass into the sandbox.
pub fn variables(extra: &[String], network: bool) -> Vec<(OsString, OsString)> {
    let names = VARIABLES
        .split_whitespace()
        .chain(NETWORK_VARIABLES.split_whitespace().filter(|_| network));
    names
        .chain(extra.iter().map(String::as_str))
        .filter_map(|name| Some((name.into(), env::var_os(name)?)))
        .collect()
}
