//! Poetry, whose environment is in the project or, by default, in its own cache.

use std::path::{Path, PathBuf};

use base64::Engine;
use sha2::Digest;

use super::manifest::Toml;
use super::{Install, Language, Manifest, Project, Toolchain, python};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Finding, Result, paths, text};

pub(super) struct Poetry;

impl Toolchain for Poetry {
    fn name(&self) -> &'static str {
        "poetry"
    }

    fn language(&self) -> Language {
        Language::Python
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["poetry.lock"]
    }

    fn is_named_by(&self, manifest: &Manifest) -> bool {
        manifest.names_tool("poetry")
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        let inside = manifest.dir.join(".venv");
        if paths::is_taken(&inside) { inside } else { cached_environment(&manifest.dir).unwrap_or(inside) }
    }

    fn outside_environments(&self, manifest: &Manifest) -> Vec<PathBuf> {
        cached_environments(&manifest.dir)
    }

    fn install(&self, job: &Install) -> Result<()> {
        python::ensure_venv(job)?;
        let poetry = || {
            // Poetry installs into the active environment, whatever its settings say.
            let mut variables = job.variables.clone();
            python::activate(job.project, &mut variables);
            job.command("poetry").variables(&variables).arg("--no-interaction")
        };
        let is_first_edition = poetry().arg("--version").text()?.contains("version 1.");
        let verb: &[&str] = if is_first_edition { &["install", "--sync"] } else { &["sync"] };
        job.run(poetry().args(verb).each("--extras", job.extras()).each("--with", job.groups()))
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

/// Poetry calls it `<name>-<digest of the project's path>-py<version>`, so no other checkout resolves to it.
fn cached_environments(project: &Path) -> Vec<PathBuf> {
    let digest = sha2::Sha256::digest(project.as_os_str().as_encoded_bytes());
    let mark = format!("-{}-py", &base64::engine::general_purpose::URL_SAFE.encode(digest)[..8]);
    let all = environments_dir(project).into_iter().flat_map(|store| paths::entries(&store));
    all.map(|entry| entry.path()).filter(|path| paths::name(path).contains(&mark)).collect()
}

fn cached_environment(project: &Path) -> Option<PathBuf> {
    let mut found = cached_environments(project);
    let store = found.first()?.parent()?.to_path_buf();
    // `poetry env use` notes its choice here.
    let choices = text::read_toml::<toml::Value>(&store.join("envs.toml")).ok().flatten();
    let chosen = Toml(choices.as_ref()).entries().filter_map(|(name, choice)| {
        Some(store.join(format!("{name}-py{}", choice.at("minor").text()?))).filter(|path| found.contains(path))
    });
    let chosen = chosen.last();
    found.sort_by_key(|path| path.join("bin").metadata().and_then(|meta| meta.modified()).ok());
    chosen.or(found.pop())
}

fn environments_dir(project: &Path) -> Option<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = std::env::home_dir()?;
    let (config, cache) = match cfg!(target_os = "macos") {
        true => (home.join("Library/Application Support"), home.join("Library/Caches")),
        false => (
            variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")),
            variable("XDG_CACHE_HOME").unwrap_or(home.join(".cache")),
        ),
    };
    let global = variable("POETRY_CONFIG_DIR").unwrap_or(config.join("pypoetry")).join("config.toml");
    let files = [project.join("poetry.toml"), global].map(|file| text::read_toml::<toml::Value>(&file).ok().flatten());
    let setting = |name: &str, key: &str| {
        let value = std::env::var(name).ok();
        let value = value.or_else(|| files.iter().find_map(|file| Some(Toml(file.as_ref()).at(key).text()?.into())))?;
        Some(value.strip_prefix("~/").map_or_else(|| value.clone(), |rest| format!("{}/{rest}", home.display())))
    };
    let cache = setting("POETRY_CACHE_DIR", "cache-dir").map_or(cache.join("pypoetry"), PathBuf::from);
    let path = setting("POETRY_VIRTUALENVS_PATH", "virtualenvs.path");
    Some(
        path.map_or(cache.join("virtualenvs"), |path| {
            project.join(path.replace("{cache-dir}", &cache.to_string_lossy()))
        }),
    )
}
