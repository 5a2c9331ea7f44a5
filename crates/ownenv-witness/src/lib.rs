//! The kernel witness: a command in, the files that its process tree used out.
//!
//! A seccomp filter hands every open for reading and every exec to a listener, which resolves the path and always
//! answers "continue". It observes; it is not a sandbox.

mod event;
#[cfg(seccomp)]
mod linux;

pub use event::{Event, Exec, Program, Unavailable};

/// Observes every process that `spawn` starts, until `wait` returns.
///
/// `spawn` runs on a thread of its own, the only one that the filter applies to. On an error, neither closure has been
/// called. Where Yama restricts tracing, only descendants can be read: a caller that expects orphans should be a child
/// subreaper.
pub fn observe<T: Send, R>(
    sink: &mut (dyn FnMut(Event) + Send),
    spawn: impl FnOnce() -> T + Send,
    wait: impl FnOnce(T) -> R,
) -> Result<R, Unavailable> {
    #[cfg(seccomp)]
    return linux::observe(sink, spawn, wait);
    #[cfg(not(seccomp))]
    {
        let _ = (sink, spawn, wait);
        Err(Unavailable("the kernel witness needs Linux on x86-64 or AArch64".into()))
    }
}
