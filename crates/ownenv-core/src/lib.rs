//! The library behind the `ownenv` command. It returns data, and never prints or exits.
//!
//! Each command gathers facts, decides in a pure function, and acts. The binary renders what comes back.

#![forbid(unsafe_code)]

pub mod audit;
pub mod baseline;
pub mod cleanup;
mod config;
mod error;
mod finding;
mod forge;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod inspect;
mod journal;
mod landed;
pub mod lease;
mod paths;
mod process;
mod progress;
pub mod provision;
pub mod receipt;
mod record;
mod repo;
mod results;
pub mod run;
mod store;
pub mod text;
mod toolchain;

pub use config::{Config, Period};
pub use error::{Error, ErrorCode, Result};
pub use finding::{Finding, FindingCode, Severity};
pub use landed::Proof;
pub use process::{Delegate, Status};
pub use progress::{Progress, Silent};
pub use record::Kind;
pub use repo::Repo;
pub use results::Counts;
pub use toolchain::Environment;

/// Property tests try the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
