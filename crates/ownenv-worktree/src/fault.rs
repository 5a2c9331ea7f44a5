//! Fault injection for the tests. A release build has none of it.

use ownenv_base::Result;

/// A point between two steps. `OWNENV_FAULT` is `kill:NAME`, `error:NAME`, or `wait:NAME:FILE`, which creates FILE
/// and goes on once it has been deleted.
#[cfg(debug_assertions)]
pub(crate) fn step(name: &str) -> Result<()> {
    let fault = std::env::var("OWNENV_FAULT").unwrap_or_default();
    match fault.splitn(3, ':').collect::<Vec<_>>()[..] {
        ["kill", at] if at == name => {
            _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL)
        }
        ["error", at] if at == name => return Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into()),
        ["wait", at, file] if at == name => {
            fs_err::write(file, "")?;
            while std::path::Path::new(file).exists() {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        }
        _ => {}
    }
    Ok(())
}

#[cfg(not(debug_assertions))]
pub(crate) fn step(_: &str) -> Result<()> {
    Ok(())
}
