//! The variables that decide what a run does, as digests. A value may be a secret, so none is ever stored.

use std::ffi::OsStr;
use std::path::Path;

use ownenv_base::{paths, store};
use ownenv_project::languages;

use crate::context::RunContext;

/// What the toolchains heed that ownenv has no language for.
const HEEDED_BY_OTHERS: [&str; 1] = ["RUBYOPT"];

/// For the languages of the run's projects, or for all if it has none. `None` if no such variable is set.
pub(crate) fn of_projects(context: &RunContext) -> Option<String> {
    let is_its_own = |language: &str| {
        context.projects.is_empty() || context.projects.iter().any(|project| project.language == language)
    };
    let conventions = languages::ALL
        .iter()
        .map(|ecosystem| ecosystem.conventions())
        .filter(|conventions| is_its_own(conventions.language));
    let of_make =
        context.command.first().is_some_and(|program| Path::new(program).ends_with("make")).then_some(&"MAKEFLAGS");
    digest(
        context,
        conventions.flat_map(|conventions| conventions.variables.heeded).chain(&HEEDED_BY_OTHERS).chain(of_make),
    )
}

/// For one language, such as that of a program which the run turned out to start. `None` if none is set.
pub(crate) fn of_language(context: &RunContext, language: &str) -> Option<String> {
    let conventions = languages::ALL
        .iter()
        .map(|ecosystem| ecosystem.conventions())
        .find(|conventions| conventions.language == language)?;
    digest(context, conventions.variables.heeded.iter())
}

fn digest<'a>(context: &RunContext, names: impl Iterator<Item = &'a &'static str>) -> Option<String> {
    let mut parts = Vec::new();
    for name in names {
        if let Some(value) = context.variables.get(OsStr::new(name)).filter(|value| !value.is_empty()) {
            // A receipt holds for the same content in any worktree.
            let value = paths::rebase_within(value, context.root(), Path::new("<root>"));
            parts.extend([name.as_bytes().to_vec(), value.into_encoded_bytes()]);
        }
    }
    (!parts.is_empty()).then(|| store::digest(parts))
}
