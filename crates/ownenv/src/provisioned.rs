//! What `new` and `sync` show, whether a user or a hook has asked for them.

use std::io::Write;
use std::path::Path;

use ownenv_core::provision::ProvisionReport;
use ownenv_core::{Finding, Result};

use crate::exit::{self, Exit};
use crate::render;
use crate::terminal::Terminal;

pub(crate) fn show(report: &ProvisionReport, terminal: &Terminal) -> Exit {
    let is_sound = !report.findings.iter().any(Finding::is_error);
    terminal.warn(&render::findings(&report.findings));
    if is_sound {
        terminal.tell(&render::health::environments(report));
    }
    exit::holds(is_sound)
}

/// Byte for byte, for `cd "$(ownenv new x)"`.
pub(crate) fn print_path(path: &Path) -> Result<()> {
    Ok(std::io::stdout().write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?)
}
