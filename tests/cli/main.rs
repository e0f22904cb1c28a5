//! The binary, from its command line to its answers. `R6` and the like name faults met in the field.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;

mod admin;
mod demo;
mod import;
mod policy;
mod retention;
mod server;
mod usage;
