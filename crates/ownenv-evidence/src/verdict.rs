//! The verdict on a run, from its evidence. Pure.

use ownenv_base::Finding;
use schemars::JsonSchema;
use serde::Serialize;

/// Speaks of provenance: a red run can be proven.
#[expect(missing_docs, reason = "the manual explains the verdicts, and a comment here would change the JSON schemas")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Proven,
    Refused,
    Leak,
    Unproven,
}

/// What a run's evidence amounts to.
#[derive(Debug, Default)]
pub struct Evidence {
    /// What the run used that is not this worktree's.
    pub leaks: Vec<Finding>,
    /// The files of other checkouts that `witness.allow` excused.
    pub allowed_reads: Vec<String>,
    /// Why there was no witness, or why its record has a gap.
    pub gap: Option<String>,
    /// A program that passes work on to a container or a daemon.
    pub handed_to: Option<String>,
    /// A file of this worktree was read or executed.
    pub used_own_file: bool,
}

impl Evidence {
    /// The verdict, and the reason if it is `Unproven`. A suite that ran here may start containers for its services.
    pub fn verdict(&self, tests_ran_here: bool) -> (Verdict, Option<String>) {
        let handed_on = if tests_ran_here { None } else { self.handed_to.as_ref() };
        let reason = (self.gap.clone())
            .or(handed_on.map(|program| {
                format!("{program} hands its work to a container or daemon, which the witness cannot see")
            }))
            .or((!self.used_own_file).then(|| "no file of this worktree was seen to be read or executed".into()));
        match reason {
            _ if !self.leaks.is_empty() => (Verdict::Leak, None),
            Some(reason) => (Verdict::Unproven, Some(reason)),
            None => (Verdict::Proven, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use ownenv_base::FindingCode;

    use super::*;

    #[test]
    fn only_whole_evidence_proves() {
        let whole = || Evidence { used_own_file: true, ..Evidence::default() };
        let docker = || Evidence { handed_to: Some("docker".into()), ..whole() };
        let leak = Finding::new(FindingCode::ForeignRead, "/a".as_ref(), "/b".as_ref(), "");
        assert_eq!(whole().verdict(false), (Verdict::Proven, None));
        assert_eq!(docker().verdict(true).0, Verdict::Proven);
        assert_eq!(docker().verdict(false).0, Verdict::Unproven);
        assert_eq!(Evidence::default().verdict(true).0, Verdict::Unproven);
        assert_eq!(
            Evidence { gap: Some("lost".into()), ..whole() }.verdict(true),
            (Verdict::Unproven, Some("lost".into()))
        );
        assert_eq!(Evidence { leaks: vec![leak], ..Evidence::default() }.verdict(true).0, Verdict::Leak);
    }
}
