//! Builds or repairs a worktree's environments.

use std::ffi::OsString;

use ownenv_base::process::{self, Cmd};
use ownenv_base::{Error, ErrorCode, FindingCode, Progress, Remedy, Result, paths};
use ownenv_git::{Checkout, Record, files};
use ownenv_project::{Install, Project, Worktree, activate, inputs, manifest, preflight};
use ownenv_worktree::{creation, install_products, set_aside};

use crate::provision::report::ProvisionReport;
use ownenv_git::Repo;

/// What `sync` is asked.
#[derive(Debug, Default)]
pub struct SyncOptions {
    /// By path or branch. By default the current one.
    pub worktree: Option<OsString>,
    /// Replace the environments, whatever state they are in.
    pub recreate: bool,
    /// To install beside the usual ones, now and in every later sync of this worktree.
    pub extras: Vec<String>,
    /// Dependency groups, likewise.
    pub groups: Vec<String>,
    /// Vouches for the code of a fork's pull request.
    pub trust: bool,
}

/// Builds or repairs a worktree's environments. An install that fails is a finding, and no error.
pub fn sync(repo: &crate::Repo, options: &SyncOptions, progress: &dyn Progress) -> crate::Result<ProvisionReport> {
    let repo = &repo.0;
    let checkout = repo.worktree(options.worktree.as_deref())?.require_present()?;
    creation::finish_checkout(repo, checkout)?;
    let report = build(repo, checkout, None, options, progress)?;
    if Record::load(repo, checkout)?.creating {
        Record::update(repo, checkout, |record| record.creating = false)?;
    }
    Ok(report)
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
    let mut worktree = Worktree { model, ..Worktree::new(repo, checkout, &listing)? };
    if worktree.record.untrusted && !options.trust {
        let message = format!("{} holds a fork's code, and an install would run it", root.display());
        return Err(Error::new(ErrorCode::Untrusted, message).fix(Remedy::sync(root).args(["--trust"])));
    }
    require_declared(&worktree, options)?;
    let variables = activate::for_install(&worktree);
    if let Some(project) =
        worktree.projects_at(root)?.iter().find(|project| !project.manager().is_available(&variables))
    {
        return Err(project.manager().not_installed());
    }

    let was_cut_short = worktree.record.installing;
    worktree.record.extras.extend(options.extras.iter().cloned());
    worktree.record.groups.extend(options.groups.iter().cloned());
    Record::update(repo, checkout, |record| {
        *record = Record { installing: true, untrusted: false, ..worktree.record.clone() };
    })?;
    let before = install_products::Before::new(&worktree, &listing);
    let attempt = || {
        inputs::fill_submodules(repo, checkout, progress)?;
        inputs::copy_included(&worktree)?;
        inputs::unlink_vendored(&worktree)?;
        inputs::fill_vendored(&worktree)?;
        for project in &worktree.projects {
            let job = Install {
                worktree: &worktree,
                project,
                manager: project.manager(),
                variables: &variables,
                frozen: false,
                progress,
            };
            install(job, options.recreate || was_cut_short && !project.ecosystem().survives_a_killed_install())?;
        }
        set_up(&worktree, progress)
    };
    let outcome = attempt();
    let note_the_end = || {
        let products = before.products()?;
        Record::update(repo, checkout, |record| {
            (record.installing, record.installed_files) = (outcome.is_err(), products)
        })
    };
    let ended = [set_aside::give_back(repo, checkout, progress), note_the_end()];
    let outcome = ended.into_iter().fold(outcome, Result::and);

    let worktree = Worktree::new(repo, checkout, &listing)?;
    let mut findings = preflight::findings(&worktree, &worktree.projects.iter().collect::<Vec<_>>());
    if let Err(error) = outcome {
        // What has a remedy of its own is likely the cause. The rest only repeats that the install failed.
        findings.retain(|finding| finding.remedy != Remedy::sync(root));
        let path = worktree.projects.first().map_or(root, |project| &project.environment);
        let failure = worktree.finding(FindingCode::EnvIncomplete, path, error.message);
        findings.push(failure.fix(error.remedy.unwrap_or_else(|| Remedy::sync(root))));
    }
    let environments = worktree.projects.iter().map(Project::describe).collect();
    Ok(ProvisionReport {
        worktree: root.clone(),
        branch: checkout.branch().map(Into::into),
        environments,
        findings: crate::Finding::list(findings),
    })
}

fn require_declared(worktree: &Worktree, options: &SyncOptions) -> Result<()> {
    let manifests: Vec<_> = worktree.projects.iter().flat_map(Project::manifests).collect();
    let extras: Vec<_> =
        manifests.iter().flat_map(|manifest| &manifest.extras).map(|name| manifest::normalize(name)).collect();
    let groups: Vec<_> =
        manifests.iter().flat_map(|manifest| &manifest.groups).map(|name| manifest::normalize(name)).collect();
    for (kind, asked, declared) in [("extra", &options.extras, extras), ("group", &options.groups, groups)] {
        if let Some(name) = asked.iter().find(|name| !declared.contains(&manifest::normalize(name))) {
            return Err(Error::usage(format!("no project in this worktree has the {kind} {name:?}")));
        }
    }
    Ok(())
}

fn install(mut job: Install, recreate: bool) -> Result<()> {
    let (worktree, project) = (job.worktree, job.project);
    let ecosystem = project.ecosystem();
    let is_replaced = recreate
        || preflight::environment(worktree, project).iter().any(|finding| ecosystem.is_beyond_repair(finding.code));
    // An installer may empty its environment by itself. One whose killed install does no harm never writes there.
    if is_replaced || !ecosystem.survives_a_killed_install() {
        for dir in ecosystem.environment_dirs(project) {
            let protected = set_aside::protect(worktree.repo, worktree.checkout, project, &dir)?;
            if is_replaced {
                protected.discard()?;
            }
        }
    }
    let lock = project.lock_file();
    job.frozen = lock.as_ref().map_or(Ok(false), |file| files::is_tracked(&worktree.checkout.root, file))?;
    let outcome = job.manager.install(&job);
    // A project that keeps no lock file should not find one in `git status`.
    if lock.is_none()
        && let Some(made) = project.lock_file()
        && files::ignored(&worktree.checkout.root, &[paths::relative(&made, &worktree.checkout.root).into()])?
            .is_empty()
    {
        fs_err::remove_file(made)?;
    }
    outcome
}

fn set_up(worktree: &Worktree, progress: &dyn Progress) -> Result<()> {
    let root = &worktree.checkout.root;
    for command in &worktree.config.sync.setup {
        let variables = activate::for_run(
            worktree,
            &worktree.projects.iter().collect::<Vec<_>>(),
            root,
            process::inherited_variables(),
        );
        let program = match command[0].contains('/') {
            true => root.join(&command[0]),
            false => process::which(&command[0], &variables).ok_or_else(|| process::not_installed(&command[0]))?,
        };
        Cmd::new(program).args(&command[1..]).dir(root).variables(&variables).run_shown(progress)?;
    }
    Ok(())
}
