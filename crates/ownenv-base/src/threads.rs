//! Threads make ownenv quicker, and it works without them: a container's limit on processes is nothing unusual.

use std::sync::OnceLock;
use std::thread;

/// Call this before any parallel iterator. If rayon cannot start its threads, the calling thread then does all the
/// work, where rayon would otherwise panic.
pub fn prepare_pool() {
    static HAS_POOL: OnceLock<bool> = OnceLock::new();
    // An error without a cause says that the program around the library has built the pool already.
    let build = || {
        rayon::ThreadPoolBuilder::new()
            .build_global()
            .err()
            .is_none_or(|error| std::error::Error::source(&error).is_none())
    };
    if rayon::current_thread_index().is_none() && !HAS_POOL.get_or_init(build) {
        // The thread stays a member of this pool for life, so the pool must too.
        std::mem::forget(rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    }
}

/// Runs two functions at once if a thread can be started, and otherwise one after the other.
pub fn side_by_side<A, B: Send>(first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| match thread::Builder::new().spawn_scoped(scope, &second) {
        Ok(running) => (first(), running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        Err(_) => (first(), second()),
    })
}
