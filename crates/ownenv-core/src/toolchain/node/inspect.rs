//! The preflight of `node_modules`.

use std::path::{Path, PathBuf};

use super::RECORDS;
use crate::inspect::Site;
use crate::toolchain::{Manifest, Project};
use crate::{Finding, FindingCode, Result, paths, text};

/// `against_lock` is the installer's own part, asked only of an environment that is this worktree's and is whole.
pub(crate) fn inspect(
    site: &Site,
    project: &Project,
    against_lock: impl Fn(&Path) -> Result<Option<Finding>>,
) -> Result<Vec<Finding>> {
    let dir = &project.environment;
    fs_err::read_dir(dir)?;
    if let Some(finding) =
        RECORDS.iter().find_map(|record| site.hardlinked(dir, record)).or_else(|| foreign_link(site, project))
    {
        return Ok(vec![finding]);
    }
    let absent: Vec<_> = (project.manifests())
        .flat_map(|manifest| {
            manifest.requirements.iter().filter(move |it| installed(project, manifest, &it.name).is_none())
        })
        .filter(|it| !it.is_conditional && !it.versions.starts_with("link:"))
        .map(|it| it.name.as_str())
        .collect();
    let stale_lock = project.lock_file().map(|file| against_lock(&file)).transpose()?.flatten();
    if !absent.is_empty() && stale_lock.as_ref().is_none_or(|finding| finding.path == *dir) {
        let finished_once = RECORDS.iter().any(|record| dir.join(record).exists());
        let code = if finished_once { FindingCode::EnvOutdated } else { FindingCode::EnvIncomplete };
        return Ok(vec![site.finding(code, dir, format!("{} lacks {}", site.name(dir), text::some_of(&absent)))]);
    }
    Ok(stale_lock.into_iter().chain(stale_copies(site, project)).collect())
}

/// Where Node finds a package, short of leaving the project.
fn installed(project: &Project, manifest: &Manifest, name: &str) -> Option<PathBuf> {
    let levels = manifest.dir.ancestors().take_while(|level| level.starts_with(project.dir()));
    levels.map(|level| level.join("node_modules").join(name)).find(|dir| dir.exists())
}

fn foreign_link(site: &Site, project: &Project) -> Option<Finding> {
    super::leads(project).into_iter().find_map(|link| {
        let other = site.foreign(&link).filter(|other| !site.may_read(other, &link))?;
        let message = format!("{} leads into another checkout: {}", site.name(&link), paths::resolve(&link).display());
        Some(site.finding(FindingCode::ForeignPath, &link, message).involving(&other))
    })
}

/// pnpm and Yarn copy a `file:` directory, and a copy of `node_modules` that followed links holds copies of members.
fn stale_copies<'a>(site: &Site, project: &'a Project) -> Vec<Finding> {
    let mut pairs = Vec::new();
    for manifest in project.manifests() {
        let sources = manifest.path_sources.iter().filter_map(|source| Some((source.name.as_ref()?, &source.path)));
        // npm links every member at the root, whatever asks for it.
        let links_all = project.toolchain.name() == "npm" && manifest.dir == project.dir();
        let is_local = |name: &&String| {
            links_all
                || manifest
                    .requirements
                    .iter()
                    .any(|it| it.name == **name && (it.versions == "*" || it.versions.starts_with("workspace:")))
        };
        let members =
            project.members.iter().filter_map(|member| Some((member.name.as_ref().filter(is_local)?, &member.dir)));
        let locate = |(name, source): (&'a String, _)| Some((name, installed(project, manifest, name)?, source));
        pairs.extend(sources.chain(members).filter_map(locate));
    }
    pairs.sort();
    pairs.dedup();
    let stale = |(name, installed, source): (&String, PathBuf, &PathBuf)| {
        let copy = installed
            .canonicalize()
            .ok()
            .filter(|copy| source.is_dir() && copy.iter().any(|part| part == "node_modules"))?;
        let files = walkdir::WalkDir::new(&copy).into_iter().filter_entry(|entry| entry.file_name() != "node_modules");
        let mut files =
            files.flatten().filter(|entry| entry.file_type().is_file() && entry.file_name() != "package.json");
        let changed = files.find(|entry| {
            std::fs::read(entry.path()).ok() != std::fs::read(source.join(paths::relative(entry.path(), &copy))).ok()
        })?;
        let message = format!(
            "the installed copy of {name} differs from its source: {}",
            paths::relative(changed.path(), &copy).display()
        );
        Some(site.finding(FindingCode::StaleInstall, &installed, message))
    };
    pairs.into_iter().filter_map(stale).collect()
}
