//! The baseline's worktree with its environments, which lives as long as one `diff`.

use ownenv_base::{CommitId, Error, ErrorCode, FindingCode, Progress, Result, paths};
use ownenv_git::{Record, Repo};
use ownenv_project::Worktree;
use ownenv_project::manifest::Scope;
use ownenv_worktree::baselines::Baseline;

use crate::provision::{self, SyncOptions};

pub(super) struct Scaffold {
    /// Opened in the directory that corresponds to the user's.
    pub(super) repo: Repo,
    /// Dropping it removes the worktree.
    _baseline: Baseline,
}

impl Scaffold {
    pub(super) fn build(worktree: &Worktree, commit: &CommitId, progress: &dyn Progress) -> Result<Self> {
        let (repo, root) = (worktree.repo, &worktree.checkout.root);
        let manifests = worktree.projects.iter().flat_map(|project| project.manifests());
        let mut sources = manifests.flat_map(|manifest| &manifest.path_sources);
        let parent = match root.parent() {
            // A path source beside the worktree has to be beside the baseline too.
            Some(parent) if sources.any(|source| !paths::lexical(&source.path).starts_with(root)) => parent.into(),
            _ => repo.worktrees_dir()?,
        };
        progress.step("checking out the baseline");
        let (extras, groups) = installed_options(worktree);
        let Record { all_extras, all_groups, packages, .. } = worktree.record.clone();
        let baseline = Baseline::check_out(
            repo,
            &parent,
            commit,
            &Record { extras, groups, all_extras, all_groups, packages, ..Record::default() },
        )?;
        let (checkout, options) = (baseline.checkout(), SyncOptions::default());
        let built = provision::build(
            baseline.repo(),
            checkout,
            Some(worktree),
            &options,
            &provision::Additions::default(),
            progress,
        )?;
        if let Some(finding) = built.findings.into_iter().find(|finding| finding.code == FindingCode::EnvIncomplete) {
            return Err(Error::new(ErrorCode::ToolFailed, finding.message));
        }
        let cwd = paths::rebase(&repo.cwd, root, &checkout.root);
        let repo = Repo::open(cwd.ancestors().find(|dir| dir.is_dir()).unwrap_or(&checkout.root))?;
        Ok(Self { repo, _baseline: baseline })
    }
}

/// The extras and groups that this worktree has, however it came by them. Without them the baseline would skip tests.
fn installed_options(worktree: &Worktree) -> (Vec<String>, Vec<String>) {
    let Record { mut extras, mut groups, .. } = worktree.record.clone();
    for scope in worktree.projects.iter().flat_map(|project| project.ecosystem().installed_scopes(project)) {
        match scope {
            Scope::Extra(name) => extras.push(name),
            Scope::Group(name) => groups.push(name),
            Scope::Main => {}
        }
    }
    (extras, groups)
}
