//! Yarn: the classic one, and the later ones with `node_modules` or Plug'n'Play.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Install, Language, Manifest, Project, Requirement, Toolchain, node};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Finding, Result, text};

pub(super) struct Yarn;

impl Toolchain for Yarn {
    fn name(&self) -> &'static str {
        "yarn"
    }

    fn language(&self) -> Language {
        Language::Node
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["yarn.lock"]
    }

    fn is_named_by(&self, manifest: &Manifest) -> bool {
        manifest.names_tool("yarn")
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        let read = |name| text::read(&manifest.dir.join(name), text::LOCK_LIMIT).ok().flatten().unwrap_or_default();
        let links =
            |line: &str| line.starts_with("nodeLinker:") && (line.contains("node-modules") || line.contains("pnpm"));
        let is_plug_n_play = !read(".yarnrc.yml").lines().any(links) && read("yarn.lock").contains("\n__metadata:");
        if is_plug_n_play { manifest.dir.join(".pnp.cjs") } else { node::environment(manifest) }
    }

    fn needs_environment(&self, project: &Project) -> bool {
        node::needs_environment(project)
    }

    fn install(&self, job: &Install) -> Result<()> {
        let is_classic = job.command("yarn").arg("--version").text()?.starts_with("1.");
        let flags: &[&str] = match (is_classic, job.frozen) {
            (true, true) => &["--frozen-lockfile", "--non-interactive", "--production=false"],
            (true, false) => &["--non-interactive", "--production=false"],
            (false, true) => &["--immutable"],
            (false, false) => &["--no-immutable"],
        };
        job.run(job.command("yarn").arg("install").args(flags))
    }

    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>> {
        // Under Plug'n'Play, Yarn itself refuses to run what the lock file does not describe.
        match project.environment.is_file() {
            true => Ok(Vec::new()),
            false => node::inspect(site, project, |file| against_lock(site, project, file)),
        }
    }

    fn activate(&self, site: &Site, project: &Project, variables: &mut Variables) {
        node::activate(site, project, variables);
    }

    fn test_command(&self, project: &Project) -> Option<Vec<String>> {
        node::test_command(project)
    }
}

fn against_lock(site: &Site, project: &Project, file: &Path) -> Result<Option<Finding>> {
    let lock = text::read(file, text::LOCK_LIMIT)?.unwrap_or_default();
    let fields =
        lock.lines().filter_map(|line| line.strip_prefix("  resolved ").or(line.strip_prefix("  resolution: ")));
    let wanted: BTreeSet<_> = fields.map(|value| value.trim().trim_matches('"')).collect();
    let classic = text::read_json::<serde_json::Value>(&project.environment.join(".yarn-integrity"), text::LOCK_LIMIT)?;
    let is_member = |name: &str| project.manifests().any(|it| it.name.as_deref() == Some(name));
    // Later versions check the manifest themselves, before they run a script.
    if classic.is_some() {
        let heads = lock.lines().filter_map(|line| line.trim_end().strip_suffix(':')).flat_map(|line| line.split(", "));
        let patterns: BTreeSet<_> = heads.map(|pattern| pattern.trim_matches('"')).collect();
        let is_unlocked = |it: &&Requirement| {
            !it.versions.contains([':', '/']) && !patterns.contains(&*format!("{}@{}", it.name, it.versions))
        };
        let stale = project.requirements().filter(|it| !it.is_conditional && !is_member(&it.name)).filter(is_unlocked);
        let stale: Vec<_> = stale.map(|it| it.name.clone()).collect();
        if !stale.is_empty() {
            return Ok(Some(site.stale_lock(project, file, &stale, "yarn install")));
        }
    }
    // The peer dependencies of members are listed there too.
    let asked = classic.iter().filter(|_| project.members.iter().all(|member| !member.has_peers));
    let asked = asked.filter_map(|record| record["topLevelPatterns"].as_array()).flatten().filter_map(|it| it.as_str());
    let dropped = asked.filter_map(|pattern| pattern.get(..1 + pattern.get(1..)?.find('@')?));
    let dropped = dropped.filter(|name| !is_member(name) && project.requirements().all(|it| it.name != *name));
    let entries = classic.iter().filter_map(|record| record["lockfileEntries"].as_object()).flatten();
    let entries =
        entries.filter(|(_, source)| source.as_str().is_some_and(|it| !it.is_empty() && !wanted.contains(it)));
    let state = text::read(&project.environment.join(".yarn-state.yml"), text::LOCK_LIMIT)?.unwrap_or_default();
    let locators = state.lines().filter_map(|line| line.strip_prefix('"')?.strip_suffix("\":"));
    let locators = locators.filter(|locator| !locator.contains("@virtual:") && !wanted.contains(locator));
    Ok(site.behind_lock(project, file, entries.map(|(name, _)| name.as_str()).chain(locators).chain(dropped)))
}
