//! The baseline's worktree, which lives as long as one `diff`.

use ownenv_base::paths::{self, Exact};
use ownenv_base::store::Lock;
use ownenv_base::{CommitId, Error, ErrorCode, FindingCode, Progress, Result, store};
use ownenv_git::{Checkout, Kind, Record, Repo};
use ownenv_project::Worktree;
use ownenv_project::manifest::Scope;
use ownenv_worktree::policy::RemovalPermit;
use ownenv_worktree::removal;
use serde::{Deserialize, Serialize};

use crate::provision::{self, Start, SyncOptions};

/// Written before the worktree is made. Its lock is held for as long as the `diff` lives.
#[derive(Serialize, Deserialize)]
struct Note {
    path: Exact,
    commit: CommitId,
}

pub(super) struct Scaffold {
    /// Opened in the directory that corresponds to the user's.
    pub(super) repo: Repo,
    checkout: Checkout,
    id: String,
    _lock: Lock,
}

impl Scaffold {
    pub(super) fn build(worktree: &Worktree, commit: &CommitId, progress: &dyn Progress) -> Result<Self> {
        let (repo, root, id) = (worktree.repo, &worktree.checkout.root, store::unique_id());
        let lock = repo.store.lock(&format!("baseline-{id}"))?;
        // A path source beside the worktree has to be beside the baseline too.
        let mut sources = worktree
            .projects
            .iter()
            .flat_map(|project| project.manifests())
            .flat_map(|manifest| &manifest.path_sources);
        let needs_neighbours = sources.any(|source| !paths::lexical(&source.path).starts_with(root));
        let parent =
            root.parent().filter(|_| needs_neighbours).map_or_else(|| repo.worktrees_dir(), |dir| Ok(dir.into()))?;
        let path = paths::resolve(&parent.join(format!("ownenv-baseline-{id}")));
        repo.store
            .write(&format!("baselines/{id}.json"), &Note { path: Exact(path.clone()), commit: commit.clone() })?;

        progress.step("checking out the baseline");
        let (extras, groups) = installed_options(worktree);
        let record = Record { kind: Some(Kind::Baseline), extras, groups, ..Record::default() };
        let (repo, checkout) = provision::add_worktree(repo, &path, &Start::Detached { commit }, &record)?;
        let mut scaffold = Self { repo, checkout, id, _lock: lock };
        let options = SyncOptions::default();
        let built = provision::build(&scaffold.repo, &scaffold.checkout, Some(worktree.checkout), &options, progress)?;
        if let Some(finding) = built.findings.into_iter().find(|finding| finding.code == FindingCode::EnvIncomplete) {
            return Err(Error::new(ErrorCode::ToolFailed, finding.message));
        }
        let cwd = paths::rebase(&worktree.repo.cwd, root, &scaffold.checkout.root);
        scaffold.repo = Repo::open(cwd.ancestors().find(|dir| dir.is_dir()).unwrap_or(&path))?;
        Ok(scaffold)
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

impl Drop for Scaffold {
    fn drop(&mut self) {
        // If this fails, the note stays and the next `diff` tries again.
        if removal::discard(&self.repo, &RemovalPermit::for_own_scaffold(&self.checkout)).is_ok() {
            forget(&self.repo, &self.id, &self.checkout.root);
        }
    }
}

fn forget(repo: &Repo, id: &str, path: &std::path::Path) {
    let _ = fs_err::remove_file(repo.store.path(format!("baselines/{id}.json")));
    let _ = fs_err::remove_file(repo.store.path(format!("locks/baseline-{id}")));
    let _lock = repo.lock_worktrees();
    // These go only if they are empty.
    for dir in path.ancestors().take(2).filter(|dir| *dir == path || paths::name(dir).ends_with(".worktrees")) {
        let _ = fs_err::remove_dir(dir);
    }
}

/// Removes the baselines of diffs that were killed, unless somebody has since gone to work in one.
pub(super) fn sweep(repo: &Repo) -> Result<()> {
    for file in paths::children(&repo.store.path("baselines"))? {
        let Some(id) = paths::name(&file).strip_suffix(".json") else { continue };
        let Some(_lock) = repo.store.try_lock(&format!("baseline-{id}"))? else { continue };
        let Ok(Some(note)) = repo.store.read::<Note>(&format!("baselines/{id}.json")) else { continue };
        if let Some(checkout) = repo.checkouts.iter().find(|checkout| checkout.root == *note.path) {
            let edits = ["diff", "--quiet", "--no-ext-diff", "--diff-filter=AM", "HEAD"];
            let is_edited = || {
                checkout.is_present()
                    && checkout.git_dir.join("index").exists()
                    && checkout.git().args(edits).run().is_err()
            };
            let has_moved = repo
                .head(checkout)
                .is_ok_and(|head| head.commit.is_some_and(|commit| commit != note.commit && !commit.is_null()));
            if !has_moved && !is_edited() && removal::discard(repo, &RemovalPermit::for_own_scaffold(checkout)).is_err()
            {
                continue;
            }
        }
        forget(repo, id, &note.path);
    }
    Ok(())
}
