//! What a test runner reported, under its own ids.
//!
//! pytest, unittest, vitest, jest and `node --test` report through a hook each (see `hooks/`), all in one format.

mod hooked;
pub(crate) mod junit;
pub(crate) mod libtest;
mod nextest;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inspect::command;
use crate::run::Launch;
use crate::toolchain::{Language, Project};
use crate::{Result, paths};

/// How much of a failure's message is kept, in characters.
const MESSAGE_LIMIT: usize = 400;

/// Ordered so that the greater wins when a test reports more than once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Skipped,
    Passed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Test {
    pub(crate) state: State,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
    /// How often it failed after the first time, as one with subtests can.
    #[serde(default)]
    pub(crate) more_failures: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Results {
    /// By suite, then by id. An id is unique only in its suite: a project's directory, or one of Cargo's test programs.
    pub(crate) suites: BTreeMap<String, BTreeMap<String, Test>>,
    /// Tests that the runner counted and did not name.
    pub(crate) unnamed: Counts,
    /// Why these are not the results of a whole run.
    pub(crate) defect: Option<String>,
    /// They come from a runner that the witness saw, and not from a file that a container may have written.
    pub(crate) is_first_hand: bool,
}

impl Results {
    pub(crate) fn add(&mut self, suite: &str, id: String, state: State, message: &str) {
        let message = message.trim().chars().take(MESSAGE_LIMIT).collect();
        let blank = Test { state: State::Skipped, message: String::new(), more_failures: 0 };
        let kept = self.suites.entry(suite.into()).or_default().entry(id).or_insert(blank);
        if state > kept.state {
            (kept.state, kept.message) = (state, message);
        } else if state == State::Failed {
            kept.more_failures += 1;
            if kept.message.len() < MESSAGE_LIMIT && kept.message != message {
                kept.message = format!("{}\n{message}", kept.message);
            }
        }
    }

    /// `id`, or if a test of that name has already reported, `id #2` and so on.
    fn distinct(&self, seen: &mut BTreeMap<(String, String), usize>, suite: &str, id: String) -> String {
        if self.get(suite, &id).is_none() {
            return id;
        }
        let count = seen.entry((suite.into(), id.clone())).and_modify(|count| *count += 1).or_insert(2);
        format!("{id} #{count}")
    }

    pub(crate) fn get(&self, suite: &str, id: &str) -> Option<&Test> {
        self.suites.get(suite)?.get(id)
    }

    pub(crate) fn tests(&self) -> impl Iterator<Item = (&str, &str, &Test)> {
        self.suites
            .iter()
            .flat_map(|(suite, tests)| tests.iter().map(move |(id, test)| (suite.as_str(), id.as_str(), test)))
    }

    fn spoil(&mut self, defect: impl ToString) {
        self.defect.get_or_insert(defect.to_string());
    }

    /// `None` unless the report is whole.
    pub(crate) fn counts(&self) -> Option<Counts> {
        let count = |state| self.tests().filter(|(.., test)| test.state == state).count();
        self.defect.is_none().then(|| Counts {
            passed: self.unnamed.passed.saturating_add(count(State::Passed)),
            failed: self.unnamed.failed.saturating_add(count(State::Failed)),
            skipped: self.unnamed.skipped.saturating_add(count(State::Skipped)),
        })
    }
}

enum Source {
    Hooks,
    CargoTest,
    Nextest(junit::Reports),
    Junit(junit::Reports),
}

/// Knows before a run where its results will be.
pub(crate) struct Reader {
    /// With what the runner has to be told.
    pub(crate) command: Vec<OsString>,
    source: Source,
    root: PathBuf,
}

impl Reader {
    pub(crate) fn prepare(launch: &Launch, projects: &[&Project], scratch: &Path) -> Result<Self> {
        let mut command = launch.command.to_vec();
        let start = command.len() - command::unwrap(&command).len();
        let is_option =
            |word: &OsString| word.as_encoded_bytes().starts_with(b"-") || word.as_encoded_bytes().starts_with(b"+");
        let verb = (start + 1..command.len()).find(|at| !is_option(&command[*at]));
        let verb = verb.filter(|_| paths::name(command[start].as_ref()) == "cargo");
        let source = match (launch.junit, verb.and_then(|at| Some((at, command[at].to_str()?)))) {
            (Some(path), _) => Source::Junit(junit::Reports::expect(vec![launch.dir.join(path)])),
            (_, Some((at, "test" | "t"))) => {
                libtest::instruct(&mut command, start, at, launch);
                Source::CargoTest
            }
            (_, Some((at, "nextest"))) if command.get(at + 1).is_some_and(|word| word == "run" || word == "r") => {
                let targets = projects.iter().filter(|project| project.language() == Language::Rust);
                Source::Nextest(nextest::instruct(
                    &mut command,
                    at + 1,
                    launch,
                    targets.map(|it| &*it.environment),
                    scratch,
                )?)
            }
            _ => Source::Hooks,
        };
        Ok(Self { command, source, root: launch.site.checkout.root.clone() })
    }

    pub(crate) fn is_cargo(&self) -> bool {
        matches!(self.source, Source::CargoTest | Source::Nextest(_))
    }

    pub(crate) fn reads_output(&self) -> bool {
        matches!(self.source, Source::CargoTest)
    }

    /// `output` is a copy of stdout and stderr, if one was kept.
    pub(crate) fn read(self, scratch: &Path, output: Option<[File; 2]>) -> Option<Results> {
        let hooked = hooked::read(scratch, &self.root);
        let from_output = || libtest::read(output?);
        match self.source {
            Source::Hooks => hooked.or_else(from_output),
            Source::CargoTest => from_output(),
            Source::Nextest(reports) => Some(Results { is_first_hand: true, ..reports.read(" ") }),
            Source::Junit(reports) => {
                let mut results = reports.read("::");
                // A runner that stops early still writes a well-formed report.
                results.defect = results.defect.or(hooked.as_ref().and_then(|hooked| hooked.defect.clone()));
                Some(Results { is_first_hand: hooked.is_some(), ..results })
            }
        }
    }
}
