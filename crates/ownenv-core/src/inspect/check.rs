//! The offline gate over every worktree.

use std::ffi::OsString;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::Site;
use crate::landed::Prover;
use crate::record::Kind;
use crate::repo::{Checkout, Repo};
use crate::toolchain::{self, Language, python};
use crate::{Error, Finding, FindingCode, Result, Severity, provision, text};

#[derive(Debug, Default)]
pub struct CheckOptions {
    /// All of them, if none is named.
    pub worktrees: Vec<OsString>,
    pub fix_wheels: bool,
    pub deep: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CheckReport {
    /// No finding is an error.
    pub ok: bool,
    pub findings: Vec<Finding>,
    /// How many worktrees were looked at.
    pub checked: usize,
    /// How many vendored files `--fix-wheels` brought in.
    pub linked: usize,
}

pub fn check(repo: &Repo, options: &CheckOptions) -> Result<CheckReport> {
    let checkouts = repo.worktrees(&options.worktrees)?;
    let inspect_all = || checkouts.par_iter().map(|checkout| inspect(repo, checkout, options)).collect::<Vec<_>>();
    let (inspected, stale) = rayon::join(inspect_all, || merged_stale(repo, &checkouts));
    let (mut findings, mut linked) = (Vec::new(), 0);
    for (outcome, stale) in inspected.into_iter().zip(stale?) {
        linked += outcome.1;
        findings.extend(outcome.0.into_iter().chain(stale));
    }
    Ok(CheckReport { ok: !findings.iter().any(Finding::is_error), findings, checked: checkouts.len(), linked })
}

fn inspect(repo: &Repo, checkout: &Checkout, options: &CheckOptions) -> (Vec<Finding>, usize) {
    let root = &checkout.root;
    if let Err(error) = checkout.require_present() {
        // A deleted directory tests nothing. One that cannot be entered might.
        let is_gone = root.join(".git").try_exists().is_ok();
        let finding = Finding::unreadable(root, root, Error { remedy: error.remedy.filter(|_| is_gone), ..error });
        return (vec![if is_gone { finding.warning() } else { finding }], 0);
    }
    let attempt = || {
        let site = Site::from_index(repo, checkout)?;
        let linked = if options.fix_wheels && !site.record.untrusted { provision::fill_vendored(&site)? } else { 0 };
        let mut findings = gate(&site);
        for project in site.projects.iter().filter(|project| options.deep && project.language() == Language::Python) {
            findings.extend(python::modified_files(&site, project)?);
        }
        Ok((findings, linked))
    };
    attempt().unwrap_or_else(|error| (vec![Finding::unreadable(root, root, error)], 0))
}

/// The preflight of every project, with the severities of the gate.
pub(super) fn gate(site: &Site) -> Vec<Finding> {
    let root = &site.checkout.root;
    let mut findings: Vec<_> =
        site.broken.iter().map(|(dir, error)| Finding::unreadable(root, dir, error.clone())).collect();
    findings.extend(super::findings(site, &site.projects.iter().collect::<Vec<_>>()));
    let rust = site.projects.iter().filter(|project| project.language() == Language::Rust);
    findings.extend(rust.filter_map(|project| toolchain::shared_target(site, project)));
    for finding in &mut findings {
        finding.severity = match finding.code {
            FindingCode::EnvMissing if site.checkout.is_primary || site.checkout.branch().is_none() => {
                Severity::Warning
            }
            FindingCode::Untrusted => Severity::Warning,
            FindingCode::VendorMissing => Severity::Error,
            _ => finding.severity,
        };
    }
    findings
}

/// For each worktree, whether its branch has landed as far as this clone knows.
pub(super) fn merged_stale(repo: &Repo, checkouts: &[&Checkout]) -> Result<Vec<Option<Finding>>> {
    if checkouts.iter().all(|checkout| checkout.is_primary) {
        return Ok(vec![None; checkouts.len()]);
    }
    let (prover, bases) = (Prover::new(repo, repo.base_tips()?), repo.base_branches()?);
    let judge = |checkout: &Checkout| {
        let head = checkout.head(repo)?;
        let Some((branch, commit)) = head.branch.filter(|name| !bases.contains(name)).zip(head.commit) else {
            return Ok(None);
        };
        if checkout.is_primary || prover.by_git(checkout, &branch, &commit)?.is_none() {
            return Ok(None);
        }
        // A branch that is meant to stay is not due for deletion, though all of it has landed.
        let is_kept = crate::audit::policy_of(repo)?.protect.covers(branch.as_ref())
            || crate::record::Record::load(repo, checkout)?.kind == Some(Kind::Control);
        let message = format!("the branch {branch} has landed, so this worktree and its environment can go");
        let finding = Finding::new(FindingCode::MergedStale, &checkout.root, &checkout.root, message);
        Ok((!is_kept).then(|| finding.fix(format!("ownenv remove {} --yes", text::quote(&checkout.root)))))
    };
    let judged = |checkout: &&Checkout| {
        let unreadable = |error: Error| Some(Finding::unreadable(&checkout.root, &checkout.git_dir, error));
        if checkout.is_present() { judge(checkout).unwrap_or_else(unreadable) } else { None }
    };
    Ok(checkouts.par_iter().map(judged).collect())
}
