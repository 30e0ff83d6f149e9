//! A private socket, on which the programs that an agent starts put a request to us.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{os, threads};
use crate::base::{Context, Result};

const LARGEST_REQUEST: u64 = 1 << 20;

/// While `work` runs, requests to the socket that it is given are answered, one at a time.
pub fn serve<T>(
    answer: impl Fn(&[u8]) -> Vec<u8> + Sync,
    work: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let parent = os::short_dir().unwrap_or_else(|_| std::env::temp_dir());
    let dir = tempfile::Builder::new()
        .prefix("s")
        .tempdir_in(parent)
        .cannot("make a folder for a socket")?;
    let path = dir.path().join("socket");
    let listener =
        UnixListener::bind(&path).cannot(format_args!("listen on {}", path.display()))?;
    let is_over = AtomicBool::new(false);
    let listen = || {
        for mut stream in listener
            .incoming()
            .map_while(Result::ok)
            .take_while(|_| !is_over.load(Relaxed))
        {
            let mut request = Vec::new();
            let _ = stream.set_read_timeout(Some(Duration::from_secs(10)));
            if (&stream)
                .take(LARGEST_REQUEST)
                .read_to_end(&mut request)
                .is_ok()
            {
                let _ = stream.write_all(&answer(&request));
            }
        }
    };
    let work = || {
        let result = work(&path);
        is_over.store(true, Relaxed);
        // This ends the wait for a connection, also where the socket's file has been removed.
        let _ = rustix::net::shutdown(&listener, rustix::net::Shutdown::Both);
        let _ = UnixStream::connect(&path);
        result
    };
    threads::both(listen, work).1
}

pub fn ask(socket: &Path, request: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(request)?;
    stream.shutdown(Shutdown::Write)?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).map(|_| answer)
}
