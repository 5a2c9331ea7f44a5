//! Vitest. It reports and selects tests through `vitest.cjs` among Node's hooks.

use crate::runners::runner::{self, JAVASCRIPT, Runner, Words};

pub(super) struct Vitest;

impl Runner for Vitest {
    fn recognizes(&self, command: Words) -> bool {
        command.program() == "vitest"
    }

    fn is_load_failure(&self, id: &str) -> bool {
        runner::is_file_name(id, &JAVASCRIPT)
    }

    fn prefixes_of_tests_in(&self, id: &str) -> Vec<String> {
        vec![format!("{id} > ")]
    }
}
