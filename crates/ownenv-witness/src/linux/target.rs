//! Turns a trapped call into an event, by reading the memory and the directories of the process that made it.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat, openat2};
use rustix::io::Errno;

use super::filter::{self, Syscall};
use super::guest;
use crate::{Event, Exec, Program};

/// Enough to tell `docker compose -f FILE run` from `docker ps`.
const ARGS_KEPT: u64 = 12;
/// The kernel's own limit on scripts that name scripts.
const INTERPRETER_DEPTH: usize = 5;

pub(super) enum Request {
    /// The call will fail, or is about something other than a regular file.
    Nothing,
    Use(Event),
    /// A nested observer asks for something.
    Guest(String),
}

pub(super) fn read(call: &libc::seccomp_notif) -> io::Result<Request> {
    match interpret(call) {
        // The kernel is about to say the same to the caller.
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG | Errno::FAULT | Errno::ACCESS) => {
            Ok(Request::Nothing)
        }
        other => Ok(other?),
    }
}

fn interpret(call: &libc::seccomp_notif) -> Result<Request, Errno> {
    let (abi, syscall) = filter::identify(&call.data).ok_or(Errno::NOSYS)?;
    let (target, [a, b, c, ..]) = (Target(call.pid), call.data.args);
    let (dir, address) = match syscall {
        Syscall::Open | Syscall::Execve => (libc::AT_FDCWD, a),
        Syscall::OpenAt | Syscall::OpenAt2 | Syscall::ExecveAt => (a as i32, b),
    };
    let name = target.string(address)?;

    if let Syscall::Execve | Syscall::ExecveAt = syscall {
        let programs = target.programs(dir, name)?;
        if programs.is_empty() {
            return Ok(Request::Nothing);
        }
        let args = target.args(if syscall == Syscall::Execve { b } else { c }, abi.pointer_size);
        return Ok(Request::Use(Event::Exec(Exec { pid: call.pid, ancestors: ancestors(call.pid), programs, args })));
    }
    if syscall == Syscall::OpenAt2 && target.word(c, 4)? as u32 & filter::NOT_A_READ != 0 {
        return Ok(Request::Nothing);
    }
    if let Some(words) = name.as_bytes().strip_prefix(guest::REQUEST_PREFIX.as_bytes()) {
        return Ok(Request::Guest(String::from_utf8_lossy(words).into_owned()));
    }
    let (file, is_real) = match find_if_real(&name)? {
        Some(file) => (file, true),
        None => (target.locate(dir, Path::new(&name))?, false),
    };
    if FileType::from_raw_mode(fstat(&file)?.st_mode) != FileType::RegularFile {
        return Ok(Request::Nothing);
    }
    Ok(Request::Use(Event::Read { pid: call.pid, path: if is_real { name.into() } else { real_path(&file)? } }))
}

/// Most names are their file's real path already, and asking the kernel for that is the dearest step.
fn find_if_real(name: &OsStr) -> Result<Option<OwnedFd>, Errno> {
    let is_plain = |rest: &[u8]| rest.split(|byte| *byte == b'/').all(|part| !matches!(part, b"" | b"." | b".."));
    if !name.as_bytes().strip_prefix(b"/").is_some_and(is_plain) {
        return Ok(None);
    }
    match openat2(CWD, name, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOENT) => Err(Errno::NOENT),
        found => Ok(found.ok()),
    }
}

/// The parents of a process, nearest first, up to this one.
pub(super) fn ancestors(pid: u32) -> Vec<u32> {
    let parent = |pid: &u32| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let after_name = stat.rsplit(|byte| *byte == b')').next()?;
        str::from_utf8(after_name).ok()?.split_whitespace().nth(1)?.parse().ok()
    };
    let observer = std::process::id();
    std::iter::successors(parent(&pid), parent).take_while(|pid| *pid > 1 && *pid != observer).collect()
}

fn real_path(file: &OwnedFd) -> Result<PathBuf, Errno> {
    let link = rustix::fs::readlink(format!("/proc/self/fd/{}", file.as_raw_fd()), Vec::new());
    // The file exists, so no error here means that the caller's open will fail.
    Ok(OsString::from_vec(link.map_err(|_| Errno::IO)?.into_bytes()).into())
}

fn interpreter_of(script: &Path) -> Option<OsString> {
    let mut head = [0; 256];
    let length = std::fs::File::open(script).ok()?.read(&mut head).ok()?;
    let line = head[..length].strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into())
}

/// A thread that waits in a trapped call.
struct Target(u32);

impl Target {
    fn fill(&self, address: u64, buffer: &mut [u8]) -> Result<(), Errno> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
        // SAFETY: `local` describes `buffer`, which is borrowed mutably. The kernel checks `remote`.
        match unsafe { libc::process_vm_readv(self.0 as i32, &raw const local, 1, &raw const remote, 1, 0) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            _ => Ok(()),
        }
    }

    fn word(&self, address: u64, size: usize) -> Result<u64, Errno> {
        let mut bytes = [0; 8];
        self.fill(address, &mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn string(&self, mut address: u64) -> Result<OsString, Errno> {
        let mut text = Vec::new();
        let mut buffer = [0; 512];
        while text.len() < libc::PATH_MAX as usize {
            // The next page may not be mapped.
            let chunk = &mut buffer[..(4096 - address % 4096).min(512) as usize];
            self.fill(address, chunk)?;
            let end = chunk.iter().position(|byte| *byte == 0);
            text.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(text));
            }
            address += chunk.len() as u64;
        }
        Err(Errno::NAMETOOLONG)
    }

    fn args(&self, argv: u64, size: usize) -> Vec<OsString> {
        (0..=ARGS_KEPT)
            .map_while(|n| self.word(argv.wrapping_add(n * size as u64), size).ok().filter(|pointer| *pointer != 0))
            .skip(1)
            .map(|pointer| self.string(pointer).unwrap_or_default())
            .collect()
    }

    /// Finds what `name` means to the target, without opening it for real.
    fn locate(&self, dir: i32, name: &Path) -> Result<OwnedFd, Errno> {
        let find = |name: &Path| openat(CWD, name, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let own = || PathBuf::from(format!("/proc/{}", self.0));
        if name.is_relative() {
            let base = find(&own().join(if dir == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{dir}") }))?;
            return match name.as_os_str().is_empty() {
                true => Ok(base),
                false => openat(&base, name, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()),
            };
        }
        for (alias, meaning) in [("/proc/self/", ""), ("/proc/thread-self/", ""), ("/dev/fd/", "fd")] {
            if let Some(rest) = name.as_os_str().as_bytes().strip_prefix(alias.as_bytes()) {
                return find(&own().join(meaning).join(OsStr::from_bytes(rest)));
            }
        }
        find(name)
    }

    /// The kernel opens a script's interpreter by itself, with no call that the filter could see.
    fn programs(&self, dir: i32, name: OsString) -> Result<Vec<Program>, Errno> {
        let mut programs = Vec::new();
        let mut next = Some((dir, PathBuf::from(name)));
        while programs.len() < INTERPRETER_DEPTH
            && let Some((dir, name)) = next.take()
        {
            let file = self.locate(dir, &name)?;
            let mode = fstat(&file)?.st_mode;
            if FileType::from_raw_mode(mode) != FileType::RegularFile || mode & 0o111 == 0 {
                return Ok(Vec::new());
            }
            let real = real_path(&file)?;
            let named = match name.parent().zip(name.file_name()) {
                Some((parent, file_name)) => real_path(&self.locate(dir, parent)?)?.join(file_name),
                None => real.clone(),
            };
            next = interpreter_of(&real).map(|interpreter| (libc::AT_FDCWD, interpreter.into()));
            programs.push(Program { named, real });
        }
        Ok(programs)
    }
}
