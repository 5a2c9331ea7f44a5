//! `prune`, `remove` and `restore`. They act on the audit's classifier alone, on facts gathered under the lock.

mod prune;
mod restore;

pub use prune::{Entry, PruneOptions, PruneReport, prune};
pub use restore::{Kept, KeptReport, RestoreReport, kept, restore};
