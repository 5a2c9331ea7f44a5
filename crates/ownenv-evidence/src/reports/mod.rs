//! The formats in which test runners report. A report that is cut short or damaged has a defect, and is never whole.

pub(crate) mod bun;
pub mod go;
pub(crate) mod hooked;
pub mod junit;
pub mod libtest;
