//! The life of a worktree: making it, claims on it, the cleanup policy, and removal and restore.
//!
//! [`gather`] reads the facts, [`policy`] decides on them in pure functions, and [`removal`] acts on a permit alone.

#![forbid(unsafe_code)]

pub mod baselines;
mod checkout;
pub mod claims;
pub mod cleanup_settings;
pub mod creation;
mod dependents;
pub mod disk;
mod fault;
pub mod gather;
mod hazards;
pub mod install_products;
mod issues;
pub mod journal;
mod mounts;
mod origin;
mod ownership;
pub mod policy;
pub mod ports;
pub mod private_clone;
mod processes;
mod refs;
mod registration;
pub mod remote_branches;
pub mod removal;
pub mod set_aside;
mod shared_claims;
mod trees;
pub mod untracked;
