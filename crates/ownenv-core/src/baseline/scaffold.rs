//! The baseline's worktree, which lives as long as one `diff`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::cleanup::{self, RemovalPermit};
use crate::inspect::Site;
use crate::paths::Exact;
use crate::provision::{self, Start, SyncOptions};
use crate::record::{Kind, Record};
use crate::repo::{Checkout, Repo};
use crate::store::{self, Lock};
use crate::toolchain::Scope;
use crate::toolchain::python::Venv;
use crate::{Error, ErrorCode, Progress, Result, paths};

/// Written before the worktree is made. Its lock is held for as long as the `diff` lives.
#[derive(Serialize, Deserialize)]
struct Note {
    path: Exact,
    commit: String,
}

pub(super) struct Scaffold {
    /// Opened in the directory that corresponds to the user's.
    pub(super) repo: Repo,
    checkout: Checkout,
    id: String,
    _lock: Lock,
}

impl Scaffold {
    pub(super) fn build(site: &Site, commit: &str, progress: &dyn Progress) -> Result<Self> {
        let (repo, root, id) = (site.repo, &site.checkout.root, store::unique_id());
        let lock = repo.store.lock(&format!("baseline-{id}"))?;
        // A path source beside the worktree has to be beside the baseline too.
        let mut sources = site.projects.iter().flat_map(|project| project.manifests()).flat_map(|it| &it.path_sources);
        let needs_neighbours = sources.any(|source| !paths::lexical(&source.path).starts_with(root));
        let parent =
            root.parent().filter(|_| needs_neighbours).map_or_else(|| repo.worktrees_dir(), |dir| Ok(dir.into()))?;
        let path = paths::resolve(&parent.join(format!("ownenv-baseline-{id}")));
        repo.store
            .write(&format!("baselines/{id}.json"), &Note { path: Exact(path.clone()), commit: commit.into() })?;

        progress.step("checking out the baseline");
        let (extras, groups) = installed_options(site);
        let record = Record { kind: Some(Kind::Baseline), extras, groups, ..Record::default() };
        let (repo, checkout) = provision::add_worktree(repo, &path, &Start::Detached { commit }, &record)?;
        let mut scaffold = Self { repo, checkout, id, _lock: lock };
        let options = SyncOptions::default();
        let report = provision::build(&scaffold.repo, &scaffold.checkout, Some(site.checkout), &options, progress)?;
        if let Some(finding) =
            report.findings.into_iter().find(|finding| finding.code == crate::FindingCode::EnvIncomplete)
        {
            return Err(Error::new(ErrorCode::ToolFailed, finding.message));
        }
        let cwd = scaffold.counterpart(site, &site.repo.cwd);
        scaffold.repo = Repo::open(cwd.ancestors().find(|dir| dir.is_dir()).unwrap_or(&path))?;
        Ok(scaffold)
    }

    pub(super) fn counterpart(&self, site: &Site, path: &std::path::Path) -> PathBuf {
        path.strip_prefix(&site.checkout.root)
            .map_or(path.into(), |rest| self.checkout.root.join(rest).components().collect())
    }
}

/// The extras and groups that this worktree has, however it came by them. Without them the baseline would skip tests.
fn installed_options(site: &Site) -> (Vec<String>, Vec<String>) {
    let Record { mut extras, mut groups, .. } = site.record.clone();
    for project in &site.projects {
        let Ok(Some(venv)) = Venv::read(&project.environment) else { continue };
        let is_whole = |scope: Scope| {
            let needed: Vec<_> = project.requirements().filter(|it| it.scope == scope && !it.is_conditional).collect();
            // One that only narrows the versions of what is there anyway may conflict with the others.
            let is_own = |name: &String| project.requirements().all(|it| it.name != *name || it.scope == scope);
            needed.iter().all(|it| venv.package(&it.name).is_some()) && needed.iter().any(|it| is_own(&it.name))
        };
        for manifest in project.manifests() {
            extras.extend(manifest.extras.iter().filter(|name| is_whole(Scope::Extra(name.to_string()))).cloned());
            groups.extend(manifest.groups.iter().filter(|name| is_whole(Scope::Group(name.to_string()))).cloned());
        }
    }
    (extras, groups)
}

impl Drop for Scaffold {
    fn drop(&mut self) {
        // If this fails, the note stays and the next `diff` tries again.
        if cleanup::discard(&self.repo, &RemovalPermit::for_own_scaffold(&self.checkout)).is_ok() {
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
    for file in paths::entries(&repo.store.path("baselines")).map(|entry| entry.path()) {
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
            let has_moved = checkout
                .head(repo)
                .is_ok_and(|head| head.commit.is_some_and(|it| it != note.commit && !it.starts_with("0000000")));
            if !has_moved && !is_edited() && cleanup::discard(repo, &RemovalPermit::for_own_scaffold(checkout)).is_err()
            {
                continue;
            }
        }
        forget(repo, id, &note.path);
    }
    Ok(())
}
