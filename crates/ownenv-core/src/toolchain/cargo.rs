//! Cargo. It needs no install, but it trusts whatever it finds in its target directory, so that must be nobody else's.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::manifest::Toml;
use super::{Install, Language, Manifest, Project, Toolchain, Workspace, words};
use crate::inspect::Site;
use crate::process::Variables;
use crate::{Finding, FindingCode, Result, paths, text};

/// Each setting that moves build products, with the variables that override it.
const OUTPUTS: [(&str, &[&str]); 2] = [
    ("build.target-dir", &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"]),
    ("build.build-dir", &["CARGO_BUILD_BUILD_DIR"]),
];

pub(super) struct Cargo;

impl Toolchain for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn language(&self) -> Language {
        Language::Rust
    }

    fn lock_files(&self) -> &'static [&'static str] {
        &["Cargo.lock"]
    }

    fn is_named_by(&self, _: &Manifest) -> bool {
        true
    }

    fn environment(&self, manifest: &Manifest) -> PathBuf {
        manifest.dir.join("target")
    }

    fn needs_environment(&self, _: &Project) -> bool {
        false
    }

    fn install(&self, job: &Install) -> Result<()> {
        job.run(job.command("cargo").arg("fetch").args(job.frozen.then_some("--locked")))
    }

    fn inspect(&self, site: &Site, project: &Project) -> Result<Vec<Finding>> {
        let dir = &project.environment;
        let copied = birthplaces(project).find_map(|place| site.foreign(&place)).map(|other| {
            let message = format!(
                "{} holds programs that were built in {}, and Cargo may run them",
                site.name(dir),
                other.display()
            );
            site.finding(FindingCode::EnvShared, dir, message).involving(&other)
        });
        Ok(copied.into_iter().collect())
    }

    fn activate(&self, site: &Site, project: &Project, variables: &mut Variables) {
        for (key, names) in OUTPUTS {
            variables.retain(|name, value| {
                !names.iter().any(|it| name == it) || is_private(site, &site.repo.cwd.join(value))
            });
            // Only where a setting calls for it: a test that builds other crates would inherit the variable.
            if !variables.contains_key(OsStr::new(names[0])) && shared_setting(site, project, key).is_some() {
                variables.insert(names[0].into(), project.environment.clone().into());
            }
        }
    }

    fn test_command(&self, project: &Project) -> Option<Vec<String>> {
        let is_partial = project.manifest.is_package && project.manifest.workspace.is_some();
        Some(words(if is_partial { &["cargo", "test", "--workspace"] } else { &["cargo", "test"] }))
    }
}

pub(super) fn read_manifest(dir: &Path) -> Result<Option<Manifest>> {
    let mut manifest = Manifest::new(Language::Rust, dir.join("Cargo.toml"));
    let Some(document) = text::read_toml::<toml::Value>(&manifest.file)? else { return Ok(None) };
    let document = Toml(Some(&document));
    manifest.name = document.at("package.name").text().map(Into::into);
    (manifest.is_project, manifest.is_package) = (true, manifest.name.is_some());
    if document.at("workspace").exists() {
        let list = |key| document.at(key).texts();
        manifest.workspace =
            Some(Workspace::new(&manifest.file, list("workspace.members"), list("workspace.exclude"))?);
    }
    let tables =
        ["dependencies", "dev-dependencies", "build-dependencies", "workspace.dependencies", "patch.crates-io"];
    for (name, detail) in tables.iter().flat_map(|table| document.at(table).entries()) {
        if let Some(path) = detail.at("path").text() {
            manifest.add_source(Some(name), path, false);
        }
    }
    Ok(Some(manifest))
}

fn is_private(site: &Site, dir: &Path) -> bool {
    let is_template = dir.to_string_lossy().contains("{workspace-");
    is_template || paths::resolve(dir).starts_with(&site.checkout.root) && site.foreign(dir).is_none()
}

/// The configuration file that sends build products out of the worktree, and where to.
fn shared_setting(site: &Site, project: &Project, key: &str) -> Option<(PathBuf, PathBuf)> {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let folders = project.dir().ancestors().map(|dir| dir.join(".cargo")).chain(home);
    let mut files = folders.flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name)));
    let nearest = files.find_map(|file| {
        let document = text::read_toml::<toml::Value>(&file).ok()??;
        let dir = file.parent()?.parent()?.join(Toml(Some(&document)).at(key).text()?);
        Some((file, dir))
    });
    nearest.filter(|(_, dir)| !is_private(site, dir))
}

/// `run` overrides such a setting, but a bare `cargo test` obeys it.
pub(crate) fn shared_target(site: &Site, project: &Project) -> Option<Finding> {
    let (file, dir) = OUTPUTS.iter().find_map(|(key, _)| shared_setting(site, project, key))?;
    let message = format!("{} makes a bare cargo share {} with other checkouts", file.display(), dir.display());
    let remedy = format!("ownenv -C {} run", text::quote(project.dir()));
    Some(site.finding(FindingCode::EnvShared, &file, message).fix(remedy).warning())
}

/// Whether a program lies where Cargo puts its test programs.
pub(crate) fn is_test_program(program: &Path) -> bool {
    program.parent().is_some_and(|dir| dir.ends_with("deps")) && program.with_extension("d").exists()
}

/// For a program in a target directory outside the worktree, which a flag or a script has chosen. Its debug
/// information names the directory that each crate was compiled in.
pub(crate) fn built_elsewhere(site: &Site, program: &Path) -> Option<Finding> {
    let (mut file, mut string) = (BufReader::new(std::fs::File::open(program).ok()?), Vec::new());
    let projects = site.projects.iter().filter(|project| project.language() == Language::Rust);
    let places: Vec<_> = projects.flat_map(|it| site.twins(it.dir()).map(move |twin| (it, twin))).collect();
    while !places.is_empty() && file.by_ref().take(1 << 16).read_until(0, &mut string).ok()? > 0 {
        let named = Some(paths::from_bytes(&string[..string.len() - 1])).filter(|path| path.is_absolute());
        if let Some((project, (other, _))) = named.and_then(|path| places.iter().find(|(_, (_, dir))| dir == path)) {
            let message = format!("{} was built in another checkout, {}", program.display(), other.display());
            let remedy = format!("ownenv -C {} run -- cargo test", text::quote(project.dir()));
            return Some(site.finding(FindingCode::ForeignRead, program, message).involving(other).fix(remedy));
        }
        string.clear();
    }
    None
}

/// Where the workspace's own crates were built. rustc's dependency files start with their own absolute path.
fn birthplaces(project: &Project) -> impl Iterator<Item = PathBuf> {
    let crates: Vec<_> =
        project.manifests().filter_map(|it| Some(format!("{}-", it.name.as_ref()?.replace('-', "_")))).collect();
    // Each profile has a `deps`, and with `--target` it lies one level further down.
    let outer = paths::entries(&project.environment).map(|entry| entry.path());
    let profiles = outer.flat_map(|dir| paths::entries(&dir).map(|entry| entry.path()).chain([dir]));
    let files = profiles.flat_map(|dir| paths::entries(&dir.join("deps")));
    files.map(|entry| entry.path()).filter_map(move |file| {
        let name = paths::name(&file);
        (name.ends_with(".d") && crates.iter().any(|start| name.starts_with(start))).then_some(())?;
        let mut head = String::new();
        std::fs::File::open(&file).ok()?.take(4096).read_to_string(&mut head).ok()?;
        Some(PathBuf::from(head.split_once(": ")?.0.replace("\\ ", " "))).filter(|path| path.is_absolute())
    })
}
