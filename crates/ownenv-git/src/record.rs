//! What ownenv remembers about a worktree. It adds to the evidence, and a worktree without a record is complete.
//!
//! A record is found through an id in the worktree's private git directory. That id moves with the worktree and dies
//! with it, so a later worktree of the same name inherits nothing.

use std::io::ErrorKind;
use std::path::Path;
use std::str::FromStr;

use jiff::Timestamp;
use ownenv_base::{Error, ErrorCode, Result, remedy, store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checkout::Checkout;
use crate::repo::Repo;

const ID_FILE: &str = "ownenv-id";

/// What a worktree is for, which decides when it is finished.
#[expect(missing_docs, reason = "the manual lists the kinds, and a comment here would change the JSON schemas")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Control,
    IssueWork,
    ConflictFix,
    Review,
    Baseline,
    Detached,
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.to_lowercase().replace('-', "_").into())
            .map_err(|_| "the kinds are issue_work, conflict_fix, review, baseline, detached and control".into())
    }
}

/// The record of one worktree.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// As `new --kind` gave it.
    pub kind: Option<Kind>,
    /// As `new --issue` gave it.
    pub issue: Option<u64>,
    /// The pull request that this worktree reviews.
    pub pull_request: Option<u64>,
    /// It holds a fork's code, which nobody has vouched for.
    pub untrusted: bool,
    /// An install began and has not succeeded.
    pub installing: bool,
    /// Asked for on the command line, and installed by every later `sync` too.
    pub extras: Vec<String>,
    /// The dependency groups, likewise.
    pub groups: Vec<String>,
    /// When ownenv last worked in it.
    pub last_used_at: Option<Timestamp>,
}

fn id_of(git_dir: &Path) -> Result<Option<String>> {
    let path = git_dir.join(ID_FILE);
    match fs_err::read_to_string(&path) {
        Ok(id) if !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(Some(id)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        _ => Err(Error::new(ErrorCode::Store, format!("{} is damaged", path.display())).fix(remedy!["rm", path])),
    }
}

fn file_name(id: &str) -> String {
    format!("worktrees/{id}.json")
}

impl Record {
    /// Empty if there is none. A damaged one is an error.
    pub fn load(repo: &Repo, checkout: &Checkout) -> Result<Self> {
        let Some(id) = id_of(&checkout.git_dir)? else { return Ok(Self::default()) };
        Ok(repo.store.read(&file_name(&id))?.unwrap_or_default())
    }

    /// Changes the record, and notes that the worktree is in use.
    pub fn update(repo: &Repo, checkout: &Checkout, change: impl FnOnce(&mut Self)) -> Result<()> {
        let _lock = repo.store.lock("records")?;
        let mut record = Self::load(repo, checkout)?;
        change(&mut record);
        record.last_used_at = Some(Timestamp::now());
        let id = match id_of(&checkout.git_dir)? {
            Some(id) => id,
            None => {
                let (id, draft) = (store::unique_id(), checkout.git_dir.join("ownenv-id.new"));
                fs_err::write(&draft, &id)?;
                fs_err::rename(draft, checkout.git_dir.join(ID_FILE))?;
                id
            }
        };
        repo.store.write(&file_name(&id), &record)
    }

    /// Drops the record of a worktree that is about to go.
    pub fn forget(repo: &Repo, git_dir: &Path) {
        if let Ok(Some(id)) = id_of(git_dir) {
            let _ = fs_err::remove_file(repo.store.path(file_name(&id)));
        }
    }
}
