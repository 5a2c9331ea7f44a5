//! Receipts across machines: `attest` signs one and puts it on the remote, and `verify --remote` checks it there.

mod head;
mod publish;
mod verify;

pub use ownenv_evidence::statement::Objection;
pub use publish::{AttestReport, attest, signer_line, withdraw};
pub use verify::{Rejection, RemoteReason, RemoteReport, SIGNERS_FILE, verify};
