//! Tests that drive the outside programs which `.ci/tools` installs.

mod agent_hooks;
mod browser;
mod claude;
mod clock;
mod codex;
mod contract;
mod ecosystems;
mod gemini;
mod help;
mod hook_managers;
mod opencode;
#[cfg(target_os = "linux")]
mod postgres;
mod projects;
mod ruff;
mod schemas;
mod sdk_types;
mod tls;
