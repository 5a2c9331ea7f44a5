//! PDM.

use std::path::PathBuf;

use super::{Install, Language, Manifest, Project, Toolchain, python};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Finding, FindingCode, Result, text};

/// PDM's note of the interpreter to use. It is ignored, and so gets copied from checkout to checkout.
const SELECTION: &str = ".pdm-python";

pub(super) struct Pdm;

impl Toolchain for Pdm {
    fn name(&self) -> &'static str {
        "pdm"
    }

    fn language(&self) -> Language {
        Language::Python
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["pdm.lock"]
    }

    fn is_named_by(&self, manifest: &Manifest) -> bool {
        manifest.names_tool("pdm")
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        python::environment_in(&manifest.dir)
    }

    fn install(&self, job: &Install) -> Result<()> {
        python::ensure_venv(job)?;
        let (interpreter, selection) = (job.project.environment.join("bin/python"), job.project.dir().join(SELECTION));
        if fs_err::remove_file(&selection).is_ok() {
            fs_err::write(&selection, interpreter.as_os_str().as_encoded_bytes())?;
        }
        let mut groups = [job.extras(), job.groups()].concat();
        // PDM refuses a group that the lock file was not made for.
        if let Some(lock) = job.project.lock_file().filter(|_| job.frozen) {
            let lock = python::Lock::read(&lock)?;
            groups.retain(|group| lock.groups.contains(group));
        }
        let verb: &[&str] = if job.frozen { &["sync", "--clean"] } else { &["install"] };
        let pdm = job.command("pdm").env("PDM_PYTHON", interpreter).env("PDM_CHECK_UPDATE", "false");
        job.run(pdm.args(verb).each("--group", groups))
    }

    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>> {
        let mut findings = python::inspect(site, project)?;
        let file = project.dir().join(SELECTION);
        let selected = text::read(&file, text::SETTINGS_LIMIT)?.map(|line| project.dir().join(line.trim()));
        if let Some(other) = selected.and_then(|python| site.foreign(python.parent()?)) {
            let message = format!("{} selects an interpreter of {}", site.name(&file), other.display());
            findings.push(site.finding(FindingCode::ForeignPath, &file, message).involving(&other));
        }
        Ok(findings)
    }

    fn activate(&self, _: &Site, project: &Project, variables: &mut Variables) {
        python::activate(project, variables);
    }

    fn test_command(&self, project: &Project) -> Option<Vec<String>> {
        python::test_command(project)
    }
}
