//! Runs a command under a witness, and judges what it did.
//!
//! A [`RunContext`] says what a run is. [`launch`] executes it under a [witness], and reads its results through a
//! [runner](runners). [`verdict`] and [`diff_verdict`] are the pure decisions, and [`receipt`] remembers a run.

#![forbid(unsafe_code)]

pub mod compare;
mod content;
mod context;
pub mod diff_verdict;
pub mod fairness;
mod folder;
mod foreign_files;
mod hand_over;
mod hooks;
pub mod launch;
mod leaks;
pub mod measure;
mod observer;
mod own_files;
pub mod receipt;
mod receipt_files;
pub mod reports;
pub mod results;
mod rule;
pub mod runners;
mod servers;
pub mod statement;
mod streams;
mod variables;
pub mod verdict;
pub mod witness;

pub use context::{Cleared, RunContext};
pub use streams::Output;
