//! JavaScript on Node: `package.json`, `node_modules`, and npm, pnpm, Yarn and Bun.

mod builds;
mod bun;
mod bun_inventory;
mod bun_lock;
mod inspect;
mod inventory;
mod language;
mod modules;
mod npm;
mod package_json;
mod pnpm;
mod run_monitor;
mod task_runners;
mod user_installs;
mod yarn;

pub(crate) use language::Node;
