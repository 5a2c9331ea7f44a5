//! `diff`: the results here against those of a baseline that really ran its own code.

mod diff;
mod scaffold;
mod sides;

pub use diff::{DiffOptions, DiffReport, diff};
pub use ownenv_evidence::diff_verdict::DiffVerdict;
