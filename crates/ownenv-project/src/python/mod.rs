//! Python: virtual environments, the standard manifests, and uv, Poetry, PDM and pip.

mod agreement;
mod bytecode;
mod copies;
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
mod poetry;
mod programs;
mod requirements;
mod run_monitor;
mod user_installs;
mod uv;
mod venv;

pub(crate) use language::Python;
pub use programs::module;
pub use venv::LANGUAGE;
