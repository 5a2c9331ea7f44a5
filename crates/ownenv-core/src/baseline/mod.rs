//! `diff`: the results here against those of a baseline that really ran its own code.

mod diff;
mod helper;
mod scaffold;
mod sides;

pub use diff::{DiffOptions, DiffReport, diff, diff_in_parallel, run_baseline_side};
pub use ownenv_evidence::diff_verdict::DiffVerdict;
