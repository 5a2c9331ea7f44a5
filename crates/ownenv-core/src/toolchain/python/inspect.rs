//! The preflight of a virtual environment. No interpreter is started.

use super::{Pin, Venv, agreement, copies, interpreter};
use crate::inspect::Site;
use crate::toolchain::{Project, Scope};
use crate::{Finding, FindingCode, Result, paths};

/// The first fault that calls for a new environment, or else all that an install would mend.
pub(crate) fn inspect(site: &Site, project: &Project) -> Result<Vec<Finding>> {
    let (dir, name) = (&project.environment, site.name(&project.environment));
    let incomplete = |why: &str| Ok(vec![site.finding(FindingCode::EnvIncomplete, dir, format!("{name} {why}"))]);
    let Some(venv) = Venv::read(dir)? else { return incomplete("is not a virtual environment") };
    if let Some(finding) = copied(site, &venv) {
        return Ok(vec![finding]);
    }
    if !dir.join("bin/python").exists() {
        return incomplete("has lost its interpreter");
    }
    let mut findings = foreign_paths(site, &venv)?;
    let pin = Pin::find(project.dir(), &site.checkout.root)?;
    if let Some(version) = &venv.version
        && let Some(objection) = interpreter::objection(project, pin.as_ref(), version)
    {
        let message = format!("{name} has Python {version}, and {objection}");
        findings.push(site.finding(FindingCode::InterpreterOffPin, dir, message));
    }
    if !findings.is_empty() {
        return Ok(findings);
    }
    if let Some(why) = never_filled(project, &venv) {
        return incomplete(&why);
    }
    findings.extend(agreement::check(site, project, &venv)?);
    findings.extend(copies::stale_installs(site, project, &venv)?);
    Ok(findings)
}

fn copied(site: &Site, venv: &Venv) -> Option<Finding> {
    if let Some(finding) = site.hardlinked(&venv.dir, "pyvenv.cfg") {
        return Some(finding);
    }
    let real = paths::resolve(&venv.dir);
    let (script, place) = venv.birthplaces().into_iter().find(|(_, place)| {
        let is_environment = || place.join("pyvenv.cfg").exists() || place.file_name() == venv.dir.file_name();
        *place != venv.dir && is_environment() && paths::resolve(place) != real
    })?;
    let (name, script) = (site.name(&venv.dir), site.name(&script));
    let finding = if place.exists() {
        let message = format!("{name} is a copy of {}, which {script} still runs", place.display());
        site.finding(FindingCode::EnvShared, &venv.dir, message)
    } else {
        let message = format!("{name} was made at {}, which {script} still names", place.display());
        site.finding(FindingCode::ForeignPath, &venv.dir, message)
    };
    Some(Finding { other_checkout: site.foreign(&place), ..finding })
}

fn foreign_paths(site: &Site, venv: &Venv) -> Result<Vec<Finding>> {
    let mut findings: Vec<Finding> = Vec::new();
    for (file, target) in venv.leads()? {
        if let Some(other) = site.foreign(&target).filter(|other| !site.may_read(other, &target))
            && findings.iter().all(|seen| seen.other_checkout.as_ref() != Some(&other))
        {
            let message =
                format!("{} leads into another checkout: {}", site.name(&file), paths::resolve(&target).display());
            findings.push(site.finding(FindingCode::ForeignPath, &file, message).involving(&other));
        }
    }
    Ok(findings)
}

/// A failed or killed install leaves a valid environment with nothing, or not the project, in it.
fn never_filled(project: &Project, venv: &Venv) -> Option<String> {
    let by_default = |scope: &Scope| *scope == Scope::Main || *scope == Scope::Group("dev".into());
    let has_content = project.manifests().any(|manifest| manifest.is_package)
        || project.manifest.requirements.iter().any(|it| by_default(&it.scope) && !it.is_conditional);
    let is_required = |name: &str| project.requirements().any(|it| it.name == name);
    if has_content && venv.packages.iter().all(|it| agreement::SEEDS.contains(&&*it.name) && !is_required(&it.name)) {
        return Some("is empty: an install failed, was killed or never ran".into());
    }
    // The other installers are often told to leave the project itself out.
    let is_expected = project.toolchain.name() == "uv" && project.manifest.is_package && project.members.is_empty();
    let own = project.manifest.name.as_ref().filter(|name| is_expected && venv.package(name).is_none())?;
    Some(format!("does not hold {own}, the project itself: an install failed or was cut short"))
}
