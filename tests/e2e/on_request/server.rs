//! A real model server on a loopback port, with one thread and a low priority.

use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use crate::support::{World, eventually};

/// The name under which each server offers the model.
pub const MODEL: &str = "small";

pub struct Server {
    pub url: String,
    child: Child,
}

impl Server {
    pub fn llama_cpp(world: &World, context: u32) -> Self {
        let port = free_port();
        let line = format!(
            "exec nice {} --model {} --alias {MODEL} --host 127.0.0.1 --port {port} --ctx-size {context} \
             --threads 1 --parallel 1 --offline",
            quoted(given("REDTEAM_TEST_LLAMA_CPP").join("llama-server")),
            quoted(given("REDTEAM_TEST_GGUF")),
        );
        Self::start(world, port, &line, "/health")
    }

    pub fn ollama(world: &World) -> Self {
        let port = free_port();
        let program = quoted(given("REDTEAM_TEST_OLLAMA").join("ollama"));
        let ollama = format!("env OLLAMA_HOST=127.0.0.1:{port} OLLAMA_NO_CLOUD=1 nice {program}");
        let server = Self::start(world, port, &format!("exec {ollama} serve"), "/api/version");
        let gguf = given("REDTEAM_TEST_GGUF");
        world.write(
            "../Modelfile",
            format!("FROM \"{}\"\nPARAMETER num_thread 1\n", gguf.display()),
        );
        world
            .sh(&format!("{ollama} create {MODEL} -f ../Modelfile"))
            .ok();
        server
    }

    fn start(world: &World, port: u16, line: &str, ready: &str) -> Self {
        let log = File::create(world.root.join("server.log")).unwrap();
        let child = world
            .command(line)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0)
            .spawn()
            .unwrap();
        let mut server = Self {
            url: format!("http://127.0.0.1:{port}"),
            child,
        };
        eventually("the server is ready", || {
            assert!(
                server.child.try_wait().unwrap().is_none(),
                "{line}\n{}",
                world.read("../server.log")
            );
            world.sh(&format!("curl -sf {}{ready}", server.url)).code == Some(0)
        });
        server
    }
}

impl Drop for Server {
    /// The whole group, since Ollama runs the model in a child.
    fn drop(&mut self) {
        let _ = Command::new("/bin/sh")
            .args(["-c", &format!("kill -s KILL -- -{}", self.child.id())])
            .status();
        let _ = self.child.wait();
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

fn given(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable}: see docs/development.md"));
    PathBuf::from(&path)
        .canonicalize()
        .unwrap_or_else(|error| panic!("{variable}={}: {error}", path.display()))
}

fn quoted(path: PathBuf) -> String {
    shlex::try_quote(path.to_str().unwrap())
        .unwrap()
        .into_owned()
}
