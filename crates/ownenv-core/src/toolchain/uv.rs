//! uv, with its workspaces.

use std::path::PathBuf;

use super::{Install, Language, Manifest, Project, Toolchain, python};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Finding, Result};

pub(super) struct Uv;

impl Toolchain for Uv {
    fn name(&self) -> &'static str {
        "uv"
    }

    fn language(&self) -> Language {
        Language::Python
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["uv.lock"]
    }

    fn is_named_by(&self, manifest: &Manifest) -> bool {
        manifest.names_tool("uv") && (manifest.name.is_some() || manifest.workspace.is_some())
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        manifest.dir.join(".venv")
    }

    fn install(&self, job: &Install) -> Result<()> {
        let sync = job
            .command("uv")
            .args(["sync", "--exact"])
            .args(job.frozen.then_some("--frozen"))
            .args(job.project.manifest.workspace.is_some().then_some("--all-packages"))
            .each("--python", python::Wanted::of(job)?.request())
            .each("--extra", job.extras())
            .each("--group", job.groups())
            // uv keeps a build of a directory until the manifest changes, whatever happens to the sources.
            .each("--reinstall-package", python::copied_packages(job));
        job.run(sync)
    }

    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>> {
        python::inspect(site, project)
    }

    fn activate(&self, _: &Site, project: &Project, variables: &mut Variables) {
        python::activate(project, variables);
    }

    fn test_command(&self, project: &Project) -> Option<Vec<String>> {
        python::test_command(project)
    }
}
