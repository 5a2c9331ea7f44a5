//! JavaScript on Node: `package.json`, `node_modules`, and npm, pnpm and Yarn.

mod inspect;
mod inventory;
mod language;
mod modules;
mod npm;
mod package_json;
mod pnpm;
mod user_installs;
mod yarn;

pub(crate) use language::Node;
