//! Python: virtual environments, the standard manifests, and uv, Poetry, PDM, pixi, conda and pip.

mod additions;
mod agreement;
mod bytecode;
mod conda;
mod conda_files;
mod conda_prefix;
mod copies;
mod declared;
mod entry_points;
mod explain;
mod extensions;
mod inspect;
mod integrity;
mod interpreter;
mod inventory;
mod language;
mod lock;
mod manifests;
mod markers;
mod pdm;
mod pip;
mod pixi;
mod pixi_files;
mod poetry;
mod programs;
mod requirements;
mod run_monitor;
mod selection;
mod test_command;
mod user_installs;
mod uv;
mod venv;

pub(crate) use language::Python;
pub use programs::module;
pub use venv::LANGUAGE;
