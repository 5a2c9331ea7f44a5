//! What ownenv remembers about a worktree. It adds to the evidence, and a worktree without a record is complete.
//!
//! A record is found through an id in the worktree's private git directory. That id moves with the worktree and dies
//! with it, so a later worktree of the same name inherits nothing.

use std::io::ErrorKind;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::repo::{Checkout, Repo};
use crate::{Error, ErrorCode, Result, store, text};

const ID_FILE: &str = "ownenv-id";

/// What a worktree is for, which decides when it is finished.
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

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub(crate) kind: Option<Kind>,
    pub(crate) issue: Option<u64>,
    /// The pull request that this worktree reviews.
    pub(crate) pull_request: Option<u64>,
    /// It holds a fork's code, which nobody has vouched for.
    pub(crate) untrusted: bool,
    /// An install began and has not succeeded.
    pub(crate) installing: bool,
    /// Asked for on the command line, and installed by every later `sync` too.
    pub(crate) extras: Vec<String>,
    pub(crate) groups: Vec<String>,
    pub(crate) last_used_at: Option<Timestamp>,
}

fn id_of(git_dir: &std::path::Path) -> Result<Option<String>> {
    let path = git_dir.join(ID_FILE);
    match fs_err::read_to_string(&path) {
        Ok(id) if !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(Some(id)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        _ => Err(Error::new(ErrorCode::Store, format!("{} is damaged", path.display()))
            .fix(format!("rm {}", text::quote(&path)))),
    }
}

fn file_name(id: &str) -> String {
    format!("worktrees/{id}.json")
}

impl Record {
    pub(crate) fn load(repo: &Repo, checkout: &Checkout) -> Result<Self> {
        let Some(id) = id_of(&checkout.git_dir)? else { return Ok(Self::default()) };
        Ok(repo.store.read(&file_name(&id))?.unwrap_or_default())
    }

    /// Changes the record, and notes that the worktree is in use.
    pub(crate) fn update(repo: &Repo, checkout: &Checkout, change: impl FnOnce(&mut Self)) -> Result<()> {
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
    pub(crate) fn forget(repo: &Repo, git_dir: &std::path::Path) {
        if let Ok(Some(id)) = id_of(git_dir) {
            let _ = fs_err::remove_file(repo.store.path(file_name(&id)));
        }
    }
}
