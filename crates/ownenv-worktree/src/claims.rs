//! Expiring claims: a lease on a worktree, or a lock on every worktree of an issue.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use jiff::Timestamp;
use ownenv_base::config::Period;
use ownenv_base::paths::{self, Exact};
use ownenv_base::{Error, ErrorCode, Remedy, Result, remedy};
use ownenv_git::{Checkout, Record, Repo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::issues;

const FILE: &str = "claims.json";

/// What a claim is on.
#[derive(Debug, Clone)]
pub enum Target {
    /// By path or branch, or the current one.
    Worktree(Option<OsString>),
    /// Every worktree of the issue with this number.
    Issue(u64),
}

/// What an owner does to a claim.
#[derive(Debug, Clone, Copy)]
pub enum Action {
    /// Takes it for this long, unless another owner holds it.
    Acquire(Period),
    /// Keeps it for this long from now.
    Renew(Period),
    /// Lets go of it.
    Release,
}

/// A claim that has not expired.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Lease {
    /// The worktree, for a lease.
    #[serde(serialize_with = "paths::lossy_option")]
    pub worktree: Option<PathBuf>,
    /// The issue, for a lock on all of its worktrees.
    pub issue: Option<u64>,
    /// Who holds it.
    pub owner: String,
    /// From then on it protects nothing.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

/// What `lease` answers.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LeaseReport {
    /// The claims that were asked about.
    pub leases: Vec<Lease>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Claimed {
    /// `id` names its private git directory, and so follows a `git worktree move`.
    Worktree {
        path: Exact,
        id: Exact,
    },
    Issue(u64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Claim {
    #[serde(rename = "subject")]
    claimed: Claimed,
    owner: String,
    expires_at: Timestamp,
}

/// The claims that have not expired.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Claims {
    claims: Vec<Claim>,
}

impl Claimed {
    fn of(repo: &Repo, checkout: &Checkout) -> Self {
        Self::Worktree {
            path: Exact(checkout.root.clone()),
            id: Exact(paths::relative(&checkout.git_dir, &repo.common_dir).into()),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Worktree { path, id }, Self::Worktree { path: other_path, id: other_id }) => {
                path == other_path || id == other_id
            }
            (Self::Issue(one), Self::Issue(other)) => one == other,
            _ => false,
        }
    }
}

impl Claim {
    fn lease(&self) -> Lease {
        let (worktree, issue) = match &self.claimed {
            Claimed::Worktree { path, .. } => (Some(path.to_path_buf()), None),
            Claimed::Issue(number) => (None, Some(*number)),
        };
        Lease { worktree, issue, owner: self.owner.clone(), expires_at: self.expires_at }
    }
}

impl Lease {
    /// The `lease` command with which its owner does something to it.
    pub(crate) fn command(&self, verb: &str) -> Remedy {
        let lease = match &self.worktree {
            Some(path) => remedy!["ownenv", "lease", verb, path],
            None => remedy!["ownenv", "lease", verb, "--issue", self.issue.unwrap_or_default().to_string()],
        };
        lease.args([format!("--owner={}", self.owner)])
    }
}

impl Claims {
    /// Damage is an error, never "no claim".
    pub(crate) fn load(repo: &Repo, now: Timestamp) -> Result<Self> {
        let mut all: Self = repo.store.read(FILE)?.unwrap_or_default();
        all.claims.retain(|claim| claim.expires_at > now);
        // After a move, the old path may be another worktree's.
        for claim in &mut all.claims {
            if let Claimed::Worktree { path, id } = &mut claim.claimed
                && let Some(checkout) =
                    repo.checkouts.iter().find(|checkout| checkout.git_dir == repo.common_dir.join(&**id))
            {
                *path = Exact(checkout.root.clone());
            }
        }
        Ok(all)
    }

    fn on(&self, claimed: &Claimed) -> Option<Lease> {
        self.claims.iter().find(|claim| claim.claimed.is(claimed)).map(Claim::lease)
    }

    pub(crate) fn on_worktree(&self, repo: &Repo, checkout: &Checkout) -> Option<Lease> {
        self.on(&Claimed::of(repo, checkout)).map(|lease| Lease { worktree: Some(checkout.root.clone()), ..lease })
    }

    pub(crate) fn on_issue(&self, number: u64) -> Option<Lease> {
        self.on(&Claimed::Issue(number))
    }
}

/// The claims that have not expired.
pub fn list(repo: &Repo) -> Result<LeaseReport> {
    Ok(LeaseReport { leases: Claims::load(repo, Timestamp::now())?.claims.iter().map(Claim::lease).collect() })
}

/// The claim that holds each worktree, by itself or through its issue, as far as this clone knows.
pub fn holders(repo: &Repo) -> Result<HashMap<PathBuf, Lease>> {
    let claims = Claims::load(repo, Timestamp::now())?;
    let holder = |checkout: &Checkout| {
        let on_issue = || claims.on_issue(issues::of(checkout, Record::load(repo, checkout).ok().as_ref())?);
        Some((checkout.root.clone(), claims.on_worktree(repo, checkout).or_else(on_issue)?))
    };
    Ok(if claims.claims.is_empty() { HashMap::new() } else { repo.checkouts.iter().filter_map(holder).collect() })
}

/// Returns the claim as it then stands: none, after a release.
pub fn change(repo: &Repo, target: &Target, owner: &str, action: Action) -> Result<LeaseReport> {
    if owner.trim().is_empty() {
        return Err(Error::usage("the owner's name is empty"));
    }
    // A removal holds this from its last look at the claims to its end, so a lease that is granted protects.
    let _lock = repo.lock_cleanup()?;
    let (claimed, name) = match target {
        Target::Issue(number) => (Claimed::Issue(*number), format!("issue {number}")),
        Target::Worktree(name) => {
            let checkout = repo.worktree(name.as_deref())?;
            if !matches!(action, Action::Release) {
                checkout.require_present()?;
            }
            (Claimed::of(repo, checkout), checkout.root.display().to_string())
        }
    };
    let now = Timestamp::now();
    let mut all = Claims::load(repo, now)?;
    match (all.on(&claimed), action) {
        (Some(held), _) if held.owner != owner => {
            let message = format!("{name} is held by {} until {:.0}", held.owner, held.expires_at);
            return Err(Error::new(ErrorCode::ClaimHeld, message).fix(remedy!["ownenv", "lease", "list"]));
        }
        (None, Action::Renew(_)) => {
            let lapsed = Claim { claimed, owner: owner.into(), expires_at: now }.lease();
            return Err(Error::new(
                ErrorCode::ClaimHeld,
                format!("{owner} holds no claim on {name}: it may have expired"),
            )
            .fix(lapsed.command("acquire")));
        }
        _ => {}
    }
    all.claims.retain(|claim| !claim.claimed.is(&claimed));
    let claim = match action {
        Action::Acquire(ttl) | Action::Renew(ttl) => {
            Some(Claim { claimed, owner: owner.into(), expires_at: ttl.after(now) })
        }
        Action::Release => None,
    };
    all.claims.extend(claim.clone());
    repo.store.write_durably(FILE, &all)?;
    Ok(LeaseReport { leases: claim.iter().map(Claim::lease).collect() })
}
