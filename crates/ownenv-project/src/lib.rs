//! The projects of a worktree, and all that ownenv knows of their languages.
//!
//! A language is a folder that implements [`Ecosystem`], with one file for each [`PackageManager`]. It is named once,
//! in [`languages`]. Nothing else asks which language it has.

#![forbid(unsafe_code)]

pub mod activate;
pub mod command_line;
mod conventions;
mod diagnosis;
pub mod discover;
mod ecosystem;
pub mod edits;
pub mod env_copy;
mod go;
pub mod inputs;
pub mod inventory;
pub mod languages;
mod manager;
pub mod manifest;
mod monitor;
mod node;
pub mod preflight;
mod project;
pub mod python;
mod rust;
pub mod siblings;
pub mod test_command;
mod toml_view;
pub mod tool_dirs;
pub mod tools;
pub mod unsupported;
pub mod user_installs;
pub mod warm;
mod worktree;
mod yaml;

pub use conventions::{Conventions, VariableRules, Wrapper};
pub use diagnosis::{Diagnosis, Import, Interpreter};
pub use ecosystem::Ecosystem;
pub use inventory::Inventory;
pub use manager::{Install, PackageManager};
pub use monitor::{Build, Conclusions, Monitor, MonitoredRun};
pub use project::{Environment, Project};
pub use worktree::Worktree;
