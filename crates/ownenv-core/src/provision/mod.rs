//! Building: `new` makes a worktree, and `sync` gives it environments of its own.

mod additions;
mod install;
mod new;
mod report;
mod sync;

pub use additions::Additions;
pub use new::{NewOptions, Source, new, new_with};
pub use ownenv_git::program::SKIP_HOOK;
pub use report::ProvisionReport;
pub(crate) use sync::build;
pub use sync::{SyncOptions, has_been_synced, sync, sync_with};
