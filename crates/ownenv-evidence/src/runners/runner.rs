//! The trait behind which a test runner keeps all that ownenv knows of it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;

use ownenv_base::process::Translate;
use ownenv_base::{Result, paths};
use ownenv_project::python;

use crate::context::RunContext;
use crate::hooks::Hooks;
use crate::reports::{bun, go, hooked, libtest};
use crate::results::Results;

/// One test runner.
pub(super) trait Runner: Sync {
    /// Whether a command, without its wrappers, starts this runner.
    fn recognizes(&self, command: Words) -> bool;

    /// Tells the runner which tests to run and how to report them.
    fn plan<'a>(&self, request: &Request<'a>) -> Result<Plan<'a>> {
        Ok(Plan::through_hooks(request))
    }

    /// Whether the id of a failure is that of a file which could not be loaded, and so of no test.
    fn is_load_failure(&self, _id: &str) -> bool {
        false
    }

    /// If an id may name a file or class that failed as a whole: how the ids of the tests in it begin.
    fn prefixes_of_tests_in(&self, _id: &str) -> Vec<String> {
        Vec::new()
    }
}

/// A command without its wrappers.
#[derive(Clone, Copy)]
pub(super) struct Words<'a>(pub(super) &'a [OsString]);

impl<'a> Words<'a> {
    /// The name of the program, or of the module that an interpreter is asked to run.
    pub(super) fn program(self) -> &'a str {
        let name = python::module(self.0).unwrap_or(paths::name(self.at(0).as_ref()));
        // As in `npx vitest@latest`.
        name.split('@').next().unwrap_or(name)
    }

    /// A word by its place. Empty if there is none, or it is not UTF-8.
    pub(super) fn at(self, place: usize) -> &'a str {
        self.0.get(place).and_then(|word| word.to_str()).unwrap_or_default()
    }

    pub(super) fn contains(self, wanted: &str) -> bool {
        self.0.iter().any(|word| word == wanted)
    }
}

/// What a run asks of its runner.
pub(crate) struct Request<'a> {
    pub(crate) context: &'a RunContext<'a>,
    pub(crate) hooks: &'a Hooks,
    /// The results are to be compared, so every test has to be named and none may stop the others.
    pub(crate) is_compared: bool,
    /// The ids of the tests to run. Empty for all.
    pub(crate) only: &'a [String],
}

/// Reads the results once the command has ended. It gets a copy of stdout and stderr, if one was kept.
type Reader<'a> = Box<dyn FnOnce(Option<[File; 2]>) -> Option<Results> + Send + Sync + 'a>;

/// How a command is started, and where its results will be.
pub(crate) struct Plan<'a> {
    /// With what the runner has to be told.
    pub(crate) command: Vec<OsString>,
    /// The results are in the output, so a copy has to be kept.
    pub(crate) reads_output: bool,
    /// Makes what shows its stdout to people, if that is meant for programs.
    pub(crate) translate: Option<fn() -> Translate>,
    /// Any runner that has a hook was started by a test, and is not the suite's.
    pub(crate) tests_start_runners: bool,
    pub(crate) read: Reader<'a>,
}

impl<'a> Plan<'a> {
    /// For the runners that report through a hook, and for a command that may start any of them.
    pub(super) fn through_hooks(request: &Request<'a>) -> Self {
        let (scratch, root) = (request.hooks.scratch(), request.context.root());
        let read = move |output: Option<[File; 2]>| {
            let [stdout, stderr] = output.map_or([None, None], |copies| copies.map(Some));
            let of_bun = match stdout.as_ref().zip(stderr.as_ref()) {
                Some((stdout, stderr)) => bun::read(scratch, root, stdout.chain(stderr)),
                None => bun::read(scratch, root, std::io::empty()),
            };
            // A script may have started a runner that has no hook.
            let from_output = || libtest::parse(stdout?, stderr?);
            let reports = [hooked::read(scratch, root), of_bun, go::read(scratch)];
            reports.into_iter().flatten().reduce(Results::merged).or_else(from_output)
        };
        Self {
            command: request.context.command.clone(),
            reads_output: false,
            translate: None,
            tests_start_runners: false,
            read: Box::new(read),
        }
    }
}

/// Whether an id is the name of a file with one of these extensions, and no more.
pub(super) fn is_file_name(id: &str, extensions: &[&str]) -> bool {
    !id.contains([' ', ':']) && id.rsplit_once('.').is_some_and(|(_, extension)| extensions.contains(&extension))
}

/// The extensions of the files that JavaScript's runners load.
pub(super) const JAVASCRIPT: [&str; 7] = ["js", "jsx", "cjs", "mjs", "ts", "tsx", "mts"];
