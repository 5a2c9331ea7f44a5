//! Commands that start whichever runner a project has chosen, such as `npm test`. That runner reports for itself.

use crate::runners::runner::{Runner, Words};

pub(super) struct Scripts;

impl Runner for Scripts {
    fn recognizes(&self, command: Words) -> bool {
        let is_test = |word: &str| word == "t" || word == "test" || word.starts_with("test:");
        let (first, second) = (command.at(1), command.at(2));
        match command.program() {
            "npm" | "pnpm" | "yarn" => {
                is_test(first) || first == "run" && is_test(second) || ["vitest", "jest"].contains(&first)
            }
            "make" | "just" | "hatch" => is_test(first),
            // It has no hook, so it reports only through `--junit`.
            "mocha" => true,
            _ => false,
        }
    }
}
