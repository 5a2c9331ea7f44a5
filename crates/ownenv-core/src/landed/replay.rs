//! Merges that are only computed, in an empty bare repository that borrows the objects.
//!
//! In the repository itself, a `merge=ours` attribute or a configured driver makes unlanded content look landed.

use std::sync::OnceLock;

use tempfile::TempDir;

use crate::Result;
use crate::repo::{Repo, git};

#[derive(Default)]
pub(super) struct Replayer(OnceLock<Result<TempDir>>);

impl Replayer {
    /// Whether merging `head` into `onto` gives, without a conflict, exactly the tree of `wanted`.
    pub(super) fn gives(&self, repo: &Repo, onto: &str, head: &str, wanted: &str) -> Result<bool> {
        let lab = self.0.get_or_init(|| make(repo, head.len())).as_ref().map_err(Clone::clone)?.path();
        let git = || {
            let isolated =
                git(lab).env("GIT_DIR", lab).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            let isolated = isolated.env("GIT_ATTR_NOSYSTEM", "1").without([
                "GIT_CONFIG_COUNT",
                "GIT_CONFIG_PARAMETERS",
                "GIT_ATTR_SOURCE",
            ]);
            isolated.args(["-c", "core.attributesFile=/dev/null"])
        };
        let merged = git()
            .args(["merge-tree", "--write-tree", "--no-messages", "--allow-unrelated-histories", onto, head])
            .answer()?;
        let Some(tree) = merged else { return Ok(false) };
        Ok(tree == git().args(["rev-parse", &format!("{wanted}^{{tree}}")]).text()?)
    }
}

fn make(repo: &Repo, id_length: usize) -> Result<TempDir> {
    repo.require_recent_git()?;
    let lab = tempfile::Builder::new().prefix("ownenv-").tempdir()?;
    let format = if id_length == 64 { "1\n[extensions]\nobjectformat = sha256" } else { "0" };
    fs_err::create_dir_all(lab.path().join("objects/info"))?;
    fs_err::create_dir(lab.path().join("refs"))?;
    fs_err::write(lab.path().join("HEAD"), "ref: refs/heads/none\n")?;
    fs_err::write(lab.path().join("config"), format!("[core]\nbare = true\nrepositoryformatversion = {format}\n"))?;
    fs_err::write(
        lab.path().join("objects/info/alternates"),
        repo.common_dir.join("objects").as_os_str().as_encoded_bytes(),
    )?;
    if repo.common_dir.join("shallow").exists() {
        fs_err::copy(repo.common_dir.join("shallow"), lab.path().join("shallow"))?;
    }
    Ok(lab)
}
