//! What the set-up of every agent shares.

use std::path::Path;

use ownenv_core::Result;

use crate::integrations::edits::Edits;

const INSTRUCTIONS: &str = include_str!("../../../templates/instructions.md");
pub(super) const SYNC: &str = "if command -v ownenv >/dev/null; then ownenv sync; fi";

/// One agent's set-up in one worktree.
pub(super) struct Setup<'a> {
    pub(super) root: &'a Path,
    /// The agent is not to stop before its tests have passed.
    pub(super) stop_hook: bool,
    pub(super) edits: &'a mut Edits,
}

impl Setup<'_> {
    /// Tells the agent how to run tests, in the file that it reads at the start.
    pub(super) fn instruct(self, file: &str) -> Result<()> {
        self.edits.text(&self.root.join(file), |text| {
            let gap = match text {
                "" => "",
                _ if text.ends_with('\n') => "\n",
                _ => "\n\n",
            };
            Ok(if text.contains("`ownenv run") { text.into() } else { format!("{text}{gap}{INSTRUCTIONS}") })
        })
    }
}

/// A set-up script that ends in `ownenv sync`.
pub(super) fn with_sync(script: &str) -> String {
    match script.trim_end() {
        _ if script.contains("ownenv sync") => script.into(),
        "" => SYNC.into(),
        earlier => format!("{earlier}\n{SYNC}\n"),
    }
}
