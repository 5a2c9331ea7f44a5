//! Finds a listener through Linux's `/proc`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use ownenv_base::paths;
use ownenv_witness::Address;
use procfs::process::{FDTarget, MMPermissions, MMapPath, Process};
use rustix::fs::{Mode, OFlags, open, readlinkat};
use rustix::time::{ClockId, clock_gettime};

use crate::servers::server::{Listener, Server};

/// How long a listener that cannot be looked into is taken to be still there.
const HIDDEN_FOR: Duration = Duration::from_secs(1);

/// How many listeners are remembered. Each takes a descriptor.
const MEMORY: usize = 64;

/// Finds the listeners of one run.
pub(super) struct Finder {
    /// When the run began, in the kernel's ticks since the machine started.
    run_began: u64,
    bystander: Option<u32>,
    known: HashMap<Address, Known>,
}

/// A listener that has been found, and how to tell cheaply that it is still the one.
enum Known {
    /// While this link under `/proc/PID/fd` names this socket. It is kept open, which spares a lookup at each connection.
    Socket(OwnedFd, String),
    HiddenSince(Instant),
}

impl Finder {
    pub(super) fn new(bystander: Option<u32>) -> Self {
        Self {
            bystander,
            run_began: (uptime().as_secs_f64() * procfs::ticks_per_second() as f64) as u64,
            known: HashMap::new(),
        }
    }

    /// Who listens at an address, as process `caller` reaches it. `None` if it is the same as the last time.
    pub(super) fn find(&mut self, address: &Address, caller: u32) -> io::Result<Option<Listener>> {
        match self.known.get(address) {
            Some(Known::Socket(link, socket))
                if readlinkat(link, c"", Vec::new()).is_ok_and(|now| now.as_bytes() == socket.as_bytes()) =>
            {
                return Ok(None);
            }
            Some(Known::HiddenSince(time)) if time.elapsed() < HIDDEN_FOR => return Ok(None),
            _ => self.known.remove(address),
        };
        if self.known.len() >= MEMORY {
            self.known.clear();
        }
        // The caller may have a network of its own. If it has ended, as in a run inside a run, ownenv's is the best guess.
        let tables = [format!("/proc/{caller}/net"), "/proc/net".into()].map(PathBuf::from);
        let tables = if tables[0].exists() { &tables[0] } else { &tables[1] };
        let Some(inode) = listening_socket(tables, address)? else { return Ok(Some(Listener::Nobody)) };
        let Some((process, descriptor)) = holder(inode, caller)? else {
            self.known.insert(address.clone(), Known::HiddenSince(Instant::now()));
            return Ok(Some(Listener::Hidden));
        };
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if let Ok(link) = open(format!("/proc/{}/fd/{descriptor}", process.pid), flags, Mode::empty()) {
            self.known.insert(address.clone(), Known::Socket(link, format!("socket:[{inode}]")));
        }
        match self.describe(&process) {
            // It has ended meanwhile, so the connection is about to be refused.
            Err(procfs::ProcError::NotFound(_)) => Ok(Some(Listener::Nobody)),
            described => described.map(Some).map_err(io::Error::other),
        }
    }

    fn describe(&self, process: &Process) -> procfs::ProcResult<Listener> {
        let (stat, me) = (process.stat()?, std::process::id() as i32);
        // A descendant from before the run is what the other side of a diff has left behind.
        let mut line = ancestors(process.pid).take_while(|pid| Some(pid.cast_unsigned()) != self.bystander);
        if stat.starttime >= self.run_began && line.any(|pid| pid == me) {
            return Ok(Listener::OfTheRun);
        }
        let library = |map: procfs::process::MemoryMap| match map.pathname {
            MMapPath::Path(path) if map.perms.contains(MMPermissions::EXECUTE) => Some(path),
            _ => None,
        };
        let file = |descriptor: procfs::process::FDInfo| {
            if let FDTarget::Path(path) = descriptor.target { Some(path) } else { None }
        };
        // The start is known to a tick, and is put at the end of that tick: an edit just before it is no later one.
        let since_boot = Duration::from_secs_f64((stat.starttime + 1) as f64 / procfs::ticks_per_second() as f64);
        Ok(Listener::Outside(Server {
            pid: process.pid as u32,
            name: stat.comm,
            program: process.exe()?,
            dir: process.cwd()?,
            words: process.cmdline().unwrap_or_default().into_iter().map(Into::into).collect(),
            libraries: process.maps()?.into_iter().filter_map(library).collect(),
            open_files: process.fd()?.flatten().filter_map(file).collect(),
            started: SystemTime::now() - uptime() + since_boot,
            is_ancestor: ancestors(me).any(|pid| pid == process.pid),
        }))
    }
}

fn uptime() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}

fn ancestors(pid: i32) -> impl Iterator<Item = i32> {
    let parent = |pid: &i32| Some(Process::new(*pid).ok()?.stat().ok()?.ppid).filter(|parent| *parent > 0);
    std::iter::successors(parent(&pid), parent)
}

/// The process that has a socket open, and its descriptor. Of a server's workers, it is the one that started them.
fn holder(inode: u64, caller: u32) -> io::Result<Option<(Process, i32)>> {
    let holding = |pid: i32| {
        let process = Process::new(pid).ok()?;
        let descriptor =
            process.fd().ok()?.flatten().find(|descriptor| descriptor.target == FDTarget::Socket(inode))?;
        Some((process, descriptor.fd))
    };
    let mut pids: Vec<i32> =
        paths::children(Path::new("/proc"))?.iter().filter_map(|dir| paths::name(dir).parse().ok()).collect();
    // Most servers are the caller's own, or were started a moment ago.
    pids.push(caller as i32);
    let found = pids.into_iter().rev().find_map(holding);
    Ok(found.map(|found| ancestors(found.0.pid).map_while(holding).last().unwrap_or(found)))
}

/// The inode of the socket that a connection to `address` would reach.
fn listening_socket(tables: &Path, address: &Address) -> io::Result<Option<u64>> {
    match address {
        Address::Loopback(address) => {
            Ok(tcp_listener(&tables.join("tcp"), address)?.or(tcp_listener(&tables.join("tcp6"), address)?))
        }
        Address::Abstract(_) | Address::Unix(_) => unix_listener(&tables.join("unix"), address),
    }
}

/// The table has every connection of the machine, and takes milliseconds to write. But the listeners come first, so it
/// is read a line at a time, and no further than those.
fn tcp_listener(table: &Path, wanted: &SocketAddr) -> io::Result<Option<u64>> {
    const LISTEN: &str = "0A";
    let file = match File::open(table) {
        // A kernel without IPv6 has no table for it.
        Err(error) if paths::is_absence(&error) && table.ends_with("tcp6") => return Ok(None),
        file => file?,
    };
    for line in BufReader::with_capacity(150, file).lines().skip(1) {
        let line = line?;
        let [_, local, _, LISTEN, _, _, _, _, _, inode, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            break;
        };
        let reaches = |(ip, port): (IpAddr, u16)| {
            port == wanted.port()
                && (ip.to_canonical() == wanted.ip() || ip.is_unspecified() && (ip.is_ipv6() || wanted.is_ipv4()))
        };
        if parse_address(local).is_some_and(reaches) {
            return Ok(inode.parse().ok());
        }
    }
    Ok(None)
}

/// `0100007F:1F90` is 127.0.0.1:8080. Each group of eight digits is in the machine's own byte order.
fn parse_address(text: &str) -> Option<(IpAddr, u16)> {
    let (ip, port) = text.split_once(':')?;
    let groups =
        (0..ip.len()).step_by(8).map(|at| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes()));
    let bytes = groups.collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&*bytes)
        .map(|ip| Ipv4Addr::from(ip).into())
        .or(<[u8; 16]>::try_from(&*bytes).map(|ip| Ipv6Addr::from(ip).into()));
    Some((ip.ok()?, u16::from_str_radix(port, 16).ok()?))
}

fn unix_listener(table: &Path, wanted: &Address) -> io::Result<Option<u64>> {
    const LISTENING: &str = "00010000";
    let table = String::from_utf8_lossy(&fs_err::read(table)?).into_owned();
    let listeners = table.lines().filter_map(|line| {
        let [_, _, _, LISTENING, _, _, rest] = line.splitn(7, ' ').collect::<Vec<_>>()[..] else { return None };
        let (inode, name) = rest.trim_start().split_once(' ')?;
        Some((inode.parse::<u64>().ok()?, name))
    });
    // The table has the path as the server gave it, which may be relative to that server's directory.
    let is_at = |path: &Path, inode: u64, name: &Path| {
        let dir = || if name.is_absolute() { Some(PathBuf::new()) } else { holder(inode, 0).ok()??.0.cwd().ok() };
        name.file_name() == path.file_name() && dir().is_none_or(|dir| paths::resolve(&dir.join(name)) == path)
    };
    let reached = listeners.filter(|(inode, name)| match wanted {
        Address::Unix(path) => is_at(path, *inode, Path::new(name)),
        _ => *name == wanted.to_string(),
    });
    // A server whose socket was replaced still has the path in the table. The later socket has the higher inode.
    Ok(reached.map(|(inode, _)| inode).max())
}
