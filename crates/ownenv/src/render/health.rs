//! `new`, `sync`, `check`, `doctor` and `init`.

use std::path::PathBuf;

use ownenv_core::inspect::{CheckReport, DoctorReport};
use ownenv_core::provision::ProvisionReport;
use ownenv_core::text::count;

use super::{BOLD, ERROR, GOOD, fix, headline, name, paint, relative, safe, table};
use crate::integrations::init::InitReport;

pub(crate) fn environments(report: &ProvisionReport) -> String {
    let each = report
        .environments
        .iter()
        .map(|environment| format!("{} ({})", relative(&environment.path, &report.worktree), environment.toolchain));
    let list = each.collect::<Vec<_>>().join(", ");
    if list.is_empty() { list } else { format!("{}: {list}\n", paint(GOOD, "ready")) }
}

pub(crate) fn check(report: &CheckReport, is_quiet: bool) -> String {
    let mut text = String::new();
    for group in report.findings.chunk_by(|one, other| one.worktree == other.worktree) {
        text += &format!("{}\n", paint(BOLD, group[0].worktree.display()));
        for finding in group {
            text += &format!("  {}  {}", headline(finding), fix(&finding.remedy));
        }
        text += "\n";
    }
    if report.linked > 0 && !is_quiet {
        text += &format!("linked {}\n", count(report.linked, "vendored file"));
    }
    let errors = report.findings.iter().filter(|finding| finding.is_error()).count();
    let (checked, warnings) = (count(report.checked, "worktree"), count(report.findings.len() - errors, "warning"));
    text + &match errors {
        0 if is_quiet => String::new(),
        0 if report.findings.is_empty() => format!("{}: {checked}, no finding\n", paint(GOOD, "ok")),
        0 => format!("{}: {checked}, {warnings}\n", paint(GOOD, "ok")),
        _ => format!("{}: {} and {warnings} in {checked}\n", paint(ERROR, "failed"), count(errors, "error")),
    }
}

pub(crate) fn doctor(report: &DoctorReport) -> String {
    let root = &report.worktree;
    let place = |path: &Option<PathBuf>| path.as_ref().map_or("-".into(), |path| relative(path, root));
    let mut facts =
        vec![("worktree", format!("{} ({})", root.display(), report.branch.as_deref().unwrap_or("detached")))];
    for interpreter in &report.environments {
        let state = if interpreter.path.exists() { "" } else { ", absent" };
        facts
            .push(("environment", format!("{} ({}{state})", relative(&interpreter.path, root), interpreter.toolchain)));
    }
    for interpreter in &report.interpreters {
        let [version, pin, required] = [&interpreter.version, &interpreter.pin, &interpreter.requires_python]
            .map(|fact| fact.as_deref().unwrap_or("none"));
        facts.push((
            "python",
            format!("{version} in {}; pin {pin}; requires-python {required}", relative(&interpreter.environment, root)),
        ));
    }
    for import in &report.imports {
        let how = if import.editable { "editable, from" } else { "a copy, in" };
        let source =
            import.from.as_ref().map_or("not installed".into(), |from| format!("{how} {}", relative(from, root)));
        facts.push(("imports", format!("{}: {source}", import.package)));
    }
    let why = report.witness_note.as_ref().map_or(String::new(), |note| format!(" ({note})"));
    facts.extend([("witness", name(&report.witness) + &why), ("forge", report.forge.clone())]);
    if !report.git_dir_writable {
        facts.push((
            "git",
            "read-only: run, diff and verify use the temporary directory, and new, sync and prune refuse".into(),
        ));
    }
    let facts: String =
        facts.iter().map(|(label, fact)| format!("{}{}\n", paint(BOLD, format!("{label:13}")), safe(fact))).collect();

    let uses_uv = report.environments.iter().any(|environment| environment.toolchain == "uv");
    let header = &["TOOL", "IN THE ENVIRONMENT", "ON PATH", "UV RUN PICKS"][..if uses_uv { 4 } else { 3 }];
    let row = |tool: &ownenv_core::inspect::Tool| {
        let picked = tool.in_environment.as_ref().or(tool.on_path.as_ref()).cloned();
        [tool.name.clone(), place(&tool.in_environment), place(&tool.on_path), place(&picked)][..header.len()].to_vec()
    };
    let tools = if report.tools.is_empty() {
        String::new()
    } else {
        format!("\n{}", table(header, report.tools.iter().map(row)))
    };
    let findings: String = report.findings.iter().map(|finding| headline(finding) + &fix(&finding.remedy)).collect();
    format!(
        "{facts}{tools}\n{}",
        if findings.is_empty() { format!("{}: no finding\n", paint(GOOD, "ok")) } else { findings }
    )
}

pub(crate) fn init(report: &InitReport) -> String {
    let written: String = report.written.iter().map(|file| format!("wrote {}\n", safe(file))).collect();
    if written.is_empty() { "everything is in place\n".into() } else { written }
}
