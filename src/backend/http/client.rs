//! The way to a server: the environment's proxy, the system's certificates, and no redirect.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::Proxy;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::Failure;

/// Whether it is an HTTP URL that a path can be added to, and that holds nothing secret.
pub fn is_plain_url(url: &str) -> bool {
    let is_http =
        |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host() != Some("");
    url.parse().is_ok_and(is_http) && !url.contains(['@', '?', '#'])
}

pub fn to(uri: &Uri) -> Result<ureq::Agent, Failure> {
    let secure = uri.scheme_str() == Some("https");
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        // A redirect would take the change, and perhaps the key, to a server that nobody named.
        .max_redirects(0)
        .user_agent(concat!("git-redteam/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(Duration::from_secs(30)))
        .proxy(proxy(uri, secure)?);
    Ok(if secure {
        config.tls_config(tls()?)
    } else {
        config
    }
    .build()
    .new_agent())
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is far less C to build than aws-lc"
)]
fn tls() -> Result<TlsConfig, Failure> {
    let found = rustls_native_certs::load_native_certs();
    if found.certs.is_empty() {
        let why = found
            .errors
            .first()
            .map(|error| format!(" ({error})"))
            .unwrap_or_default();
        return Err(Failure::Final(format!(
            "found no root certificates{why}; install them, or set SSL_CERT_FILE"
        )));
    }
    let roots = found
        .certs
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .collect();
    Ok(TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build())
}

/// Left to itself, ureq takes any of the variables for any scheme, and goes direct if it cannot read one.
fn proxy(uri: &Uri, secure: bool) -> Result<Option<Proxy>, Failure> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    // What is meant for a local model must not cross the network in the clear.
    if (is_local && !secure) || Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(uri)) {
        return Ok(None);
    }
    let names = if secure {
        ["https_proxy", "HTTPS_PROXY"]
    } else {
        ["http_proxy", "HTTP_PROXY"]
    };
    let set = |name| {
        Some((
            name,
            std::env::var(name).ok().filter(|value| !value.is_empty())?,
        ))
    };
    let Some((name, value)) = names
        .into_iter()
        .chain(["all_proxy", "ALL_PROXY"])
        .find_map(set)
    else {
        return Ok(None);
    };
    match Proxy::new(&value) {
        Ok(proxy) if proxy.protocol() == ureq::ProxyProtocol::Http => Ok(Some(proxy)),
        Ok(proxy) if proxy.protocol() == ureq::ProxyProtocol::Https && secure => Ok(Some(proxy)),
        _ => Err(Failure::Final(format!(
            "cannot use the proxy in {name}; give one like http://HOST:PORT"
        ))),
    }
}
