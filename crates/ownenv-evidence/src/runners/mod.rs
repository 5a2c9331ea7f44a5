//! The test runners, one file each behind one trait. Nothing else asks which runner it has.

mod bun_test;
mod cargo_test;
mod go_test;
mod jest;
mod list;
mod mocha;
mod nextest;
mod node_test;
mod others;
mod pytest;
mod runner;
mod scripts;
mod unittest;
mod vitest;

pub use list::is_test_command;
pub(crate) use list::{is_load_failure, plan, prefixes_of_tests_in};

pub(crate) use runner::Request;
