//! The settings that `init --agent` adds, one file for each agent. Each command in them does without ownenv where a
//! teammate has not installed it.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod list;
mod setup;

pub(crate) use list::Agent;
