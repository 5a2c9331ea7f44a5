//! The projects that `init` writes a guard for.

use std::path::PathBuf;

use ownenv_git::files;
use ownenv_project::{Project, Worktree, python};

/// The directories of the current worktree's Python projects.
pub fn python_projects(repo: &crate::Repo) -> crate::Result<Vec<PathBuf>> {
    let checkout = repo.0.current()?;
    let worktree = Worktree::new(&repo.0, checkout, &files::visible(&checkout.root)?)?;
    let projects = worktree.projects.iter().filter(|project| project.language == python::LANGUAGE);
    Ok(projects.flat_map(Project::manifests).map(|manifest| manifest.dir.clone()).collect())
}
