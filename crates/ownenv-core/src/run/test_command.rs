//! Which command runs a project's tests.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::inspect::Site;
use crate::{Error, Result, config, paths, text};

/// Whether a command runs tests: a known runner, behind any wrappers.
pub fn is_test_command(command: &[OsString]) -> bool {
    let command = crate::inspect::command::unwrap(command);
    let word = |at: usize| command.get(at).and_then(|word| word.to_str()).unwrap_or_default();
    let is_test = |word: &str| word == "t" || word == "test" || word.starts_with("test:");
    match crate::inspect::command::module(command).unwrap_or(paths::name(word(0).as_ref())) {
        "pytest" | "py.test" | "unittest" | "vitest" | "jest" | "mocha" => true,
        "npm" | "pnpm" | "yarn" => {
            is_test(word(1)) || word(1) == "run" && is_test(word(2)) || ["vitest", "jest"].contains(&word(1))
        }
        "cargo" => is_test(word(1)) || word(1) == "nextest",
        "make" | "just" | "hatch" => is_test(word(1)),
        "coverage" => command.iter().any(|word| word == "pytest" || word == "unittest"),
        "node" => command.iter().any(|word| word == "--test"),
        _ => (0..2).any(|at| word(at).ends_with("manage.py") && is_test(word(at + 1))),
    }
}

/// The directory and the command: the given one here, the configured one at the root, or a project's own in it.
pub(crate) fn choose_command(site: &Site, given: &[OsString]) -> Result<(PathBuf, Vec<OsString>)> {
    let (cwd, root) = (&site.repo.cwd, &site.checkout.root);
    let found = |dir: &Path, words: &[String]| Ok((dir.into(), words.iter().map(Into::into).collect()));
    if !given.is_empty() {
        return Ok((cwd.clone(), given.into()));
    }
    if let Some(configured) = &site.config.test {
        return found(root, configured);
    }
    let projects = site.projects_at(cwd)?;
    let testable: Vec<_> = projects.iter().filter_map(|it| Some((it.dir(), it.toolchain.test_command(it)?))).collect();
    let around = testable.iter().find(|(dir, _)| cwd.starts_with(dir));
    match (around, &testable[..]) {
        (Some((dir, command)), _) | (None, [(dir, command)]) => found(dir, command),
        (None, []) if root.join("go.mod").exists() => found(root, &["go", "test", "./..."].map(String::from)),
        (None, []) if has_make_target(root) => found(root, &["make", "test"].map(String::from)),
        (None, []) => {
            Err(Error::usage(format!("no test command was found: give one, or set `test` in {}", config::FILE_NAME)))
        }
        (None, [(first, _), ..]) => {
            let names: Vec<_> = testable.iter().map(|(dir, _)| site.name(dir)).collect();
            let message = format!(
                "there are several projects ({}): choose one, or set `test` in {}",
                text::some_of(&names),
                config::FILE_NAME
            );
            Err(Error::usage(message).fix(format!("ownenv -C {} run", text::quote(first))))
        }
    }
}

pub(crate) fn left_out(site: &Site, given: &[OsString]) -> Vec<String> {
    let is_detected = given.is_empty() && site.config.test.is_none();
    let projects = site.projects_at(&site.repo.cwd).into_iter().flatten();
    let testable = projects.filter(|it| is_detected && it.toolchain.test_command(it).is_some());
    // The outermost comes first, and is the one that runs.
    testable.skip(1).map(|it| site.name(&it.manifest.file)).collect()
}

fn has_make_target(root: &Path) -> bool {
    let makefile = text::read(&root.join("Makefile"), text::SETTINGS_LIMIT).ok().flatten();
    makefile.is_some_and(|content| content.lines().any(|line| line.starts_with("test:")))
}
