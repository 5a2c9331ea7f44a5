//! Building: `new` makes a worktree, and `sync` gives it environments of its own.

mod new;
mod report;
mod sync;

pub use new::{NewOptions, Source, new};
pub use ownenv_git::program::SKIP_HOOK;
pub use report::ProvisionReport;
pub(crate) use sync::build;
pub use sync::{SyncOptions, sync};
