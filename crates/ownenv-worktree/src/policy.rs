//! The cleanup policy: one pure classifier, and the permit that only it can give.

use jiff::Timestamp;
use ownenv_base::config::Period;
use ownenv_base::{Error, Remedy, Result, remedy, text};
use ownenv_git::landed::Proof;
use ownenv_git::{Checkout, Kind};
use schemars::JsonSchema;
use serde::Serialize;

use crate::claims::Lease;
use crate::processes::Holder;

/// A fact about a worktree, or the reason it could not be read.
pub type Fact<T> = Result<T, Error>;

/// In the order in which they apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    ControlCheckout,
    Protected,
    UnsafeState,
    LiveProcess,
    ActiveLease,
    ActiveIssueLock,
    Dirty,
    ActiveOpenPr,
    AmbiguousOwnership,
    UnmergedHead,
    ActiveIssueWork,
    /// Only ever a reason, beside `active_issue_work`.
    ForgeUnavailable,
    CleanStaleRemovable,
}

impl Class {
    /// Naming a worktree waives the proof that it is finished, and nothing else.
    pub(crate) fn is_waived_by_name(self) -> bool {
        self >= Self::ActiveOpenPr
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Blocker {
    pub code: Class,
    pub message: String,
    /// A shell command.
    pub remedy: String,
}

/// Something that stands in the way, and what to type.
#[derive(Debug, Clone)]
pub struct Obstacle {
    pub message: String,
    pub remedy: Remedy,
}

/// Which pull request a branch belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ownership {
    /// git's own evidence stands in.
    NoForge,
    Unproposed,
    Open(u64),
    Closed(u64),
    Merged(u64),
    /// The reason, with the number if there is just one.
    Ambiguous(Option<u64>, String),
}

#[derive(Debug, Clone)]
pub struct Pulls {
    /// From or onto the branch.
    pub open: Vec<u64>,
    pub ownership: Ownership,
}

#[derive(Debug, Clone)]
pub struct Facts {
    pub checkout: Checkout,
    pub kind: Fact<Kind>,
    pub protection: Fact<Option<Obstacle>>,
    pub hazards: Fact<Vec<Obstacle>>,
    pub holders: Fact<Vec<Holder>>,
    pub lease: Fact<Option<Lease>>,
    pub issue_lock: Fact<Option<Lease>>,
    pub changes: Fact<Vec<String>>,
    /// Unknown if the forge did not answer.
    pub pulls: Fact<Pulls>,
    pub landed: Fact<Option<Proof>>,
    pub last_used_at: Option<Timestamp>,
    /// Whether some other ref holds every commit of its head. Only asked where age decides.
    pub is_held_elsewhere: Fact<bool>,
}

impl Facts {
    pub fn ttl_expired(&self, ttl: Period, now: Timestamp) -> Option<bool> {
        self.last_used_at.map(|used| ttl.after(used) < now)
    }
}

/// Every blocker, in the order of the classes. None means removable.
pub fn classify(facts: &Facts, ttl: Period, now: Timestamp) -> Vec<Blocker> {
    use Class::*;
    let path = &facts.checkout.root;
    let remove = remedy!["ownenv", "remove", path];
    let mut blockers = Vec::new();
    let mut block = |code, message: &str, remedy: &Remedy| {
        blockers.push(Blocker { code, message: message.into(), remedy: remedy.to_string() })
    };

    let unknown = [
        facts.kind.as_ref().err(),
        facts.protection.as_ref().err(),
        facts.hazards.as_ref().err(),
        facts.holders.as_ref().err(),
        facts.lease.as_ref().err(),
        facts.issue_lock.as_ref().err(),
        facts.changes.as_ref().err(),
        facts.landed.as_ref().err(),
        facts.is_held_elsewhere.as_ref().err(),
    ];
    for error in unknown.into_iter().flatten() {
        block(UnsafeState, &error.message, error.remedy.as_ref().unwrap_or(&remedy!["git", "-C", path, "status"]));
    }
    let kind = facts.kind.clone().unwrap_or(Kind::IssueWork);
    if kind == Kind::Control {
        block(
            ControlCheckout,
            "the primary checkout and those on a base branch are never removed",
            &remedy!["git", "worktree", "list"],
        );
    }
    for obstacle in facts.protection.iter().flatten() {
        block(Protected, &obstacle.message, &obstacle.remedy);
    }
    for obstacle in facts.hazards.iter().flatten() {
        block(UnsafeState, &obstacle.message, &obstacle.remedy);
    }
    if let Some(holders) = facts.holders.as_ref().ok().filter(|holders| !holders.is_empty()) {
        let names: Vec<_> = holders.iter().map(|holder| format!("{} ({})", holder.name, holder.pid)).collect();
        let pids: Vec<_> = holders.iter().map(|holder| holder.pid.to_string()).collect();
        block(LiveProcess, &format!("in use by {}", text::some_of(&names)), &remedy!["ps", "-f", "-p", pids.join(",")]);
    }
    for (code, claim, verb) in
        [(ActiveLease, &facts.lease, "leased"), (ActiveIssueLock, &facts.issue_lock, "its issue is locked")]
    {
        for claim in claim.iter().flatten() {
            block(code, &format!("{verb} by {} until {:.0}", claim.owner, claim.expires_at), &claim.command("release"));
        }
    }
    if let Some(changes) = facts.changes.as_ref().ok().filter(|changes| !changes.is_empty()) {
        block(
            Dirty,
            &format!("uncommitted changes: {}", text::some_of(changes)),
            &remedy!["git", "-C", path, "status", "--untracked-files=all"],
        );
    }

    let has_landed = matches!(facts.landed, Ok(Some(_)));
    let unfinished = match &facts.pulls {
        Err(error) => {
            block(ActiveIssueWork, "nothing shows that it is finished while the forge does not answer", &remove);
            block(ForgeUnavailable, &error.message, error.remedy.as_ref().unwrap_or(&remedy!["ownenv", "doctor"]));
            None
        }
        Ok(Pulls { open, ownership }) => {
            for number in open {
                block(ActiveOpenPr, &format!("pull request {number} is open"), &remove);
            }
            match ownership {
                Ownership::NoForge if has_landed => None,
                Ownership::NoForge => Some("no commit of its own has landed in a base branch".into()),
                Ownership::Unproposed => Some("it has no pull request".into()),
                Ownership::Open(number) => Some(format!("pull request {number} has not merged")),
                Ownership::Closed(number) => Some(format!("pull request {number} was closed without a merge")),
                Ownership::Merged(_) if has_landed => None,
                Ownership::Merged(number) => {
                    block(
                        UnmergedHead,
                        &format!("pull request {number} merged, but the head holds work that is in no base branch"),
                        &remove,
                    );
                    None
                }
                Ownership::Ambiguous(_, reason) => {
                    block(AmbiguousOwnership, reason, &remove);
                    None
                }
            }
        }
    };
    let unfinished = match (kind, facts.ttl_expired(ttl, now)) {
        (Kind::Control, _) => None,
        (Kind::IssueWork, _) => unfinished,
        (_, None) => Some("when it was last used is not known".into()),
        (_, Some(false)) => Some("it was used more recently than cleanup.ttl".into()),
        (_, Some(true)) => {
            (!matches!(facts.is_held_elsewhere, Ok(true))).then(|| "it holds commits that no other ref does".into())
        }
    };
    if let Some(message) = unfinished {
        block(ActiveIssueWork, &message, &remove);
    }
    blockers.sort_by_key(|blocker| blocker.code);
    blockers.dedup();
    blockers
}

/// Proof that the policy allows a removal. Nothing is deleted without one.
pub struct RemovalPermit {
    checkout: Checkout,
    is_scaffold: bool,
}

impl RemovalPermit {
    /// `by_name` is for `remove`. The error is what still stands in the way.
    pub fn grant(facts: &Facts, ttl: Period, now: Timestamp, by_name: bool) -> Result<Self, Vec<Blocker>> {
        let mut blockers = classify(facts, ttl, now);
        blockers.retain(|blocker| !(by_name && blocker.code.is_waived_by_name()));
        if blockers.is_empty() {
            Ok(Self { checkout: facts.checkout.clone(), is_scaffold: false })
        } else {
            Err(blockers)
        }
    }

    /// For a worktree that ownenv made for itself and has handed to nobody: a baseline, or a `new` that failed.
    pub fn for_own_scaffold(checkout: &Checkout) -> Self {
        Self { checkout: checkout.clone(), is_scaffold: true }
    }

    pub fn checkout(&self) -> &Checkout {
        &self.checkout
    }

    pub fn is_scaffold(&self) -> bool {
        self.is_scaffold
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn finished() -> Facts {
        Facts {
            checkout: Checkout { root: "/w".into(), git_dir: "/g".into(), is_primary: false },
            kind: Ok(Kind::IssueWork),
            protection: Ok(None),
            hazards: Ok(Vec::new()),
            holders: Ok(Vec::new()),
            lease: Ok(None),
            issue_lock: Ok(None),
            changes: Ok(Vec::new()),
            pulls: Ok(Pulls { open: Vec::new(), ownership: Ownership::Merged(1) }),
            landed: Ok(Some(Proof::Content)),
            last_used_at: Some(Timestamp::UNIX_EPOCH),
            is_held_elsewhere: Ok(true),
        }
    }

    fn classes(facts: &Facts) -> Vec<Class> {
        let now = Timestamp::from_second(1000).unwrap();
        classify(facts, "100s".parse().unwrap(), now).iter().map(|blocker| blocker.code).collect()
    }

    fn owned(facts: &mut Facts, ownership: Ownership) {
        facts.pulls = Ok(Pulls { open: Vec::new(), ownership });
    }

    type Edit = fn(&mut Facts);

    fn unknown<T>() -> Fact<T> {
        Err(Error::usage("unknown"))
    }

    fn obstacle() -> Obstacle {
        Obstacle { message: "x".into(), remedy: remedy!["y"] }
    }

    fn lease() -> Fact<Option<Lease>> {
        Ok(Some(Lease { worktree: None, issue: Some(1), owner: "a".into(), expires_at: Timestamp::MAX }))
    }

    /// Each makes a fact unknown or adds a blocker, and is listed with the class that it must give.
    const WORSENINGS: [(Edit, Class); 19] = [
        (|facts| facts.kind = unknown(), Class::UnsafeState),
        (|facts| facts.protection = unknown(), Class::UnsafeState),
        (|facts| facts.hazards = unknown(), Class::UnsafeState),
        (|facts| facts.holders = unknown(), Class::UnsafeState),
        (|facts| facts.lease = unknown(), Class::UnsafeState),
        (|facts| facts.issue_lock = unknown(), Class::UnsafeState),
        (|facts| facts.changes = unknown(), Class::UnsafeState),
        (|facts| facts.landed = unknown(), Class::UnsafeState),
        (|facts| facts.is_held_elsewhere = unknown(), Class::UnsafeState),
        (|facts| facts.pulls = unknown(), Class::ActiveIssueWork),
        (|facts| facts.kind = Ok(Kind::Control), Class::ControlCheckout),
        (|facts| facts.protection = Ok(Some(obstacle())), Class::Protected),
        (|facts| facts.hazards = Ok(vec![obstacle()]), Class::UnsafeState),
        (
            |facts| facts.holders = Ok(vec![Holder { pid: 1, name: "sh".into(), is_ancestor: false }]),
            Class::LiveProcess,
        ),
        (|facts| facts.lease = lease(), Class::ActiveLease),
        (|facts| facts.issue_lock = lease(), Class::ActiveIssueLock),
        (|facts| facts.changes = Ok(vec!["a".into()]), Class::Dirty),
        (|facts| facts.pulls = Ok(Pulls { open: vec![2], ownership: Ownership::Merged(1) }), Class::ActiveOpenPr),
        (|facts| owned(facts, Ownership::Ambiguous(None, "two".into())), Class::AmbiguousOwnership),
    ];

    /// Each leads to another state that may or may not be removable.
    const VARIATIONS: [Edit; 10] = [
        |facts| facts.kind = Ok(Kind::Review),
        |facts| facts.kind = Ok(Kind::Detached),
        |facts| facts.landed = Ok(None),
        |facts| facts.last_used_at = None,
        |facts| facts.last_used_at = Timestamp::from_second(950).ok(),
        |facts| facts.is_held_elsewhere = Ok(false),
        |facts| owned(facts, Ownership::NoForge),
        |facts| owned(facts, Ownership::Unproposed),
        |facts| owned(facts, Ownership::Closed(1)),
        |facts| owned(facts, Ownership::Open(1)),
    ];

    proptest! {
        #![proptest_config(ownenv_base::seeded!(1000))]
        #[test]
        fn no_unknown_fact_or_blocker_ever_leaves_a_worktree_removable(
            variations in prop::collection::vec(0..VARIATIONS.len(), 0..4),
            worsenings in prop::collection::vec(0..WORSENINGS.len(), 1..4),
        ) {
            let mut facts = finished();
            variations.into_iter().for_each(|at| VARIATIONS[at](&mut facts));
            for at in worsenings {
                WORSENINGS[at].0(&mut facts);
                let found = classes(&facts);
                prop_assert!(found.contains(&WORSENINGS[at].1) && found.is_sorted(), "{at}: {found:?}");
            }
        }
    }

    #[test]
    fn issue_work_is_finished_by_a_merge_and_the_other_kinds_by_age() {
        let after = |variations: &[usize]| {
            let mut facts = finished();
            variations.iter().for_each(|at| VARIATIONS[*at](&mut facts));
            classes(&facts)
        };
        for removable in [&[][..], &[3], &[4], &[5], &[6], &[0, 2, 7], &[1, 2, 6]] {
            assert_eq!(after(removable), [], "{removable:?}");
        }
        for unfinished in [&[2, 6][..], &[7], &[8], &[9], &[0, 3], &[0, 4], &[1, 5]] {
            assert_eq!(after(unfinished), [Class::ActiveIssueWork], "{unfinished:?}");
        }
        assert_eq!(after(&[2]), [Class::UnmergedHead]);
    }

    #[test]
    fn a_ttl_lasts_to_its_very_end() {
        let at = |second| finished().ttl_expired("100s".parse().unwrap(), Timestamp::from_second(second).unwrap());
        assert_eq!([at(100), at(101)], [Some(false), Some(true)]);
    }

    #[test]
    fn only_a_scaffold_may_go_unsaved() {
        let granted = RemovalPermit::grant(&finished(), "1s".parse().unwrap(), Timestamp::MAX, false).unwrap();
        assert!(!granted.is_scaffold() && RemovalPermit::for_own_scaffold(granted.checkout()).is_scaffold());
    }

    #[test]
    fn a_name_waives_only_the_proof_that_it_is_finished() {
        for (worsen, class) in WORSENINGS {
            let mut facts = finished();
            worsen(&mut facts);
            let grant = |by_name| RemovalPermit::grant(&facts, "1s".parse().unwrap(), Timestamp::MAX, by_name).is_ok();
            let is_waived = [Class::ActiveOpenPr, Class::AmbiguousOwnership, Class::ActiveIssueWork].contains(&class);
            assert_eq!((grant(false), grant(true)), (false, is_waived), "{class:?}");
        }
    }
}
