//! Builds or repairs a worktree's environments.

use std::ffi::OsString;
use std::path::Path;

use super::{ProvisionReport, inputs};
use crate::audit::hazards;
use crate::finding::sync_command;
use crate::inspect::{self, Site};
use crate::process::{self, Cmd};
use crate::record::Record;
use crate::repo::{Checkout, Repo, files};
use crate::run::activate;
use crate::toolchain::{Install, Language, Project, python};
use crate::{Error, ErrorCode, FindingCode, Progress, Result, paths, text};

#[derive(Debug, Default)]
pub struct SyncOptions {
    pub worktree: Option<OsString>,
    pub recreate: bool,
    /// To install beside the usual ones, now and in every later sync of this worktree.
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    /// Vouches for the code of a fork's pull request.
    pub trust: bool,
}

pub fn sync(repo: &Repo, options: &SyncOptions, progress: &dyn Progress) -> Result<ProvisionReport> {
    build(repo, repo.worktree(options.worktree.as_deref())?.require_present()?, None, options, progress)
}

/// An error means that nothing was begun. An install that fails is a finding.
pub(crate) fn build(
    repo: &Repo,
    checkout: &Checkout,
    model: Option<&Checkout>,
    options: &SyncOptions,
    progress: &dyn Progress,
) -> Result<ProvisionReport> {
    let root = &checkout.root;
    let _lock = repo.store.lock(&format!("sync-{}", checkout.cache_key()))?;
    let listing = files::visible(root)?;
    let mut site = Site { model, ..Site::new(repo, checkout, &listing)? };
    if site.record.untrusted && !options.trust {
        let message = format!("{} holds a fork's code, and an install would run it", root.display());
        return Err(Error::new(ErrorCode::Untrusted, message).fix(format!("{} --trust", sync_command(root))));
    }
    require_declared(&site, options)?;
    let variables = activate::for_install(&site);
    for project in site.projects_at(root)? {
        project.toolchain.require_program(&variables)?;
    }

    let was_cut_short = site.record.installing;
    site.record.extras.extend(options.extras.iter().cloned());
    site.record.groups.extend(options.groups.iter().cloned());
    Record::update(repo, checkout, |record| {
        *record = Record { installing: true, untrusted: false, ..site.record.clone() };
    })?;
    let attempt = || {
        inputs::fill_submodules(repo, checkout, progress)?;
        inputs::copy_included(&site)?;
        inputs::unlink_vendored(&site)?;
        inputs::fill_vendored(&site)?;
        for project in &site.projects {
            let job = Install { site: &site, project, variables: &variables, frozen: false, progress };
            install(job, options.recreate || was_cut_short && project.language() != Language::Rust)?;
        }
        set_up(&site, progress)?;
        Record::update(repo, checkout, |record| record.installing = false)
    };
    let outcome = attempt();

    let site = Site::new(repo, checkout, &listing)?;
    let mut findings = inspect::findings(&site, &site.projects.iter().collect::<Vec<_>>());
    if let Err(error) = outcome {
        // What has a remedy of its own is likely the cause. The rest only repeats that the install failed.
        findings.retain(|finding| finding.remedy != sync_command(root));
        let path = site.projects.first().map_or(root, |project| &project.environment);
        let failure = site.finding(FindingCode::EnvIncomplete, path, error.message);
        findings.push(failure.fix(error.remedy.unwrap_or_else(|| sync_command(root))));
    }
    let environments = site.projects.iter().map(Project::describe).collect();
    Ok(ProvisionReport { worktree: root.clone(), branch: checkout.branch(), environments, findings })
}

fn require_declared(site: &Site, options: &SyncOptions) -> Result<()> {
    let manifests: Vec<_> = site.projects.iter().flat_map(Project::manifests).collect();
    let extras: Vec<_> = manifests.iter().flat_map(|it| &it.extras).map(|name| python::normalize(name)).collect();
    let groups: Vec<_> = manifests.iter().flat_map(|it| &it.groups).map(|name| python::normalize(name)).collect();
    for (kind, asked, declared) in [("extra", &options.extras, extras), ("group", &options.groups, groups)] {
        if let Some(name) = asked.iter().find(|name| !declared.contains(&python::normalize(name))) {
            return Err(Error::usage(format!("no project in this worktree has the {kind} {name:?}")));
        }
    }
    Ok(())
}

fn install(mut job: Install, recreate: bool) -> Result<()> {
    use FindingCode::*;
    let (site, project) = (job.site, job.project);
    let is_beyond_repair = |code| match project.language() {
        Language::Node => code != EnvOutdated && code != Unreadable,
        _ => matches!(code, EnvShared | EnvMissing | EnvIncomplete | InterpreterOffPin | ForeignPath),
    };
    if recreate || inspect::environment(site, project).iter().any(|finding| is_beyond_repair(finding.code)) {
        for dir in project.environment_dirs() {
            discard(site, &dir)?;
        }
    }
    let lock = project.lock_file();
    job.frozen = lock.as_ref().map_or(Ok(false), |file| files::is_tracked(&site.checkout.root, file))?;
    let outcome = project.toolchain.install(&job);
    // A project that keeps no lock file should not find one in `git status`.
    if let Some(made) = project.lock_file().filter(|_| lock.is_none())
        && files::ignored(&site.checkout.root, &[paths::relative(&made, &site.checkout.root).into()])?.is_empty()
    {
        fs_err::remove_file(made)?;
    }
    outcome
}

/// Deletes an environment. Of a link, only the link goes.
fn discard(site: &Site, dir: &Path) -> Result<()> {
    let Ok(meta) = dir.symlink_metadata() else { return Ok(()) };
    let root = &site.checkout.root;
    if meta.is_file() && paths::name(dir) == ".pnp.cjs" {
        return Ok(());
    }
    let is_usual = |entry: std::fs::DirEntry| {
        ["bin", "lib", "lib64", "include", "share", ".gitignore", ".lock"].iter().any(|name| entry.file_name() == *name)
    };
    let is_environment = meta.is_symlink()
        || dir.ends_with("node_modules")
        || ["pyvenv.cfg", "CACHEDIR.TAG", ".rustc_info.json"].iter().any(|mark| dir.join(mark).exists())
        || meta.is_dir() && paths::entries(dir).all(is_usual);
    // An editable install from version control, for one, keeps a clone there, in which people do work.
    let holds_clone = !hazards::nested(root, [dir.to_path_buf()].iter())?.is_empty();
    let is_tracked = dir.starts_with(root) && files::is_tracked(root, dir)?;
    if !is_environment || holds_clone || is_tracked {
        let message =
            format!("{} has to be replaced, but it is tracked or holds more than an environment", dir.display());
        let aside = format!("mv {} {}", text::quote(dir), text::quote(dir.with_extension("old")));
        let untrack = format!("git -C {} rm -r --cached --quiet -- {}", text::quote(root), text::quote(dir));
        let remedy = format!("{} && {}", if is_tracked { untrack } else { aside }, sync_command(root));
        return Err(Error::new(ErrorCode::PathTaken, message).fix(remedy));
    }
    Ok(if meta.is_symlink() { fs_err::remove_file(dir) } else { fs_err::remove_dir_all(dir) }?)
}

fn set_up(site: &Site, progress: &dyn Progress) -> Result<()> {
    let root = &site.checkout.root;
    for command in &site.config.sync.setup {
        let variables = activate::for_run(site, &site.projects.iter().collect::<Vec<_>>(), root);
        let program = match command[0].contains('/') {
            true => root.join(&command[0]),
            false => process::which(&command[0], &variables).ok_or_else(|| process::not_installed(&command[0]))?,
        };
        Cmd::new(program).args(&command[1..]).dir(root).variables(&variables).run_shown(progress)?;
    }
    Ok(())
}
