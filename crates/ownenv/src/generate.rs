//! What is derived from the command line and the documents: completions, man pages and JSON Schemas.

use std::path::Path;

use clap::CommandFactory;
use ownenv_core::{
    Config, Error, Result, attest, audit, baseline, cleanup, env, inspect, lease, provision, receipt, run, status,
};

use crate::args::Cli;
use crate::document::{Failure, schema};
use crate::integrations::init::InitReport;

/// The variable with which a shell's script asks for candidates.
pub(crate) const COMPLETE: &str = "OWNENV_COMPLETE";

pub(crate) fn completions(shell: &str) -> Result<()> {
    let shells = clap_complete::env::Shells::builtins();
    let shell = shells.completer(shell).ok_or_else(|| Error::usage(format!("there is no completion for {shell}")))?;
    Ok(shell.write_registration(COMPLETE, "ownenv", "ownenv", "ownenv", &mut std::io::stdout())?)
}

pub(crate) fn files(dir: &Path) -> Result<()> {
    let (pages, schemas) = (dir.join("man"), dir.join("schemas"));
    fs_err::create_dir_all(&pages)?;
    fs_err::create_dir_all(&schemas)?;
    clap_mangen::generate_to(Cli::command(), pages)?;
    for (name, mut schema) in [
        ("config", schemars::schema_for!(Config)),
        ("error", schema::<Failure>()),
        ("sync", schema::<provision::ProvisionReport>()),
        ("run", schema::<run::RunReport>()),
        ("check", schema::<inspect::CheckReport>()),
        ("doctor", schema::<inspect::DoctorReport>()),
        ("diff", schema::<baseline::DiffReport>()),
        ("verify", schema::<receipt::VerifyReport>()),
        ("verify-remote", schema::<attest::RemoteReport>()),
        ("attest", schema::<attest::AttestReport>()),
        ("env", schema::<env::EnvReport>()),
        ("status", schema::<status::StatusReport>()),
        ("audit", schema::<audit::AuditReport>()),
        ("prune", schema::<cleanup::PruneReport>()),
        ("restore", schema::<cleanup::RestoreReport>()),
        ("restore-list", schema::<cleanup::KeptReport>()),
        ("lease", schema::<lease::LeaseReport>()),
        ("init", schema::<InitReport>()),
    ] {
        schema.insert("title".into(), format!("ownenv {name}").into());
        fs_err::write(schemas.join(format!("{name}.json")), format!("{:#}\n", schema.as_value()))?;
    }
    Ok(())
}
