//! The list of agents.

use std::path::Path;

use clap::ValueEnum;
use ownenv_core::Result;

use super::setup::Setup;
use super::{claude, codex, cursor};
use crate::integrations::edits::Edits;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Agent {
    Claude,
    Codex,
    Cursor,
}

impl Agent {
    /// Works out the changes to this agent's settings in the worktree at `root`.
    pub(in crate::integrations) fn set_up(self, root: &Path, stop_hook: bool, edits: &mut Edits) -> Result<()> {
        let set_up = match self {
            Self::Claude => claude::set_up,
            Self::Codex => codex::set_up,
            Self::Cursor => cursor::set_up,
        };
        set_up(Setup { root, stop_hook, edits })
    }
}
