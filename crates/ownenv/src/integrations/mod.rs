//! How ownenv is reached without anybody typing it: through git, pytest and coding agents.

pub(crate) mod agents;
mod bare_tests;
mod conftest;
mod edits;
pub(crate) mod hook;
pub(crate) mod init;
pub(crate) mod mcp;
mod mcp_answers;
mod shell;
