//! Signing an event with the key that git is set up to sign with.

use std::path::PathBuf;

use crate::base::{Command, CommitId, Context, Error, EventId, Result, os};
use crate::git::Repo;
use crate::rules::{Format, NAMESPACE, NOTATION, Signature};

pub struct Signer {
    format: Format,
    key: String,
    program: String,
    dir: PathBuf,
}

impl Signer {
    pub fn of(repo: &Repo) -> Result<Self> {
        let needed =
            |lack: &str| Error::usage(format!("the policy asks for signed records, and {lack}"));
        let key = repo.config("user.signingkey").filter(|key| !key.is_empty()).ok_or_else(|| {
            needed("git's user.signingkey is not set")
                .hint("for an SSH key: `git config gpg.format ssh` and `git config user.signingkey ~/.ssh/id_ed25519`")
        })?;
        let gpg = repo
            .config("gpg.openpgp.program")
            .or_else(|| repo.config("gpg.program"));
        let (format, program) = match repo.config("gpg.format").as_deref() {
            Some("ssh") => (
                Format::Ssh,
                repo.config("gpg.ssh.program")
                    .unwrap_or_else(|| "ssh-keygen".into()),
            ),
            None | Some("openpgp") => (Format::Openpgp, gpg.unwrap_or_else(|| "gpg".into())),
            Some(other) => {
                let lack = format!("we cannot sign with gpg.format = {other}");
                return Err(needed(&lack).hint("use an SSH or an OpenPGP key"));
            }
        };
        let signer = Self {
            format,
            key,
            program,
            dir: repo.top().to_owned(),
        };
        if format == Format::Ssh
            && let Some(file) = signer.key_file()
            && !file.exists()
        {
            return Err(needed(&format!("there is no key at {}", file.display()))
                .hint("correct git's user.signingkey"));
        }
        Ok(signer)
    }

    /// `None` where the config holds a public key itself, whose private half an agent has.
    fn key_file(&self) -> Option<PathBuf> {
        if self.key.starts_with("key::") || self.key.starts_with("ssh-") {
            return None;
        }
        Some(os::in_home(&self.key).unwrap_or_else(|| self.dir.join(&self.key)))
    }

    pub fn sign(&self, commit: CommitId, line: &[u8]) -> Result<Signature> {
        let command = Command::new(&self.program, &self.dir);
        let literal = tempfile::NamedTempFile::new().cannot("sign a record")?;
        let command = match (self.format, self.key_file()) {
            (Format::Openpgp, _) => {
                let notation = format!("{NOTATION}={NAMESPACE}");
                command.args([
                    "--armor",
                    "--detach-sign",
                    "--sig-notation",
                    &notation,
                    "--local-user",
                    &self.key,
                ])
            }
            (Format::Ssh, Some(file)) => command
                .args(["-Y", "sign", "-n", NAMESPACE, "-f"])
                .arg(file),
            (Format::Ssh, None) => {
                std::fs::write(literal.path(), self.key.trim_start_matches("key::"))
                    .cannot("sign a record")?;
                command
                    .args(["-Y", "sign", "-n", NAMESPACE, "-U", "-f"])
                    .arg(literal.path())
            }
        };
        let failed = |why: String| {
            Error::io(format!("cannot sign a record: {} {why}", self.program))
                .hint("mend that and run this again; the reports so far are kept")
        };
        let output = command
            .stdin(line)
            .run()
            .map_err(|failure| failed(failure.to_string()))?;
        if !output.status.success() || !output.stdout.starts_with(b"-----BEGIN") {
            return Err(failed(output.describe_failure()));
        }
        Ok(Signature::new(
            commit,
            EventId::of(line),
            self.format,
            output.text(),
        ))
    }
}
