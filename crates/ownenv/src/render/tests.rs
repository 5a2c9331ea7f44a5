//! `run`, `diff` and `verify`.

use ownenv_core::baseline::{DiffReport, DiffVerdict};
use ownenv_core::receipt::{Reason, Receipt, VerifyReport};
use ownenv_core::run::{RunReport, Verdict};
use ownenv_core::text::{command_line, count, some_of};
use ownenv_core::{Counts, Status};

use super::{BOLD, ERROR, GOOD, WARNING, dim, fix, labelled, lines, moment, name, paint, relative, safe, short};

/// How many lines a list may take without `--verbose`.
const SHOWN: usize = 20;

pub(super) fn counts(tests: Option<Counts>) -> Option<String> {
    let Counts { passed, failed, skipped } = tests?;
    let others = [(failed, "failed"), (skipped, "skipped")].into_iter().filter(|(number, _)| *number > 0);
    Some(others.fold(format!("{passed} passed"), |text, (number, word)| format!("{text}, {number} {word}")))
}

pub(crate) fn run(report: &RunReport) -> String {
    match report.verdict {
        // A red run can be proven too, but its last line must not read as a success.
        Verdict::Proven if report.exit_code != Some(0) => {
            let ending = match (report.status, &report.tests_note, report.tests) {
                (Some(Status::Signalled(signal)), ..) => format!("the command was killed by signal {signal}"),
                (_, Some(note), _) => note.clone(),
                (_, _, Some(Counts { failed: 1.., .. })) => counts(report.tests).unwrap_or_default(),
                _ => format!("the command exited {}", report.exit_code.unwrap_or_default()),
            };
            let note = report.receipt_note.as_ref().map_or(String::new(), |note| format!("; {note}"));
            labelled(
                ERROR,
                "failed",
                &format!("{ending}, on this worktree's own code ({} witness){note}", name(&report.witness)),
            )
        }
        Verdict::Proven => {
            let tests = counts(report.tests).map_or(String::new(), |tests| format!("; {tests}"));
            let note = report.receipt_note.as_ref().map_or(String::new(), |note| format!("; no receipt: {note}"));
            let note = match &report.left_out[..] {
                [] => note,
                names => format!("{note}; not tested: {}", some_of(names)),
            };
            dim(format!("ownenv: proven to be this worktree's code ({} witness){tests}{note}", name(&report.witness)))
                + "\n"
        }
        Verdict::Refused => labelled(ERROR, "refused", &format!("`{}` was not started", command_line(&report.command))),
        Verdict::Leak => labelled(ERROR, "leak", "whether green or red, this run says nothing about this worktree"),
        Verdict::Unproven => labelled(WARNING, "unproven", report.reason.as_deref().unwrap_or_default()),
    }
}

fn capped(items: Vec<String>, is_verbose: bool) -> String {
    let shown = if is_verbose { items.len() } else { SHOWN.min(items.len()) };
    let rest = if shown < items.len() { format!("  and {} more\n", items.len() - shown) } else { String::new() };
    items[..shown].concat() + &rest
}

pub(crate) fn diff(report: &DiffReport, is_verbose: bool) -> String {
    let mut text = String::new();
    if !report.regressions.is_empty() {
        let entry = |id: &String| {
            let aside = if report.intermittent.contains(id) {
                " (passed on a second try, but never failed on the baseline)"
            } else {
                ""
            };
            let message = report.messages.get(id).filter(|message| !message.is_empty());
            let message = message.map(|message| message.lines().take(6).collect::<Vec<_>>().join("\n"));
            format!(
                "  {}{aside}\n{}",
                paint(BOLD, id),
                message.map_or(String::new(), |message| format!("      {}\n", lines(&message, "      ")))
            )
        };
        text += &format!("{}\n", paint(ERROR, count(report.regressions.len(), "regression")));
        text += &capped(report.regressions.iter().map(entry).collect(), is_verbose);
        text += &report.rerun.as_ref().map_or(String::new(), |command| format!("rerun: {command}\n\n"));
    }
    if !report.missing.is_empty() {
        text += &format!(
            "{} that ran on the baseline, absent or skipped here\n",
            paint(WARNING, count(report.missing.len(), "missing test"))
        );
        text += &(capped(report.missing.iter().map(|id| format!("  {}\n", safe(id))).collect(), is_verbose) + "\n");
    }
    for (ids, label) in [
        (&report.fixed, "fixed"),
        (&report.flaky, "flaky on the baseline too"),
        (&report.still_failing, "failing on the baseline too"),
        (&report.failing_differently, "of those with another message, which may hide a regression"),
    ] {
        if !ids.is_empty() {
            text +=
                &format!("{} {label}: {}\n", ids.len(), safe(if is_verbose { ids.join(", ") } else { some_of(ids) }));
        }
    }
    let reused = report.baseline_measured_at.map_or(String::new(), |at| format!(", measured {}", moment(at)));
    let [here, base] = [report.tests, report.base_tests].map(|tests| counts(tests).unwrap_or_default());
    let sides = format!("{here} here; {base} on {}{reused}", short(&report.base_commit));
    text + &match report.verdict {
        DiffVerdict::NoRegression => labelled(GOOD, "no regression", &sides),
        DiffVerdict::Regression => labelled(ERROR, "regression", &sides),
        DiffVerdict::Unproven => labelled(WARNING, "unproven", report.reason.as_deref().unwrap_or_default()),
        DiffVerdict::Refused => labelled(ERROR, "refused", "no test was started"),
        DiffVerdict::Leak => labelled(ERROR, "leak", "a side did not run its own code, so there is nothing to compare"),
    }
}

pub(crate) fn verify(report: &VerifyReport) -> String {
    if let Some(receipt) = &report.receipt {
        let tests = counts(receipt.tests).unwrap_or("exit 0".into());
        let (command, witness, at) =
            (command_line(&receipt.command), name(&receipt.witness), moment(receipt.finished_at));
        return labelled(
            GOOD,
            "verified",
            &format!("`{command}` on exactly this content: {tests} ({witness} witness, {at})"),
        );
    }
    let why = match report.reason {
        Some(Reason::ContentChanged) => "files have changed since the last passing run",
        Some(Reason::EnvironmentChanged) => "the environment or a variable has changed since the last passing run",
        Some(Reason::NotPassing) => "the last run on this content did not pass",
        _ => "this command has no proven, passing run on this content",
    };
    let changes = report
        .changes
        .iter()
        .map(|change| format!("  {:9}{}\n", change.change, relative(&change.path, &report.worktree)));
    labelled(ERROR, "not verified", why)
        + &capped(changes.collect(), false)
        + &report.remedy.as_deref().map(fix).unwrap_or_default()
}

/// A code span that no content can break out of.
fn code(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", safe(text))
}

pub(crate) fn markdown(receipt: &Receipt, head: Option<&str>, is_committed: bool) -> String {
    let place = if receipt.directory.is_empty() { String::new() } else { format!(" in {}", code(&receipt.directory)) };
    let allowed: Vec<_> = receipt.allowed_reads.iter().map(|file| code(file)).collect();
    let facts = [
        ("Commit", head.map_or("none yet".into(), code) + if is_committed { "" } else { " with uncommitted changes" }),
        ("Command", code(&command_line(&receipt.command)) + &place),
        ("Tests", counts(receipt.tests).unwrap_or("exit 0; the runner gave no counts".into())),
        ("Witness", name(&receipt.witness)),
        ("Allowed reads from other checkouts", some_of(&allowed)),
        ("Services", some_of(&receipt.services.iter().map(|address| code(address)).collect::<Vec<_>>())),
        ("Finished", moment(receipt.finished_at)),
    ];
    let list: String =
        facts.iter().filter(|(_, fact)| !fact.is_empty()).map(|(label, fact)| format!("- {label}: {fact}\n")).collect();
    format!("**Tests verified by ownenv**\n\n{list}")
}
