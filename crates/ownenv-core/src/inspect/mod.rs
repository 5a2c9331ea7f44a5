//! Facts about a worktree in, findings out. Shared by `run`, `sync`, `check` and `doctor`.
//!
//! It reads files, and executes nothing that a worktree supplies.

mod check;
pub(crate) mod command;
mod doctor;
mod site;

use std::path::Path;

pub use check::{CheckOptions, CheckReport, check};
pub use doctor::{DoctorReport, Tool, doctor};
pub(crate) use site::Site;

use crate::finding::sync_command;
use crate::toolchain::Project;
use crate::{Finding, FindingCode, paths, text};

/// The directories of the current worktree's Python projects.
pub fn python_projects(repo: &crate::Repo) -> crate::Result<Vec<std::path::PathBuf>> {
    let checkout = repo.current()?;
    let site = Site::new(repo, checkout, &crate::repo::files::visible(&checkout.root)?)?;
    let projects = site.projects.iter().filter(|project| project.language() == crate::toolchain::Language::Python);
    Ok(projects.flat_map(Project::manifests).map(|manifest| manifest.dir.clone()).collect())
}

/// What is wrong with these projects of a worktree, the gravest first.
pub(crate) fn findings(site: &Site, projects: &[&Project]) -> Vec<Finding> {
    let root = &site.checkout.root;
    if site.record.untrusted {
        let message = "this worktree holds a fork's code, and nothing of it is installed or run until you trust it";
        return vec![
            site.finding(FindingCode::Untrusted, root, message).fix(format!("{} --trust", sync_command(root))),
        ];
    }
    let mut findings: Vec<_> = projects
        .iter()
        .flat_map(|project| environment(site, project).into_iter().chain(sources(site, project)))
        .collect();
    if site.record.installing && !findings.iter().any(Finding::is_error) {
        let path = projects.first().map_or(root, |project| &project.environment);
        findings.push(site.finding(
            FindingCode::EnvIncomplete,
            path,
            "the last install failed, was killed or is still running",
        ));
    }
    findings.sort_by_key(|finding| (finding.severity, finding.code));
    findings
}

pub(crate) fn environment(site: &Site, project: &Project) -> Vec<Finding> {
    let (dir, name) = (&project.environment, site.name(&project.environment));
    let shared: Vec<_> = project.environment_dirs().iter().filter_map(|dir| shared_link(site, dir)).collect();
    if !shared.is_empty() {
        return shared;
    }
    if !dir.exists() {
        let message =
            format!("this worktree has no {name}, so it would run on whatever another checkout has installed");
        let missing =
            project.toolchain.needs_environment(project).then(|| site.finding(FindingCode::EnvMissing, dir, message));
        return missing.into_iter().collect();
    }
    project
        .toolchain
        .inspect(site, project)
        .unwrap_or_else(|error| vec![Finding::unreadable(&site.checkout.root, dir, error)])
}

/// A link is fine as long as no other checkout gets to the same place.
fn shared_link(site: &Site, dir: &Path) -> Option<Finding> {
    let real = dir.is_symlink().then(|| paths::resolve(dir))?;
    let also_used = || site.twins(dir).find(|(_, twin)| paths::resolve(twin) == real).map(|(other, _)| other.into());
    let other = site.foreign(&real).or_else(|| also_used().filter(|_| !real.starts_with(&site.checkout.root)))?;
    let message = format!("{} is a link to {}, which {} uses", site.name(dir), real.display(), other.display());
    Some(site.finding(FindingCode::EnvShared, dir, message).involving(&other))
}

/// Relative path sources that do not resolve inside the worktree.
fn sources(site: &Site, project: &Project) -> Vec<Finding> {
    let root = &site.checkout.root;
    let configured = site.config.sync.vendor.iter().flatten().map(|path| root.join(path));
    let configured: Vec<_> =
        configured.filter(|_| site.projects.first().is_some_and(|first| std::ptr::eq(first, project))).collect();
    let declared =
        project.manifests().flat_map(|manifest| manifest.path_sources.iter().map(move |source| (manifest, source)));
    let declared = declared.map(|(manifest, source)| (&manifest.file, &source.path, source.is_conditional));
    let mut findings: Vec<Finding> = Vec::new();
    for (file, path, is_conditional) in
        declared.chain(configured.iter().map(|path| (&project.manifest.file, path, true)))
    {
        let real = paths::resolve(path);
        let finding = |problem: String| {
            site.finding(FindingCode::VendorMissing, path, format!("the path source {} {problem}", site.name(path)))
        };
        let is_relative = path.starts_with(root);
        let leaves_by_name = !is_relative || !paths::lexical(path).starts_with(root);
        let finding = if let Some(other) = site.foreign(&real).filter(|other| !site.may_read(other, &real)) {
            let finding = finding(format!("leads into another checkout: {}", real.display())).involving(&other);
            let finding = if is_relative { finding } else { Finding { code: FindingCode::ForeignPath, ..finding } };
            if leaves_by_name { finding.fix(text::edit(file)) } else { finding }
        } else if !real.exists() {
            let is_on_offer =
                site.repo.control().is_some_and(|control| control.root.join(paths::relative(path, root)).exists());
            match (is_on_offer && !leaves_by_name, is_conditional) {
                (true, _) => finding("does not exist in this worktree".into()),
                (false, false) => finding("does not exist".into()).fix(text::edit(file)),
                (false, true) => continue,
            }
        } else if is_relative && leaves_by_name && !site.checkout.is_primary && !is_conditional {
            finding(format!("lies outside this worktree, at {}", real.display())).fix(text::edit(file)).warning()
        } else {
            continue;
        };
        if findings.iter().all(|seen| seen.path != finding.path) {
            findings.push(finding);
        }
    }
    findings
}
