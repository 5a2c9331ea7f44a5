//! A detached process that answers for the observer once that has finished or been killed.
//!
//! A filter stays on a process for life, and with no listener its every open fails with `ENOSYS`. So a daemon that
//! outlives the run needs someone to say "continue", for exactly as long as it lives.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::listener::{Answer, Listener};

pub(super) struct Keeper {
    pid: Pid,
    /// The keeper starts to answer when this closes, however that comes about.
    _observer_lives: PipeWriter,
}

impl Keeper {
    pub(super) fn fork(listener: &Listener) -> io::Result<Self> {
        let (observer, lives) = io::pipe()?;
        // SAFETY: the child of a threaded process may only make async-signal-safe calls. `keep` makes system calls
        // alone: it does not allocate or return, and its one lock is free, since no other thread has the listener yet.
        match unsafe { libc::fork() } {
            0 => keep(listener, &observer),
            pid => {
                let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
                Ok(Self { pid, _observer_lives: lives })
            }
        }
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid.as_raw_nonzero().get().cast_unsigned()
    }

    /// Leaves the listener to the keeper, or ends the keeper if nobody is left to answer.
    pub(super) fn take_over(self, listener: &Listener) {
        if !listener.has_users() && kill_process(self.pid, Signal::KILL).is_ok() {
            let _ = waitpid(Some(self.pid), WaitOptions::empty());
        }
    }
}

fn keep(listener: &Listener, mut observer: &PipeReader) -> ! {
    // Out of reach of the terminal's signals, and in nobody's way when a worktree is removed.
    let _ = rustix::process::setsid();
    let _ = rustix::process::chdir(c"/");
    let _ = rustix::thread::set_name(c"ownenv-keeper");
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    let (a, b) = (listener.raw_fd() as u32, observer.as_raw_fd() as u32);
    close_range(0, a.min(b));
    close_range(a.min(b) + 1, a.max(b));
    close_range(a.max(b) + 1, u32::MAX);

    while observer.read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
    listener.answer(listener.last_received().id, Answer::Continue);
    while let Some(call) = listener.next(None, None) {
        listener.answer(call.id, Answer::Continue);
    }
    // SAFETY: `_exit` skips the exit handlers and buffers, which belong to the parent.
    unsafe { libc::_exit(0) }
}

/// Closes `from..to`. An inherited pipe or file lock would otherwise be held for as long as the daemon lives.
fn close_range(from: u32, to: u32) {
    // SAFETY: the values that own these descriptors are never used or dropped in this process.
    if from < to && unsafe { libc::syscall(libc::SYS_close_range, from, to - 1, 0) } != 0 {
        for fd in from..to.min(4096) {
            // SAFETY: as above. This is the way before Linux 5.9.
            unsafe { libc::close(fd as i32) };
        }
    }
}
