//! Checking one signature against the allowed keys.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ssh_key::{Algorithm, Fingerprint, HashAlg, PublicKey, SshSig};

use super::signers::{Allowed, OPENPGP, Signers};
use crate::base::{Command, Context, Output, Result, decode_lossy};
use crate::rules::{Format, NAMESPACE, NOTATION, Signature};

/// Why a record does not count. A name is that of a key's principals.
#[derive(derive_more::Display)]
pub enum Doubt {
    #[display("it is unsigned")]
    Unsigned,
    #[display("it was altered or moved after it was signed")]
    Altered,
    #[display("its signature is forged or damaged")]
    Forged,
    #[display("it is signed by a key that is not allowed ({_0})")]
    UnknownSshKey(Fingerprint),
    #[display("it is signed by an OpenPGP key that is not allowed")]
    UnknownOpenpgpKey,
    #[display("the key of {name} {how}")]
    Lapsed { name: String, how: String },
    #[display("it is signed by {name}, who is not among gate.{list}")]
    NotAmong { name: String, list: &'static str },
}

type Checked<T> = Result<Result<T, Doubt>>;

/// Who has signed `line`.
pub fn principals(signers: &Signers, signature: &Signature, line: &[u8]) -> Checked<Vec<String>> {
    let lines = match signature.format {
        Format::Ssh => by_ssh(signers, &signature.signature, line)?,
        Format::Openpgp => by_openpgp(signers, &signature.signature, line)?,
    };
    Ok(lines.and_then(|lines| {
        let now = jiff::Timestamp::now();
        let (valid, lapsed): (Vec<&Allowed>, Vec<&Allowed>) = lines
            .into_iter()
            .partition(|allowed| allowed.lapse(now).is_none());
        match lapsed.first().filter(|_| valid.is_empty()) {
            Some(allowed) => Err(lapsed_key(allowed, &allowed.lapse(now).unwrap_or_default())),
            None => Ok(valid
                .into_iter()
                .flat_map(|allowed| allowed.principals.clone())
                .collect()),
        }
    }))
}

fn is_listed(signers: &Signers, word: &str) -> bool {
    // A list in a wide encoding still revokes.
    let list = decode_lossy(&signers.revoked).replace('\0', "");
    let lines = list
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines
        .flat_map(str::split_whitespace)
        .any(|own| own.eq_ignore_ascii_case(word))
}

fn lapsed_key(allowed: &Allowed, how: &str) -> Doubt {
    Doubt::Lapsed {
        name: allowed.principals.join(","),
        how: how.to_owned(),
    }
}

/// Runs a program in a fresh folder that holds `files`.
fn run_with(program: &str, options: &str, files: &[(&str, &[u8])], stdin: &[u8]) -> Result<Output> {
    let what = "check a signature";
    let folder = tempfile::tempdir().cannot(what)?;
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).cannot(what)?;
    }
    let command = Command::new(program, folder.path())
        .args(options.split_whitespace())
        .stdin(stdin);
    command
        .run()
        .map_err(|failure| format!("{program} {failure}"))
        .cannot(what)
}

fn by_ssh<'a>(signers: &'a Signers, armoured: &str, line: &[u8]) -> Checked<Vec<&'a Allowed>> {
    let Ok(signature) = armoured.parse::<SshSig>() else {
        return Ok(Err(Doubt::Forged));
    };
    let key = PublicKey::from(signature.public_key().clone());
    let Ok(text) = key.to_openssh() else {
        return Ok(Err(Doubt::Forged));
    };
    let encoded = text.split(' ').nth(1).unwrap_or_default();
    let lines: Vec<&Allowed> = signers
        .allowed
        .iter()
        .filter(|allowed| allowed.key == encoded)
        .collect();
    if lines.is_empty() {
        return Ok(Err(Doubt::UnknownSshKey(key.fingerprint(HashAlg::Sha256))));
    }
    // Ed25519, the common kind, is checked here, since starting a program for each record would slow a server down.
    let is_good = if key.algorithm() == Algorithm::Ed25519 {
        key.verify(NAMESPACE, line, &signature).is_ok()
    } else {
        let options = format!("-Y check-novalidate -n {NAMESPACE} -s signature");
        run_with(
            "ssh-keygen",
            &options,
            &[("signature", armoured.as_bytes())],
            line,
        )?
        .status
        .success()
    };
    let is_revoked = if signers.revoked.starts_with(b"SSHKRL") {
        let files = [("list", &signers.revoked[..]), ("key", text.as_bytes())];
        !run_with("ssh-keygen", "-Q -f list key", &files, b"")?
            .status
            .success()
    } else {
        is_listed(signers, encoded)
    };
    Ok(match (is_good, is_revoked) {
        (false, _) => Err(Doubt::Forged),
        (_, true) => Err(lapsed_key(lines[0], "is revoked")),
        _ => Ok(lines),
    })
}

/// Each allowed key is tried in a keyring of its own, so that nothing of this machine's has a say.
fn by_openpgp<'a>(signers: &'a Signers, armoured: &str, line: &[u8]) -> Checked<Vec<&'a Allowed>> {
    for allowed in signers
        .allowed
        .iter()
        .filter(|allowed| allowed.kind == OPENPGP)
    {
        let Ok(keyring) = STANDARD.decode(&allowed.key) else {
            continue;
        };
        let options = "--homedir . --batch --no-options --no-autostart --no-default-keyring --keyring ./keys.gpg \
                       --trust-model always --status-fd 1 --verify signature -";
        let output = run_with(
            "gpg",
            options,
            &[("keys.gpg", &keyring), ("signature", armoured.as_bytes())],
            line,
        )?;
        let status = output.text();
        let said = |word: &'static str| {
            status
                .lines()
                .filter_map(move |line| line.strip_prefix("[GNUPG:] ")?.strip_prefix(word))
        };
        if said("NO_PUBKEY").next().is_some() {
            continue;
        }
        let lines: Vec<&Allowed> = signers
            .allowed
            .iter()
            .filter(|other| other.key == allowed.key)
            .collect();
        let is_ours = said("NOTATION_NAME ")
            .zip(said("NOTATION_DATA "))
            .any(|pair| pair == (NOTATION, NAMESPACE));
        let fingerprints = || {
            said("VALIDSIG ")
                .flat_map(str::split_whitespace)
                .filter(|word| word.len() >= 40)
        };
        let is_on_the_list = is_listed(signers, &allowed.key)
            || fingerprints().any(|print| is_listed(signers, print));
        if is_on_the_list || said("REVKEYSIG").next().is_some() {
            return Ok(Err(lapsed_key(allowed, "is revoked")));
        }
        if said("EXP").next().is_some() {
            return Ok(Err(lapsed_key(allowed, "has expired")));
        }
        let is_good = output.status.success() && said("GOODSIG").count() == 1 && is_ours;
        return Ok(if is_good {
            Ok(lines)
        } else {
            Err(Doubt::Forged)
        });
    }
    Ok(Err(Doubt::UnknownOpenpgpKey))
}
