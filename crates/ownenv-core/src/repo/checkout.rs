//! One worktree, and how the worktrees of a repository are found.

use std::path::{Path, PathBuf};

use super::{Repo, git};
use crate::process::Cmd;
use crate::{Error, ErrorCode, Result, paths, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    /// Its private git directory.
    pub(crate) git_dir: PathBuf,
    pub(crate) is_primary: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Head {
    /// `None` when detached.
    pub(crate) branch: Option<String>,
    /// `None` before the first commit.
    pub(crate) commit: Option<String>,
}

impl Checkout {
    /// `None` for the directory around a bare repository.
    pub(super) fn at(root: PathBuf, git_dir: PathBuf, common_dir: &Path) -> Option<Self> {
        let is_primary = git_dir == common_dir;
        (!is_primary || !is_bare(common_dir)).then_some(Self { root, git_dir, is_primary })
    }

    pub(crate) fn git(&self) -> Cmd {
        git(&self.root)
    }

    /// Whether the directory is there, and is still this worktree.
    pub(crate) fn is_present(&self) -> bool {
        git_dir_of(&self.root).as_ref() == Some(&self.git_dir)
    }

    pub(crate) fn require_present(&self) -> Result<&Self> {
        self.is_present().then_some(self).ok_or_else(|| {
            // Without a branch, git's record of it may be all that holds its commits.
            let (problem, remedy) = match !paths::is_taken(&self.root) && self.branch().is_some() {
                true => (
                    "is missing; unless it was moved or its disk is away, git can forget it",
                    format!("git worktree remove {}", text::quote(&self.root)),
                ),
                false => ("is missing, or is no longer this worktree", "git worktree list --verbose".into()),
            };
            Error::new(ErrorCode::UnknownWorktree, format!("{} {problem}", self.root.display())).fix(remedy)
        })
    }

    /// A name for what the store keeps about this worktree and can do without.
    pub(crate) fn cache_key(&self) -> String {
        crate::store::digest([self.root.as_os_str().as_encoded_bytes()])
    }

    pub(crate) fn branch(&self) -> Option<String> {
        self.read_head().ok()?.branch
    }

    pub(crate) fn head(&self, repo: &Repo) -> Result<Head> {
        let mut head = self.read_head()?;
        if let (Some(branch), None) = (&head.branch, &head.commit) {
            let name = format!("refs/heads/{branch}");
            head.commit = std::fs::read_to_string(repo.common_dir.join(&name)).ok().and_then(|text| object_id(&text));
            if head.commit.is_none()
                && let Some(found) = repo.refs()?.get(&name)
            {
                // A branch may be another name for one, as `master` for `main`.
                let target = found.target.as_ref().and_then(|target| target.strip_prefix("refs/heads/"));
                head = Head { branch: Some(target.unwrap_or(branch).into()), commit: Some(found.commit.clone()) };
            }
        }
        if head.branch.as_ref().is_some_and(|branch| branch.contains(char::REPLACEMENT_CHARACTER)) {
            let remedy = format!("git -C {} branch -m renamed", text::quote(&self.root));
            return Err(Error::usage("the name of its branch is not UTF-8").fix(remedy));
        }
        Ok(head)
    }

    fn read_head(&self) -> Result<Head> {
        let path = self.git_dir.join("HEAD");
        let content = String::from_utf8_lossy(&fs_err::read(&path)?).into_owned();
        let git = |args: &[&str]| git(&self.git_dir).env("GIT_DIR", &self.git_dir).args(args).answer();
        match content.trim_end().strip_prefix("ref: refs/heads/") {
            // The placeholder of a repository that keeps its refs in reftables.
            Some(".invalid") => Ok(Head {
                branch: git(&["symbolic-ref", "--quiet", "HEAD"])?.map(|name| name.replacen("refs/heads/", "", 1)),
                commit: git(&["rev-parse", "--quiet", "--verify", "HEAD"])?,
            }),
            Some(branch) => Ok(Head { branch: Some(branch.into()), commit: None }),
            None => {
                let commit =
                    object_id(&content).ok_or_else(|| Error::invalid(&path, "neither a branch nor a commit"))?;
                Ok(Head { branch: None, commit: Some(commit) })
            }
        }
    }
}

fn object_id(text: &str) -> Option<String> {
    let id = text.trim_end();
    (matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id.into())
}

/// The path in one of git's one-line files, which is relative to the directory of that file.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = std::fs::read(file).ok()?;
    let line = content.strip_prefix(prefix.as_bytes())?;
    let end = line.iter().rposition(|byte| !b"\r\n".contains(byte))?;
    Some(file.parent()?.join(paths::from_bytes(&line[..=end])))
}

/// The git directory of a worktree's root.
pub(crate) fn git_dir_of(root: &Path) -> Option<PathBuf> {
    let dot_git = root.join(".git");
    let dir = if dot_git.metadata().ok()?.is_file() { pointer(&dot_git, "gitdir: ")? } else { dot_git };
    dir.join("HEAD").exists().then(|| paths::resolve(&dir))
}

pub(super) fn common_dir(git_dir: &Path) -> PathBuf {
    pointer(&git_dir.join("commondir"), "").map_or_else(|| git_dir.into(), |dir| paths::resolve(&dir))
}

/// The root of the worktree around `start`, if there is one, and its git directory.
pub(super) fn discover(start: &Path) -> Result<(Option<PathBuf>, PathBuf)> {
    for dir in start.ancestors() {
        if let Some(git_dir) = git_dir_of(dir) {
            return Ok((Some(dir.into()), git_dir));
        }
        // Going further up would answer with whatever checkout this one happens to lie in.
        if dir.join(".git").is_file() {
            let message = format!("{} points to a git directory that does not exist", dir.join(".git").display());
            let remedy = format!("git worktree repair {}", text::quote(dir));
            return Err(Error::new(ErrorCode::NotARepository, message).fix(remedy));
        }
        if ["HEAD", "objects", "refs"].iter().all(|name| dir.join(name).exists()) {
            return Ok((None, dir.into()));
        }
    }
    Err(Error::new(ErrorCode::NotARepository, format!("{} is not in a git repository", start.display()))
        .fix("git init"))
}

/// A key of `[core]`. Git reads `bare` and `worktree` from these two files alone, and writes them in this one form.
fn layout_setting(common_dir: &Path, key: &str) -> Option<String> {
    ["config.worktree", "config"].iter().find_map(|name| {
        let content = std::fs::read(common_dir.join(name)).ok()?;
        let content = String::from_utf8_lossy(&content);
        let core =
            content.split("[core]").skip(1).flat_map(|rest| rest.lines().take_while(|line| !line.starts_with('[')));
        core.filter_map(|line| line.split_once('='))
            .filter(|(name, _)| name.trim() == key)
            .last()
            .map(|(_, value)| value.trim().into())
    })
}

fn is_bare(common_dir: &Path) -> bool {
    layout_setting(common_dir, "bare").is_some_and(|value| value == "true")
}

pub(super) fn list(common_dir: &Path, current: Option<&Checkout>) -> Vec<Checkout> {
    let primary = current.filter(|checkout| checkout.is_primary).cloned().or_else(|| {
        let root = match layout_setting(common_dir, "worktree") {
            Some(path) => paths::resolve(&common_dir.join(path)),
            None => common_dir.parent().filter(|_| common_dir.ends_with(".git"))?.into(),
        };
        Checkout::at(root, common_dir.into(), common_dir)
    });
    let mut linked: Vec<_> = paths::entries(&common_dir.join("worktrees"))
        .filter_map(|entry| {
            let dot_git = pointer(&entry.path().join("gitdir"), "")?;
            Some(Checkout { root: paths::resolve(dot_git.parent()?), git_dir: entry.path(), is_primary: false })
        })
        .collect();
    linked.sort_by(|a, b| a.root.cmp(&b.root));
    primary.into_iter().chain(linked).collect()
}
