//! Commands that start whichever runner a project has chosen, such as `npm test`. That runner reports for itself.

use std::path::Path;

use ownenv_base::{Result, paths};

use super::runner::{Plan, Request, Runner, Words};
use crate::context::RunContext;
use crate::results::Results;

pub(super) struct Scripts;

/// The options of the package managers and task runners that take a value, which may be called `test` too.
const OPTIONS: [&str; 12] =
    ["--filter", "-F", "--workspace", "-w", "--dir", "-C", "--cwd", "--prefix", "--environment", "-e", "--file", "-f"];
/// The words that may stand before the name of a script or a task.
const VERBS: [&str; 7] = ["run", "run-script", "run-many", "affected", "workspaces", "foreach", "recursive"];

/// The other words of a command that tests every package of a workspace and may stop early, such as `pnpm -r test`.
const OF_THE_WHOLE: [&str; 7] = ["t", "test", "turbo", "-r", "--recursive", "-A", "--all"];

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

    fn plan<'a>(&self, request: &Request<'a>) -> Result<Plan<'a>> {
        let (plan, context, scratch) = (Plan::through_hooks(request), request.context, request.hooks.scratch());
        let is_whole =
            context.words()[1..].iter().all(|word| VERBS.contains(&&**word) || OF_THE_WHOLE.contains(&&**word));
        if !request.is_compared || !is_whole {
            return Ok(plan);
        }
        let read = move |output| {
            let results = (plan.read)(output)?;
            let silent = silent_member(context, &results, scratch)
                .map(|dir| format!("a failure stopped the run before {dir} (pnpm goes on with --no-bail)"));
            Some(Results { cut_short: results.cut_short.or(silent), ..results })
        };
        Ok(Plan { read: Box::new(read), ..plan })
    }
}

/// Most package managers stop at the first member that fails, so an old failure there would hide a regression in the next.
fn silent_member(context: &RunContext, results: &Results, scratch: &Path) -> Option<String> {
    let project =
        context.projects.iter().find(|project| project.dir() == context.dir && !project.members.is_empty())?;
    let tested = project.members.iter().filter(|member| member.has_test_script);
    let (reported, silent): (Vec<_>, Vec<_>) = tested
        .map(|member| paths::relative(&member.dir, context.root()))
        .partition(|dir| results.suites.keys().any(|suite| Path::new(suite).starts_with(dir)));
    // If no member has reported, one runner at the root has tested them all.
    let has_stopped = !reported.is_empty() && results.counts()?.failed > 0;
    // A script such as `tsc` reports nothing, but Node's hook notes where it was started.
    let started = fs_err::read_to_string(scratch.join("test-scripts")).unwrap_or_default();
    let mut never_started =
        silent.into_iter().filter(|dir| started.lines().all(|line| context.root().join(dir) != Path::new(line)));
    never_started.next().filter(|_| has_stopped).map(|dir| dir.display().to_string())
}
