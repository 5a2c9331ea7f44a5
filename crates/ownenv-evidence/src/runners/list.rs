//! The list of runners, and the questions that are put to all of them.

use std::ffi::OsString;
use std::path::Path;

use ownenv_base::Result;
use ownenv_project::command_line;

use super::bun_test::BunTest;
use super::go_test::GoTest;
use super::mocha::Mocha;
use super::others::Others;
use crate::reports::hooked;
use crate::reports::junit::Reports;
use crate::results::Results;
use crate::runners::cargo_test::CargoTest;
use crate::runners::jest::Jest;
use crate::runners::nextest::Nextest;
use crate::runners::node_test::NodeTest;
use crate::runners::pytest::Pytest;
use crate::runners::runner::{Plan, Request, Runner, Words};
use crate::runners::scripts::Scripts;
use crate::runners::unittest::Unittest;
use crate::runners::vitest::Vitest;

const RUNNERS: [&dyn Runner; 12] =
    [&Pytest, &Unittest, &Vitest, &Jest, &Mocha, &NodeTest, &BunTest, &CargoTest, &Nextest, &GoTest, &Scripts, &Others];

fn recognize(command: &[OsString]) -> Option<&'static dyn Runner> {
    // As it stands, too: what follows `pixi run` may be a task, and no program.
    let forms = [command_line::unwrap(command), command].map(Words);
    forms.into_iter().find_map(|command| RUNNERS.into_iter().find(|runner| runner.recognizes(command)))
}

/// Whether a command runs tests: a known runner, behind any wrappers.
pub fn is_test_command(command: &[OsString]) -> bool {
    recognize(command).is_some()
}

/// Prepares a run. `junit` is a report that the command writes, to be read in place of the runner's own results.
pub(crate) fn plan<'a>(request: &Request<'a>, junit: Option<&Path>) -> Result<Plan<'a>> {
    // Any command may start a runner that has a hook, so the hooks are always instructed.
    if request.is_compared {
        request.hooks.instruct("compared", "")?;
    }
    if !request.only.is_empty() {
        request.hooks.instruct("only.json", serde_json::json!(request.only).to_string())?;
    }
    match (junit, recognize(&request.context.command)) {
        (Some(report), _) => Ok(through_junit(request, report)),
        (None, Some(runner)) => runner.plan(request),
        (None, None) => Ok(Plan::through_hooks(request)),
    }
}

fn through_junit<'a>(request: &Request<'a>, report: &Path) -> Plan<'a> {
    let reports = Reports::expect(vec![request.context.dir.join(report)]);
    let (scratch, root) = (request.hooks.scratch(), request.context.root());
    let read = move |_| {
        let (results, hooked) = (reports.read("::"), hooked::read(scratch, root).unwrap_or_default());
        // A runner that stops early still writes a well-formed report.
        Some(Results { defect: results.defect.or(hooked.defect), processes: hooked.processes, ..results })
    };
    Plan { read: Box::new(read), ..Plan::through_hooks(request) }
}

/// Whether the id of a failure is that of a file which could not be loaded, and so of no test.
pub(crate) fn is_load_failure(id: &str) -> bool {
    RUNNERS.iter().any(|runner| runner.is_load_failure(id))
}

/// If an id names a file or class that failed as a whole: how the ids of the tests in it may begin.
pub(crate) fn prefixes_of_tests_in(id: &str) -> Vec<String> {
    RUNNERS.iter().flat_map(|runner| runner.prefixes_of_tests_in(id)).collect()
}
