//! Commands that start whichever runner a project has chosen, such as `npm test`. That runner reports for itself.

use super::runner::{Runner, Words};

pub(super) struct Scripts;

/// The options of the package managers and task runners that take a value, which may be called `test` too.
const OPTIONS: [&str; 12] =
    ["--filter", "-F", "--workspace", "-w", "--dir", "-C", "--cwd", "--prefix", "--environment", "-e", "--file", "-f"];
/// The words that may stand before the name of a script or a task.
const VERBS: [&str; 7] = ["run", "run-script", "run-many", "affected", "workspaces", "foreach", "recursive"];

impl Runner for Scripts {
    fn recognizes(&self, command: Words) -> bool {
        let program = command.program();
        let mut words = (1..command.0.len()).map(|at| command.at(at));
        let task = loop {
            match words.next() {
                // For pnpm, `-w` stands alone and means the root.
                Some("-w") if program == "pnpm" => {}
                Some(word) if OPTIONS.contains(&word) || word == "workspace" => _ = words.next(),
                Some(word) if word.starts_with('-') || VERBS.contains(&word) => {}
                word => break word.unwrap_or_default(),
            }
        };
        let is_test = ["t", "test", "tests"].contains(&task) || task.starts_with("test:") || task.ends_with(":test");
        match program {
            "npm" | "pnpm" | "yarn" | "bun" => is_test || ["vitest", "jest", "mocha"].contains(&task),
            "make" | "just" | "hatch" | "pixi" | "turbo" | "nx" | "lerna" => is_test,
            "tox" | "nox" => {
                !["--version", "--help", "-h", "-l", "--list", "list"].iter().any(|word| command.contains(word))
            }
            _ => false,
        }
    }
}
