//! JUnit reports and the output of `cargo test`.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ownenv_core::fuzzing::reports(bytes));
