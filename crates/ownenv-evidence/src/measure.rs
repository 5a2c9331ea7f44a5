//! Runs one side of a diff, and says whether its results can be compared.

use std::ffi::OsString;

use jiff::Timestamp;
use ownenv_base::process::{Status, Supervisor};
use ownenv_base::{Error, Finding, Result, store};
use serde::{Deserialize, Serialize};

use crate::context::RunContext;
use crate::fairness::Shortfall;
use crate::launch::{Launch, Outcome};
use crate::results::{Counts, Results};
use crate::verdict::Verdict;

/// One side's whole run.
#[derive(Serialize, Deserialize)]
pub struct Measurement {
    /// What the runners reported.
    pub results: Results,
    /// The command's.
    pub exit_code: i32,
    /// When it ended.
    pub measured_at: Timestamp,
    /// What it lacked, if it is a baseline's.
    pub shortfall: Shortfall,
    /// A digest of the variables that it ran with.
    pub(crate) variables: String,
}

impl Measurement {
    /// A failure excuses one here, so it must not be for want of a variable that is set now.
    pub fn still_holds(&self, context: &RunContext) -> bool {
        self.results.counts().is_some_and(|counts| counts.failed == 0) || self.variables == variables(context)
    }
}

/// All but those that a shell changes by itself.
fn variables(context: &RunContext) -> String {
    let is_volatile = |name: &OsString| ["PWD", "OLDPWD", "SHLVL", "_"].iter().any(|volatile| name == volatile);
    let steady = context.inherited().iter().filter(|(name, _)| !is_volatile(name));
    store::digest(steady.flat_map(|(name, value)| [name, value].map(|text| text.as_encoded_bytes())))
}

/// Why there is no comparison.
pub enum Stop {
    /// ownenv itself has failed.
    Error(Error),
    /// The preflight has refused a side.
    Refused(Vec<Finding>),
    /// A side has used another checkout.
    Leak(Vec<Finding>),
    /// A side has used a build or a server that is older than its code.
    Stale(Vec<Finding>),
    /// A side's evidence is incomplete, for this reason.
    Unproven(String),
}

impl Stop {
    /// A signal has asked the diff to stop.
    pub fn interrupted() -> Self {
        Self::Unproven("the diff was interrupted".into())
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Runs one side, if it passes the preflight.
pub fn run(context: &RunContext, launch: Launch, supervisor: &mut Supervisor) -> Result<Outcome, Stop> {
    let cleared = context.preflight()?.map_err(Stop::Refused)?;
    if supervisor.interruption().is_some() {
        return Err(Stop::interrupted());
    }
    Ok(launch.execute(&cleared, supervisor)?)
}

/// The results of a side, if they can be compared. `side` is how a message names it, such as "on the baseline".
pub fn measure(context: &RunContext, outcome: Outcome, side: &str) -> Result<Measurement, Stop> {
    let unproven = |why: &str| Err(Stop::Unproven(format!("{side}, {why}\n{}", outcome.tail).trim_end().into()));
    let ran = |counts: Counts| counts.passed + counts.failed + counts.skipped > 0;
    match (outcome.verdict(), outcome.status, &outcome.results) {
        ((Verdict::Leak, _), ..) => Err(Stop::Leak(outcome.evidence.leaks)),
        _ if !outcome.evidence.stale.is_empty() => Err(Stop::Stale(outcome.evidence.stale)),
        (_, Status::Signalled(signal), _) => unproven(&format!("the command was killed by signal {signal}")),
        (_, Status::Exited(code @ 1..), None) => unproven(&format!(
            "the command exited {code}, and no test runner reported; if it ran one that ownenv does not know, give --junit"
        )),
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
            shortfall: Shortfall::default(),
            variables: variables(context),
        }),
    }
}
