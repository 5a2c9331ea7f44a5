//! Which processes have their directory, their executable or an open file in a worktree.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ownenv_base::{Error, ErrorCode, Result, paths};
use ownenv_git::program::LOOKING;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder {
    pub pid: u32,
    pub name: String,
    /// ownenv itself, or what started it.
    pub is_ancestor: bool,
}

#[derive(Default)]
pub struct Processes {
    pub holders: HashMap<PathBuf, Vec<Holder>>,
    /// Those of other users, which could not be looked into.
    pub uninspected: usize,
}

struct Use {
    pid: u32,
    path: PathBuf,
    is_cwd: bool,
}

/// `owner` gives the worktree that a path lies in.
pub fn scan(owner: impl Fn(&Path) -> Option<PathBuf>) -> Result<Processes> {
    let mut found: Vec<(PathBuf, Use)> = Vec::new();
    let uninspected = each_use(&mut |it| found.extend(owner(&it.path).map(|root| (root, it))))?;
    let mut processes = Processes { uninspected, ..Processes::default() };
    if found.is_empty() {
        return Ok(processes);
    }
    let (mut system, me) = (system()?, Pid::from_u32(std::process::id()));
    let details =
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always).with_exe(UpdateKind::Always);
    let mut ancestors = HashSet::new();
    let mut next = Some(me);
    while let Some(pid) = next.filter(|pid| ancestors.insert(*pid)) {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
        next = system.process(pid).and_then(|process| process.parent());
    }
    let pids: HashSet<_> = found.iter().map(|(_, it)| Pid::from_u32(it.pid)).collect();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids.into_iter().collect::<Vec<_>>()), false, details);
    let own_program = system.process(me).and_then(|process| process.exe());
    for (root, it) in found {
        let pid = Pid::from_u32(it.pid);
        let Some(process) =
            system.process(pid).filter(|process| process.exe().is_some() || !process.environ().is_empty())
        else {
            continue;
        };
        // Another ownenv that only reads the worktree, by itself or through git, is not at work there.
        let is_ownenv =
            |pid: Option<Pid>| pid.and_then(|pid| system.process(pid)).is_some_and(|it| it.exe() == own_program);
        let is_its_git = process.name() == "git"
            && process.environ().iter().any(|it| it.as_encoded_bytes().starts_with(LOOKING.as_bytes()));
        let is_starting_git = || is_ownenv(Some(pid)) && pid != me && is_about_to_exec(pid, own_program);
        if is_its_git || is_ownenv(Some(pid)) && !it.is_cwd || is_starting_git() {
            continue;
        }
        let holder = Holder {
            pid: it.pid,
            name: process.name().to_string_lossy().into(),
            is_ancestor: ancestors.contains(&pid),
        };
        let holders = processes.holders.entry(root).or_default();
        holders.extend((!holders.contains(&holder)).then_some(holder));
    }
    Ok(processes)
}

fn system() -> Result<System> {
    System::new().map_err(|error| Error::new(ErrorCode::Io, format!("processes cannot be listed: {error}")))
}

/// A child of ownenv has its parent's program until it starts git, a moment later.
fn is_about_to_exec(pid: Pid, own_program: Option<&Path>) -> bool {
    std::thread::sleep(std::time::Duration::from_millis(20));
    let (Ok(mut system), details) = (system(), ProcessRefreshKind::nothing().with_exe(UpdateKind::Always)) else {
        return false;
    };
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details);
    system.process(pid).and_then(|process| process.exe()) != own_program
}

/// Returns how many processes could not be looked into.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
fn each_use(note: &mut dyn FnMut(Use)) -> Result<usize> {
    let mut uninspected = 0;
    for entry in fs_err::read_dir("/proc")?.flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        let dir = entry.path();
        match dir.join("cwd").read_link() {
            Ok(path) => note(Use { pid, path, is_cwd: true }),
            Err(error) => {
                uninspected += usize::from(error.kind() == std::io::ErrorKind::PermissionDenied);
                continue;
            }
        }
        let links = paths::children(&dir.join("fd")).into_iter().flatten().chain([dir.join("exe")]);
        links.filter_map(|link| link.read_link().ok()).for_each(|path| note(Use { pid, path, is_cwd: false }));
    }
    Ok(uninspected)
}

#[cfg(not(all(target_os = "linux", not(feature = "portable"))))]
fn each_use(note: &mut dyn FnMut(Use)) -> Result<usize> {
    // lsof exits 1 for any process that it cannot read, so only an empty answer is a failure.
    let listing = ownenv_base::process::Cmd::new("lsof")
        .args(["-n", "-P", "-w", "-F", "pfn0"])
        .dir(Path::new("/"))
        .output()?
        .stdout;
    let (mut pid, mut is_cwd, mut seen) = (0, false, 0);
    for field in ownenv_git::program::nul_separated(&listing).map(<[u8]>::trim_ascii_start) {
        match field.split_first() {
            Some((b'p', number)) => (pid, seen) = (String::from_utf8_lossy(number).parse().unwrap_or(0), seen + 1),
            Some((b'f', name)) => is_cwd = name == b"cwd",
            Some((b'n', path)) => note(Use { pid, path: paths::from_bytes(path).into(), is_cwd }),
            _ => {}
        }
    }
    if seen == 0 {
        return Err(Error::new(ErrorCode::ToolFailed, "lsof listed no process"));
    }
    let mut system = system()?;
    Ok(system
        .refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing())
        .saturating_sub(seen))
}
