//! What the sandbox lends of the user's machine: programs and toolchains, and never credentials.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use super::installations::{self, variable_path};
use super::{Access, system};

/// These three lists are of paths under the home folder.
const TOOLCHAINS: &str = ".cargo/bin .rustup .pyenv .nvm .volta .asdf .rbenv .bun/bin .deno/bin \
    .sdkman .ghcup .tool-versions .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/python \
    .local/share/uv/tools .local/share/mise .local/share/fnm";
const DOWNLOADS: &str = ".cargo/registry .cargo/git go/pkg/mod .m2/repository";
const SECRETS: &str = ".ssh .gnupg .aws .azure .kube .docker .config .netrc .npmrc .pypirc .git-credentials \
    .cargo/credentials .cargo/credentials.toml .cargo/config .cargo/config.toml .nvm/.npmrc .local/share/keyrings";

const VARIABLES: &str = "LANG LANGUAGE LC_ALL LC_CTYPE TZ USER LOGNAME RUSTUP_TOOLCHAIN PYENV_ROOT PYENV_VERSION \
    NVM_DIR VOLTA_HOME JAVA_HOME GOROOT DEVELOPER_DIR SDKROOT";
/// How to reach a registry. A proxy's address can hold a password, so only `setup` gets these.
const NETWORK_VARIABLES: &str = "http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE \
    SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CARGO_HTTP_CAINFO PIP_CERT PIP_INDEX_URL UV_DEFAULT_INDEX \
    npm_config_registry NPM_CONFIG_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY UV_INDEX_URL \
    CURL_CA_BUNDLE GIT_SSL_CAINFO GOPROXY GONOSUMDB";

/// Where the user keeps what usually lies at `name` under the home folder.
pub fn at_home(name: &str) -> Option<PathBuf> {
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
    let found = names.filter_map(|name| Some((name.into(), at_home(name)?)));
    found.filter(|(_, path)| path.exists()).collect()
}

/// Reading of the system, the toolchains, what is on PATH and `extra`. Only `extra` can open what is `private`.
pub fn access(private: &[PathBuf], extra: &[PathBuf], downloads: bool) -> Access {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut programs = installations::of_the_users_programs();
    programs.retain(|dir| {
        dir.canonicalize().is_ok_and(|real| {
            home.as_ref()
                .is_none_or(|home| !home.join(".local").starts_with(real))
        })
    });

    let mut hidden = private.to_vec();
    hidden.extend(SECRETS.split_whitespace().filter_map(at_home));
    hidden.extend_from_slice(&system::PRIVATE);
    hidden.extend(
        programs
            .iter()
            .flat_map(|folder| installations::private_parts(folder)),
    );
    let hidden = Vec::from_iter(hidden.iter().filter_map(|path| path.canonicalize().ok()));

    let tools = toolchains(downloads).into_iter().map(|(_, path)| path);
    let wanted = system::FOLDERS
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
