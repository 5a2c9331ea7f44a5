//! Manifests, lock files and the files of an environment. The first byte says which.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ownenv_core::fuzzing::files(bytes));
