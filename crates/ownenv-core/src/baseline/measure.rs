//! Runs one side of a diff, and says whether its results can be compared.

use std::collections::BTreeMap;
use std::ffi::OsString;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::process::{Status, Supervisor};
use crate::results::{Counts, Results};
use crate::run::{Launch, Verdict};
use crate::{Error, Finding, Result, store};

/// One side's whole run.
#[derive(Serialize, Deserialize)]
pub(super) struct Measurement {
    pub(super) results: Results,
    pub(super) exit_code: i32,
    pub(super) measured_at: Timestamp,
    /// A digest of the variables that it ran with.
    variables: String,
}

impl Measurement {
    /// A failure excuses one here, so it must not be for want of a variable that is set now.
    pub(super) fn still_holds(&self) -> bool {
        self.results.counts().is_some_and(|counts| counts.failed == 0) || self.variables == variables()
    }
}

/// All but those that a shell changes by itself.
fn variables() -> String {
    let all: BTreeMap<_, _> = std::env::vars_os().collect();
    let steady = all.into_iter().filter(|(name, _)| !["PWD", "OLDPWD", "SHLVL", "_"].iter().any(|it| name == it));
    store::digest(steady.flat_map(|(name, value)| [name, value].map(OsString::into_encoded_bytes)))
}

/// Why there is no comparison.
pub(super) enum Stop {
    Error(Error),
    Refused(Vec<Finding>),
    Leak(Vec<Finding>),
    Unproven(String),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) fn measure(launch: Launch, supervisor: &mut Supervisor, side: &str) -> Result<Measurement, Stop> {
    let cleared = launch.preflight()?.map_err(Stop::Refused)?;
    if supervisor.interruption().is_some() {
        return Err(Stop::Unproven("the diff was interrupted".into()));
    }
    let outcome = cleared.execute(supervisor)?;
    let unproven = |why: &str| Err(Stop::Unproven(format!("{side}, {why}\n{}", outcome.tail).trim_end().into()));
    let ran = |counts: Counts| counts.passed + counts.failed + counts.skipped > 0;
    match (outcome.verdict(), outcome.status, &outcome.results) {
        ((Verdict::Leak, _), ..) => Err(Stop::Leak(outcome.evidence.leaks)),
        (_, Status::Signalled(signal), _) => unproven(&format!("the command was killed by signal {signal}")),
        (_, _, None) => unproven("no test runner reported; for one that ownenv does not know, give --junit"),
        (_, _, Some(Results { defect: Some(defect), .. })) => unproven(defect),
        (_, _, Some(results)) if !results.counts().is_some_and(ran) => unproven("no test was collected"),
        (_, _, Some(results)) if ran(results.unnamed) => {
            unproven("the runner did not name its tests, as under --quiet")
        }
        ((_, Some(reason)), ..) => unproven(&reason),
        (_, status, Some(_)) => Ok(Measurement {
            results: outcome.results.unwrap_or_default(),
            exit_code: status.code(),
            measured_at: Timestamp::now(),
            variables: variables(),
        }),
    }
}
