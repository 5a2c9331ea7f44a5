//! `status`, as a table of at most 100 columns.

use ownenv_core::status::{StatusReport, WorktreeStatus};

use super::{name, safe, table, title};

/// The widths that are left for the two columns of free text.
const BRANCH_WIDTH: usize = 32;
const OWNER_WIDTH: usize = 14;

pub(crate) fn status(report: &StatusReport, with_sizes: bool) -> String {
    let header =
        &["  BRANCH", "ENV", "TESTS", "FILES", "COMMITS", "HELD BY", "PORT", "FREES"][..7 + usize::from(with_sizes)];
    let cells = |row: &WorktreeStatus| {
        let either = |fact: Option<bool>, yes: &str, no: &str| {
            fact.map_or("?", |holds| if holds { yes } else { no }).to_string()
        };
        let commits = [("+", row.ahead), ("-", row.behind)]
            .into_iter()
            .filter_map(|(sign, count)| Some(format!("{sign}{}", count.filter(|count| *count > 0)?)));
        let cells = [
            format!(
                "{} {}",
                if row.is_current { '*' } else { ' ' },
                shortened(&title(row.branch.as_deref(), &row.path), BRANCH_WIDTH - 2)
            ),
            name(&row.environment),
            either(row.verified, "proven", "-"),
            either(row.dirty, "dirty", "clean"),
            commits.collect::<Vec<_>>().join(" "),
            shortened(row.lease_owner.as_deref().unwrap_or_default(), OWNER_WIDTH),
            row.port.map(|port| port.to_string()).unwrap_or_default(),
            row.size.map(|size| format!("{:.0} MB", size as f64 / 1e6)).unwrap_or_default(),
        ];
        cells[..header.len()].to_vec()
    };
    table(header, report.worktrees.iter().map(cells))
}

/// Names often differ only at their ends, so it is the middle that goes.
fn shortened(text: &str, width: usize) -> String {
    let characters: Vec<_> = safe(text).chars().collect();
    // A character outside ASCII may take two columns.
    let room = if characters.iter().all(char::is_ascii) { width } else { width / 2 };
    if characters.len() <= room {
        return characters.into_iter().collect();
    }
    let (start, end) = (&characters[..room / 2], &characters[characters.len() - (room - 1) / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}
