//! Runners whose results ownenv does not read. Knowing their commands lets the agents' hook have them watched.

use super::runner::{Runner, Words};

pub(super) struct Others;

impl Runner for Others {
    fn recognizes(&self, command: Words) -> bool {
        matches!(
            (command.program(), command.at(1)),
            ("playwright", "test") | ("cypress", "run") | ("ava" | "gotestsum", _)
        )
    }
}
