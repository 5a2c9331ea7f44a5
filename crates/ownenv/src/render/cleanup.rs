//! `audit`, `prune`, `remove`, `restore` and `lease`.

use jiff::Timestamp;
use ownenv_core::audit::{AuditReport, Blocker, Class, Row};
use ownenv_core::cleanup::{Entry, KeptReport, PruneOptions, PruneReport, RestoreReport};
use ownenv_core::lease::LeaseReport;
use ownenv_core::text::{count, quote, some_of};

use super::{BOLD, GOOD, WARNING, dim, error, fix, lines, moment, name, paint, safe, table, title};

fn age(since: Option<Timestamp>) -> String {
    let Some(seconds) = since.map(|since| Timestamp::now().as_second() - since.as_second()) else { return "?".into() };
    let unit = [(86400, "d"), (3600, "h"), (60, "m")].into_iter().find(|(length, _)| seconds >= *length);
    unit.map_or("now".into(), |(length, unit)| format!("{}{unit}", seconds / length))
}

/// The state and the next step, in plain words.
fn advice(row: &Row) -> (&'static str, &'static str) {
    match row.classification {
        Class::ControlCheckout => ("control checkout", ""),
        Class::Protected => ("protected", ""),
        Class::UnsafeState => ("unsafe to remove", "see audit --verbose"),
        Class::LiveProcess => ("in use", "close what runs there"),
        Class::ActiveLease => ("leased", "wait, or release"),
        Class::ActiveIssueLock => ("issue locked", "wait, or release"),
        Class::Dirty => ("uncommitted changes", "commit or discard"),
        Class::ActiveOpenPr => ("pull request open", "merge or close it"),
        Class::AmbiguousOwnership => ("unclear pull request", "see audit --verbose"),
        Class::UnmergedHead => ("merged, with work left", "land the rest"),
        _ if row.block_reasons.contains(&Class::ForgeUnavailable) => ("unknown", "reach the forge"),
        Class::ActiveIssueWork | Class::ForgeUnavailable => ("in progress", "finish, or ownenv remove"),
        Class::CleanStaleRemovable if row.landed_by.is_some() => ("merged", "ownenv prune"),
        Class::CleanStaleRemovable => ("no longer used", "ownenv prune"),
    }
}

fn blockers(blockers: &[Blocker]) -> String {
    blockers
        .iter()
        .map(|item| format!("  {}: {}\n    {}", name(&item.code), lines(&item.message, "    "), fix(&item.remedy)))
        .collect()
}

pub(crate) fn audit(report: &AuditReport, is_verbose: bool) -> String {
    let cells = |row: &Row| {
        let ((state, next), pull) = (advice(row), row.pr_number.map_or("-".into(), |number| format!("#{number}")));
        vec![title(row.branch.as_deref(), &row.path), pull, state.into(), age(row.last_used_at), next.into()]
    };
    let mut text = table(&["BRANCH", "PR", "STATE", "AGE", "NEXT"], report.worktrees.iter().map(cells));
    for row in report
        .worktrees
        .iter()
        .filter(|row| is_verbose && !row.removable && row.classification != Class::ControlCheckout)
    {
        text += &format!("\n{}\n{}", paint(BOLD, row.path.display()), blockers(&row.blockers));
    }
    if !report.interrupted.is_empty() {
        text +=
            &format!("\n{} cut short; `ownenv prune --yes` settles that\n", count(report.interrupted.len(), "removal"));
    }
    let removable = report.worktrees.iter().filter(|row| row.removable).count();
    let next = if removable > 0 { ": ownenv prune" } else { "" };
    format!("{text}\n{removable} of {} can go{next}\n", count(report.worktrees.len(), "worktree"))
}

fn going(entry: &Entry, options: &PruneOptions) -> String {
    let verb = if entry.removed { paint(GOOD, "removed") } else { paint(WARNING, "remove") };
    let has_remote = entry.remote_deleted || !entry.removed && entry.safe_to_delete_remote && options.delete_remote;
    let branch = entry.branch.as_ref().map(|branch| match (entry.deletes_branch, has_remote) {
        (true, true) => format!("with the branch {branch}, here and on the remote"),
        (true, false) => format!("with the branch {branch}"),
        (false, _) => format!("the branch {branch} is kept"),
    });
    let saved = (!entry.saves.is_empty()).then(|| format!("saved: {}", some_of(&entry.saves)));
    let details: String = branch.into_iter().chain(saved).map(|detail| format!("  {}\n", dim(detail))).collect();
    let undo = entry.restore_id.as_ref().map_or(String::new(), |id| format!("  undo: ownenv restore {id}\n"));
    format!("{verb} {}\n{details}{undo}", safe(entry.path.display()))
}

pub(crate) fn prune(report: &PruneReport, options: &PruneOptions, in_detail: bool) -> String {
    let mut text = String::new();
    // After a plan that was agreed to, only what turned out otherwise is news.
    let is_news = |entry: &&Entry| options.agreed.as_ref().is_none_or(|agreed| agreed.contains(&entry.path));
    for entry in report.entries.iter().filter(is_news).filter(|entry| !entry.safe_to_remove_worktree) {
        let label = format!("{} {}", paint(BOLD, "keep"), safe(title(entry.branch.as_deref(), &entry.path)));
        match &entry.blockers[0] {
            _ if in_detail => text += &format!("{label}\n{}", blockers(&entry.blockers)),
            first if first.code == Class::ControlCheckout => {}
            first => text += &format!("{label}: {}\n", lines(&first.message, "  ")),
        }
    }
    for entry in report.entries.iter().filter(is_news).filter(|entry| entry.safe_to_remove_worktree) {
        if report.dry_run || entry.removed {
            text += &going(entry, options);
        }
        text += &entry
            .error
            .as_ref()
            .map_or(String::new(), |failure| format!("{}: {}", safe(entry.path.display()), error(failure)));
    }
    if report.interrupted > 0 {
        text += &format!("{} cut short, to be finished or undone\n", count(report.interrupted, "earlier removal"));
    }
    if !report.dropped.is_empty() {
        text += &format!(
            "dropped {} older than cleanup.keep: {}\n",
            count(report.dropped.len(), "removal"),
            some_of(&report.dropped)
        );
    }
    if let Some(dir) = &report.go_to {
        text += &format!("The current directory is gone: cd {}\n", quote(dir));
    }
    if report.entries.iter().all(|entry| !entry.safe_to_remove_worktree) { text + "nothing can go\n" } else { text }
}

pub(crate) fn kept(report: &KeptReport) -> String {
    let rows = report.removals.iter().map(|item| {
        let size = indicatif::HumanBytes(item.size).to_string();
        vec![
            item.id.clone(),
            title(item.branch.as_deref(), &item.path),
            size,
            moment(item.removed_at),
            moment(item.expires_at),
        ]
    });
    if report.removals.is_empty() {
        "no removal is kept\n".into()
    } else {
        table(&["ID", "BRANCH", "SIZE", "REMOVED", "KEPT UNTIL"], rows)
    }
}

pub(crate) fn restored(report: &RestoreReport) -> String {
    format!(
        "{} {}\nTo rebuild its environment: {}\n",
        paint(GOOD, "restored"),
        safe(report.worktree.display()),
        report.remedy
    )
}

pub(crate) fn leases(report: &LeaseReport) -> String {
    let rows = report.leases.iter().map(|item| {
        let subject = item.worktree.as_ref().map(|path| path.display().to_string());
        let subject =
            subject.or(item.branch.clone()).unwrap_or_else(|| format!("issue {}", item.issue.unwrap_or_default()));
        vec![subject, item.owner.clone(), moment(item.expires_at)]
    });
    if report.leases.is_empty() { "no claim\n".into() } else { table(&["CLAIM", "OWNER", "UNTIL"], rows) }
}
