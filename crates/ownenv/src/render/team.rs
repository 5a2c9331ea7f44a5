//! `attest` and `verify --remote`.

use ownenv_core::attest::{AttestReport, RemoteReport};
use ownenv_core::text::{command_line, count};

use super::{ERROR, GOOD, WARNING, fix, labelled, moment, name, safe, short, tests};

pub(crate) fn attest(report: &AttestReport) -> String {
    let commit = report.head_sha.as_deref().map(short).unwrap_or_default();
    let note = report.status_note.as_ref().map_or(String::new(), |note| labelled(WARNING, "note", note));
    match (&report.receipt, report.withdrawn) {
        (_, Some(number)) => {
            labelled(GOOD, "withdrawn", &format!("{} of {commit}", count(number, "signed receipt"))) + &note
        }
        (Some(receipt), _) => {
            let tests = tests::counts(receipt.tests).unwrap_or("exit 0".into());
            labelled(GOOD, "attested", &format!("`{}` on {commit}: {tests}", command_line(&receipt.command))) + &note
        }
        _ => {
            labelled(ERROR, "not attested", report.message.as_deref().unwrap_or_default())
                + &report.remedy.as_deref().map(fix).unwrap_or_default()
        }
    }
}

pub(crate) fn verify(report: &RemoteReport) -> String {
    if let Some(receipt) = &report.receipt {
        let (tests, signer) =
            (tests::counts(receipt.tests).unwrap_or("exit 0".into()), report.signer.as_deref().unwrap_or_default());
        let how = format!("{} witness, {}", name(&receipt.witness), moment(receipt.finished_at));
        return labelled(
            GOOD,
            "verified",
            &format!(
                "`{}` on exactly this content: {tests} ({how}), signed by {signer}",
                command_line(&receipt.command)
            ),
        );
    }
    let rejected: String = report
        .rejected
        .iter()
        .take(5)
        .map(|rejection| format!("  {}: {}\n", name(&rejection.code), safe(&rejection.message)))
        .collect();
    labelled(ERROR, "not verified", report.message.as_deref().unwrap_or_default())
        + &rejected
        + &report.remedy.as_deref().map(fix).unwrap_or_default()
}
