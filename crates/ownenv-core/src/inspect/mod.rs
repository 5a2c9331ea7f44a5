//! `check` and `doctor`. They read files, and execute nothing that a worktree supplies.

mod check;
mod doctor;
mod projects;

pub use check::{CheckOptions, CheckReport, check};
pub use doctor::{DoctorReport, Tool, doctor};
pub use projects::python_projects;
