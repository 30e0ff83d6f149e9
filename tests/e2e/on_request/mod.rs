//! Tests that need more than `.ci/tools` installs. They run only when asked for by name.

mod local_models;
mod server;
