//! Jest. It reports and selects tests through `jest.cjs` among Node's hooks.

use crate::runners::runner::{self, JAVASCRIPT, Runner, Words};

pub(super) struct Jest;

impl Runner for Jest {
    fn recognizes(&self, command: Words) -> bool {
        command.program() == "jest"
    }

    fn is_load_failure(&self, id: &str) -> bool {
        runner::is_file_name(id, &JAVASCRIPT)
    }

    fn prefixes_of_tests_in(&self, id: &str) -> Vec<String> {
        vec![format!("{id} > ")]
    }
}
