//! An API behind TLS and a proxy, with a certificate that `openssl` makes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::http::{report, world};
use crate::support::World;
use crate::support::mock::Mock;

#[test]
#[ignore = "needs openssl"]
fn https_trusts_only_known_certificates_and_goes_through_the_proxy() {
    let (mock, host) = (Mock::start(|request| report(request, "stop")), World::new());
    host.sh("openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=authority && \
             openssl req -x509 -newkey rsa:2048 -nodes -keyout other.key -out other.pem -subj /CN=other && \
             openssl req -newkey rsa:2048 -nodes -keyout key.pem -out csr.pem -subj /CN=server && \
             echo subjectAltName=IP:127.0.0.1 > ext && \
             openssl x509 -req -in csr.pem -CA ca.pem -CAkey ca.key -set_serial 1 -extfile ext -out cert.pem")
        .ok();
    host.write("front.py", include_str!("tls_front.py"));
    let mut front = host.command(&format!(
        "exec python3 front.py {}",
        mock.url.rsplit(':').next().unwrap()
    ));
    let mut front = front
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let ports = BufReader::new(front.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let (tls, proxy) = ports.split_once(' ').unwrap();

    let world = world("openai", &format!("https://127.0.0.1:{tls}"), "");
    let review = |authority: &str, env: &str| {
        let file = host.repo.join(authority).display().to_string();
        world.sh(&format!(
            "SSL_CERT_FILE={file} HTTPS_PROXY=http://127.0.0.1:{proxy} {env} git redteam review"
        ))
    };
    review("other.pem", "NO_PROXY=127.0.0.1")
        .exits(4)
        .says("SSL_CERT_FILE");
    assert!(mock.requests().is_empty() && !host.repo.join("proxied").exists());
    review("ca.pem", "").ok();
    assert!(
        host.read("proxied")
            .starts_with(&format!("CONNECT 127.0.0.1:{tls} "))
    );
    world.pushes("work");
    // This closes its standard input, at which it ends.
    front.wait().unwrap();
}
