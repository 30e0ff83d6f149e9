//! The binary from outside, with real git and real pushes. One test program, so that it is linked once.

mod gate;
mod support;
