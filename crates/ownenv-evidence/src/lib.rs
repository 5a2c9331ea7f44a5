//! Runs a command under a witness, and judges what it did.
//!
//! A [`RunContext`] says what a run is. [`launch`] executes it under a [witness], and reads its results through a
//! [runner](runners). [`verdict`] and [`diff_verdict`] are the pure decisions, and [`receipt`] remembers a run.

#![forbid(unsafe_code)]

pub mod compare;
mod content;
mod context;
pub mod diff_verdict;
mod hooks;
pub mod launch;
mod leaks;
pub mod measure;
mod observer;
pub mod receipt;
pub mod reports;
pub mod results;
mod rule;
pub mod runners;
mod streams;
pub mod verdict;
pub mod witness;

pub use context::{Cleared, RunContext};
pub use streams::Output;
