//! Files in, exact results out, through the public interface.

mod archives;
mod bad_files;
mod check;
mod context;
mod formats;
mod lists;
mod mangled;
mod markings;
mod rules;
mod sandboxes;
mod saved;
mod speed;
mod tables;
mod withdrawals;
