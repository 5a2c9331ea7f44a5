//! What ownenv reads from git and from forges: checkouts, refs, files, changes, pull requests, and the proof that a
//! head has landed.
//!
//! The layout of a repository is read from git's own files, which is quick and cannot trip over a `git worktree add`
//! that is half done. Everything that takes git's judgement is asked of git.

#![forbid(unsafe_code)]

mod bases;
mod checkout;
mod distance;
pub mod files;
pub mod filters;
pub mod forge;
mod identity;
pub mod ignore;
pub mod landed;
pub mod layout;
mod moved;
pub mod nested;
mod owners;
pub mod program;
mod record;
pub mod reflog;
pub mod remote;
mod repo;
mod settings;
pub mod shared;
pub mod signing;
pub mod status;
mod storage;
mod walk;

pub use checkout::{Checkout, Head};
pub use distance::Distance;
pub use identity::{OwnLock, WorktreeId};

pub use record::{FailedInstall, InstalledFile, Kind, Record, Restored};

pub use repo::{Owner, Ref, Repo};
pub use settings::Settings;
pub use storage::is_tool_storage;
