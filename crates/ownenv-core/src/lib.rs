//! The library behind the `ownenv` command. It returns data, and never prints or exits.
//!
//! Each command gathers facts, decides in a pure function, and acts. The binary renders what comes back. This crate is
//! the only one with a stable interface: the layers under it may change in any release.

#![forbid(unsafe_code)]

pub mod attest;
pub mod audit;
pub mod baseline;
pub mod cleanup;
mod current;
pub mod env;
mod error;
mod finding;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod inspect;
pub mod lease;
pub mod provision;
pub mod receipt;
mod repo;
pub mod run;
pub mod status;

pub use error::{Error, Result};
pub use finding::Finding;
pub use ownenv_base::config::{Config, Period};
pub use ownenv_base::process::Status;
pub use ownenv_base::{ErrorCode, FindingCode, Progress, Severity, Silent};
pub use ownenv_evidence::results::Counts;
pub use ownenv_git::Kind;
pub use ownenv_git::landed::Proof;
pub use ownenv_project::Environment;
pub use repo::Repo;

mod delegate;
pub mod text;
pub use delegate::Delegate;
