//! The code that ownenv puts into Python and Node processes: the test reporters and the runtime witness.
//!
//! A run has a private directory. ownenv writes its wishes there, and the hooks write what they see.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use ownenv_witness::{Event, Exec, Program};
use tempfile::{TempDir, TempPath};

use super::observer::Observer;
use crate::process::Variables;
use crate::store;
use crate::toolchain::python::{HOOK_PREFIX, Venv};
use crate::toolchain::{Language, Project};
use crate::{Result, paths};

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../hooks/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "python/sitecustomize.py",
    "python/_ownenv/__init__.py",
    "python/_ownenv/report.py",
    "python/_ownenv/pytest_report.py",
    "python/_ownenv/unittest_report.py",
    "python/_ownenv/witness.py",
    "node/package.json",
    "node/preload.cjs",
    "node/report.cjs",
    "node/jest.cjs",
    "node/vitest.cjs",
    "node/vitest-export.mjs",
    "node/node-test.cjs",
    "node/witness.cjs",
];

/// Set by a test runner for its children, whose tests are not the suite's.
pub(super) const INSIDE_RUNNER: &str = "OWNENV_INSIDE_RUNNER";

pub(super) struct Hooks {
    dir: TempDir,
    code: PathBuf,
    /// A `.pth` file reaches Pythons that ignore `PYTHONPATH`, and leaves that variable to the project.
    loaders: Vec<TempPath>,
    every_python_is_reached: bool,
}

impl Hooks {
    pub(super) fn install(projects: &[&Project]) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("ownenv-").tempdir()?;
        // Kept between runs where that is possible, so that Python keeps the bytecode too.
        let code = cached_code().map_or_else(|| unpack(dir.path()).map(|()| dir.path().to_path_buf()), Ok)?;
        let pythons: Vec<_> = projects.iter().filter(|project| project.language() == Language::Python).collect();
        let loaders: Vec<_> =
            pythons.iter().filter_map(|project| loader(&project.environment, &code, dir.path())).collect();
        Ok(Self { every_python_is_reached: !pythons.is_empty() && loaders.len() == pythons.len(), dir, code, loaders })
    }

    pub(super) fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn wish(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs_err::write(self.dir().join(name), content)?)
    }

    pub(super) fn announce(&self, variables: &mut Variables, is_witness: bool) {
        variables.insert("OWNENV_RUN".into(), self.dir().into());
        variables.remove(OsStr::new(INSIDE_RUNNER));
        let mut prepend = |name: &str, mut value: OsString, separator: &str| {
            value.extend(
                variables.get(OsStr::new(name)).into_iter().flat_map(|rest| [separator.as_ref(), rest.as_os_str()]),
            );
            variables.insert(name.into(), value);
        };
        if is_witness || !self.every_python_is_reached {
            prepend("PYTHONPATH", self.code.join("python").into(), ":");
        }
        let preload = self.code.join("node/preload.cjs").to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        prepend("NODE_OPTIONS", format!("--require \"{preload}\"").into(), " ");
    }

    /// Replays what the hooks saw. Each event is a letter, a path and a NUL.
    pub(super) fn replay(&mut self, observer: &mut Observer) -> Result<()> {
        self.loaders.clear();
        let files = paths::entries(self.dir()).map(|entry| entry.path());
        for (pid, file) in (0..).zip(files.filter(|file| paths::name(file).starts_with("events-"))) {
            let mut programs = Vec::new();
            for event in BufReader::new(fs_err::File::open(file)?).split(0) {
                let event = event?;
                let Some((kind, path)) = event.split_first().map(|(kind, path)| (*kind, paths::from_bytes(path)))
                else {
                    continue;
                };
                let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else { continue };
                let named = || paths::resolve(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default());
                match kind {
                    b'r' => observer.see(Event::Read { pid, path: real }),
                    b'c' => _ = observer.used(&real, true),
                    b's' => programs.push(Program { named: named(), real }),
                    // The process itself, after its script; or a child, whose reads are in another file if anywhere.
                    _ => {
                        programs.push(Program { named: named(), real });
                        let (pid, programs) =
                            (if kind == b'x' { pid } else { u32::MAX }, std::mem::take(&mut programs));
                        observer.see(Event::Exec(Exec { pid, ancestors: Vec::new(), programs, args: Vec::new() }));
                    }
                }
            }
        }
        Ok(())
    }
}

fn unpack(dir: &Path) -> Result<()> {
    for (name, content) in FILES {
        let file = dir.join(name);
        fs_err::create_dir_all(file.parent().unwrap_or(dir))?;
        fs_err::write(file, content)?;
    }
    Ok(())
}

/// Not in the store: from there, Node and Yarn would search upward into the primary checkout.
fn cached_code() -> Option<PathBuf> {
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let all = cache.filter(|cache| cache.is_absolute())?.join("ownenv/hooks");
    let dir = all.join(store::digest(FILES.iter().map(|(_, content)| content)));
    let is_there =
        |(name, content): &(&str, &str)| dir.join(name).metadata().is_ok_and(|meta| meta.len() == content.len() as u64);
    if !FILES.iter().all(is_there) {
        fs_err::create_dir_all(&all).ok()?;
        let draft = tempfile::tempdir_in(all).ok()?;
        unpack(draft.path()).ok()?;
        // Another run may have been quicker.
        let _ = fs_err::rename(draft.path(), &dir);
    }
    FILES.iter().all(is_there).then_some(dir)
}

fn loader(environment: &Path, code: &Path, run: &Path) -> Option<TempPath> {
    let site_packages = Venv::read(environment).ok()??.site_packages;
    // One that a killed run left behind does nothing, and goes now.
    for file in paths::entries(&site_packages).map(|entry| entry.path()) {
        let owner = paths::name(&file).strip_prefix(HOOK_PREFIX).and_then(|rest| rest.split('_').next()?.parse().ok());
        let owner = owner.and_then(rustix::process::Pid::from_raw);
        if owner.is_some_and(|pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH)) {
            let _ = fs_err::remove_file(file);
        }
    }
    let literal = |path: &Path| format!("os.fsdecode(b'{}')", path.as_os_str().as_encoded_bytes().escape_ascii());
    let (code, run, group) = (literal(&code.join("python")), literal(run), rustix::process::getpgrp().as_raw_nonzero());
    // A child that was given no variables at all is still known by its process group.
    let line = format!(
        "import os, sys; os.environ.get('OWNENV_RUN', os.getpgrp()) in ({run}, {group}) and os.path.isdir({run}) and \
         (sys.path.append({code}), __import__('_ownenv').start({run}), sys.path.pop())\n"
    );
    let prefix = format!("{HOOK_PREFIX}{}_", std::process::id());
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let mut file = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(".pth")
        .permissions(permissions)
        .tempfile_in(site_packages)
        .ok()?;
    std::io::Write::write_all(&mut file, line.as_bytes()).ok()?;
    Some(file.into_temp_path())
}
