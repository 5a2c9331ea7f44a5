//! Go, with its modules and workspaces. Its caches are keyed by content, so worktrees may share them. What can go
//! wrong is a `go.work` of another checkout, and a test result that Go replays.

mod directives;
mod language;
mod modules;
mod variables;

pub(crate) use language::Go;
