//! Mocha. It reports and selects tests through `mocha.cjs` among Node's hooks.

use super::runner::{Runner, Words};

pub(super) struct Mocha;

impl Runner for Mocha {
    fn recognizes(&self, command: Words) -> bool {
        matches!(command.program(), "mocha" | "_mocha")
    }
}
