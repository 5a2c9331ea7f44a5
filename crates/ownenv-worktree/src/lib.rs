//! Claims on worktrees, the cleanup policy, and removal and restore.
//!
//! [`gather`] reads the facts, [`policy`] decides on them in a pure function, and [`removal`] acts on its permit alone.

#![forbid(unsafe_code)]
#![expect(missing_docs, reason = "not every item has its comment yet")]

pub mod claims;
pub mod fault;
pub mod gather;
mod hazards;
pub mod journal;
mod ownership;
pub mod policy;
pub mod processes;
pub mod rebuildable;
mod refs;
pub mod remote_branches;
pub mod removal;
pub mod restore;
pub mod settle;
pub mod trees;
