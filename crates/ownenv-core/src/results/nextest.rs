//! cargo-nextest, through the JUnit report that a tool's configuration file can ask it for.

use std::ffi::OsString;
use std::path::Path;

use super::junit::Reports;
use crate::Result;
use crate::run::Launch;

/// `verb` is the place of `run` in the command.
pub(super) fn instruct<'a>(
    command: &mut Vec<OsString>,
    verb: usize,
    launch: &Launch,
    targets: impl Iterator<Item = &'a Path>,
    scratch: &Path,
) -> Result<Reports> {
    let (config, report) = (scratch.join("nextest.toml"), scratch.join("junit.xml"));
    let path = toml::Value::from(&*report.to_string_lossy());
    fs_err::write(&config, format!("[profile.default.junit]\npath = {path}\n"))?;
    let mut added = vec![format!("--tool-config-file=ownenv:{}", config.display()).into()];
    let sets_patience = |word: &OsString| {
        word.to_str().is_some_and(|word| word.ends_with("fail-fast") || word.starts_with("--max-fail"))
    };
    if launch.is_compared && !command.iter().any(sets_patience) {
        added.push("--no-fail-fast".into());
    }
    command.splice(verb + 1..verb + 1, added);
    super::libtest::select(
        command,
        launch.only.iter().map(|id| id.split_once(' ').map_or(id.as_str(), |(_, name)| name)),
    );
    // A project that names a report of its own gets that one instead.
    Ok(Reports::expect([report].into_iter().chain(targets.map(|target| target.join("nextest"))).collect()))
}
