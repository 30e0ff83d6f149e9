//! Tests that drive the outside programs which `.ci/tools` installs.

mod claude;
mod contract;
mod hook_managers;
