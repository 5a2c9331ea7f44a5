//! Puts the filter, the listener and the keeper together.

mod filter;
mod guest;
mod keeper;
mod listener;
mod target;

use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::sync::mpsc;
use std::thread;

use crate::{Event, Unavailable};
use guest::{Guests, Visit};
use keeper::Keeper;
use listener::{Answer, Listener};
use target::Request;

pub(crate) fn observe<T: Send, R>(
    sink: &mut (dyn FnMut(Event) + Send),
    spawn: impl FnOnce() -> T + Send,
    wait: impl FnOnce(T) -> R,
) -> Result<R, Unavailable> {
    thread::scope(|scope| {
        let (installed, filter) = mpsc::channel();
        let (go, ready) = mpsc::channel();
        let spawner = scope.spawn(move || {
            installed.send(filter::install()).ok()?;
            ready.recv().ok().map(|()| spawn())
        });
        let start = move || {
            go.send(()).expect("the spawner waits for this");
            spawner.join().expect("spawn does not panic").expect("the spawner was told to go")
        };

        match filter.recv().expect("the spawner reports first") {
            Ok(fd) => {
                let (listener, keeper, (stopped, stop)) = prepare(fd)
                    .map_err(|error| Unavailable(format!("the seccomp listener could not be set up: {error}")))?;
                let responder = scope.spawn(move || {
                    respond(&listener, &stopped, sink);
                    keeper.take_over(&listener);
                });
                let result = wait(start());
                drop(stop);
                responder.join().expect("the sink does not panic");
                Ok(result)
            }
            // A process tree has one listener at most. If that one is ours, it shares what it sees.
            Err(error) if error.raw_os_error() == Some(libc::EBUSY) => {
                let visit = Visit::begin().map_err(|_| {
                    Unavailable("another seccomp listener already watches this process, as under WSL 2".into())
                })?;
                let result = wait(start());
                visit.end(sink);
                Ok(result)
            }
            Err(error) => Err(Unavailable(format!("the kernel refused the seccomp filter: {error}"))),
        }
    })
}

fn prepare(fd: OwnedFd) -> io::Result<(Listener, Keeper, (PipeReader, io::PipeWriter))> {
    let listener = Listener::new(fd)?;
    let keeper = Keeper::fork(&listener)?;
    Ok((listener, keeper, io::pipe()?))
}

fn respond(listener: &Listener, stopped: &PipeReader, sink: &mut dyn FnMut(Event)) {
    let mut guests = Guests::default();
    while let Some(call) = listener.next(Some(stopped)) {
        // The path is resolved while its caller still waits: afterwards a link on the way may be gone.
        let event = match target::read(&call) {
            Ok(Request::Nothing) => None,
            Ok(Request::Use(event)) => Some(event),
            Ok(Request::Guest(words)) => {
                listener.answer(call.id, guests.serve(call.pid, &words));
                continue;
            }
            Err(error) => listener
                .is_waiting(call.id)
                .then(|| Event::Lost { reason: format!("a call of process {} could not be read: {error}", call.pid) }),
        };
        if let Some(event) = &event {
            guests.share(call.pid, event);
        }
        listener.answer(call.id, Answer::Continue);
        if let Some(event) = event {
            sink(event);
        }
    }
}
