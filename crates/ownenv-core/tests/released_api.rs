//! The public API of the first release, as a program that uses all of it. If this file stops compiling, so does
//! somebody's program: add to the API, and leave this file as it is.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use jiff::Timestamp;
use ownenv_core::audit::{AuditOptions, AuditReport, Blocker, Class, Row, audit};
use ownenv_core::baseline::{DiffOptions, DiffReport, DiffVerdict, diff};
use ownenv_core::cleanup::{Entry, KeptReport, PruneOptions, PruneReport, RestoreReport, kept, prune, restore};
use ownenv_core::inspect::{CheckOptions, CheckReport, DoctorReport, Tool, check, doctor, python_projects};
use ownenv_core::lease::{Action, Lease, LeaseReport, Target, change, list};
use ownenv_core::provision::{NewOptions, ProvisionReport, SKIP_HOOK, Source, SyncOptions, new, sync};
use ownenv_core::receipt::{Change, Reason, Receipt, VerifyReport, is_committed, verify};
use ownenv_core::run::{RunOptions, RunReport, Verdict, Witness, WitnessChoice, is_test_command, refusals, run};
use ownenv_core::text::{SETTINGS_LIMIT, command_line, count, printable, quote, read, read_json, some_of, tail};
use ownenv_core::{
    Config, Counts, Delegate, Environment, Error, ErrorCode, Finding, FindingCode, Kind, Period, Progress, Proof, Repo,
    Result, Severity, Silent, Status,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The exact type of a value, which no coercion can change.
fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// The value is a `Vec` whose elements have the traits of a report.
fn is_reported<T: Debug + Serialize + JsonSchema>(_: PhantomData<Vec<T>>) {}

/// The type has these traits, and can be shared between threads.
macro_rules! implements {
    ($name:ident $(: $($bound:path),+)?) => {
        const _: fn() = || {
            fn check<T: Send + Sync + Unpin $($(+ $bound)+)?>() {}
            check::<$name>();
        };
    };
}

/// The struct has these public fields, and may gain others.
macro_rules! has_fields {
    ($name:ident { $($field:ident: $type:ty),+ $(,)? }) => {
        const _: fn($name) = |value| { $(let _: PhantomData<$type> = type_of(&value.$field);)+ };
    };
}

/// A literal with these fields builds the struct.
macro_rules! has_only_fields {
    ($name:ident { $($field:ident: $type:ty),+ $(,)? }) => {
        has_fields!($name { $($field: $type),+ });
        const _: fn($($type),+) -> $name = |$($field),+| $name { $($field),+ };
    };
}

/// The enum has these variants, and may gain others.
macro_rules! has_variants {
    ($name:ident { $($variant:ident),+ $(,)? }) => {
        const _: &[$name] = &[$($name::$variant),+];
    };
}

/// A match on these variants is exhaustive.
macro_rules! has_only_variants {
    ($name:ident { $($variant:ident),+ $(,)? }) => {
        const _: fn($name) = |value| match value { $($name::$variant)|+ => {} };
    };
}

// `ownenv_core`

implements!(Config: Debug, Default, DeserializeOwned, JsonSchema);

implements!(Period: Debug, Clone, Copy, PartialEq, Eq, DeserializeOwned, JsonSchema);

implements!(ErrorCode: Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema);
has_variants!(ErrorCode {
    Usage,
    NotARepository,
    NoCommit,
    UnknownWorktree,
    BranchInUse,
    PathTaken,
    ToolNotFound,
    ToolFailed,
    CommandNotFound,
    CommandNotExecutable,
    InvalidFile,
    Config,
    Store,
    Forge,
    ClaimHeld,
    Untrusted,
    Io,
});

implements!(Error: Debug, Clone, Serialize, JsonSchema, std::error::Error, From<std::io::Error>, From<walkdir::Error>);
has_only_fields!(Error { code: ErrorCode, message: String, remedy: Option<String> });

implements!(FindingCode: Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema);
has_variants!(FindingCode {
    Untrusted,
    Unreadable,
    EnvShared,
    EnvMissing,
    EnvIncomplete,
    VendorMissing,
    InterpreterOffPin,
    ForeignPath,
    EnvOutdated,
    StaleInstall,
    EnvModified,
    ToolMissing,
    MergedStale,
    ForeignRead,
    InheritedVariable,
});

implements!(Severity: Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema);
has_only_variants!(Severity { Error, Warning });

implements!(Finding: Debug, Clone, PartialEq, Eq, Serialize, JsonSchema);
has_fields!(Finding {
    code: FindingCode, severity: Severity, worktree: PathBuf, path: PathBuf, message: String, remedy: String,
    other_checkout: Option<PathBuf>,
});

implements!(Proof: Debug, Clone, Copy, PartialEq, Eq, Serialize, DeserializeOwned, JsonSchema);
has_only_variants!(Proof { Ancestor, Content });

implements!(Delegate);

implements!(Status: Debug, Clone, Copy, PartialEq, Eq);

implements!(Silent: Progress);

implements!(Kind: Debug, Clone, Copy, PartialEq, Eq, Serialize, DeserializeOwned, JsonSchema);
has_only_variants!(Kind { Control, IssueWork, ConflictFix, Review, Baseline, Detached });

implements!(Repo);

implements!(Counts: Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, DeserializeOwned, JsonSchema);
has_only_fields!(Counts { passed: usize, failed: usize, skipped: usize });

implements!(Environment: Debug, Clone, Serialize, JsonSchema);
has_fields!(Environment { toolchain: &'static str, project: PathBuf, path: PathBuf });

const _: Silent = Silent;
const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;
const _: fn(Result<u8, String>) -> std::result::Result<u8, String> = |result| result;

const _: fn(&str) -> Result<Period, String> = <Period as FromStr>::from_str;
const _: fn(String) -> Result<Period, String> = <Period as TryFrom<String>>::try_from;
const _: fn(&str) -> Result<Kind, String> = <Kind as FromStr>::from_str;

const _: fn(&Finding) -> bool = Finding::is_error;

const _: [fn(i32) -> Status; 2] = [Status::Exited, Status::Signalled];
const _: fn(Status) = |status| match status {
    Status::Exited(_) | Status::Signalled(_) => {}
};
const _: fn(Status) -> i32 = Status::code;

const _: fn(&Path, &[OsString]) -> Result<Delegate> = Delegate::start;
const _: fn(&mut Delegate) -> Result<Option<Vec<u8>>> = Delegate::poll;
const _: fn(&Delegate, usize) -> String = Delegate::tail;

const _: fn(&Path) -> Result<Repo> = Repo::open;
const _: fn(&Repo) -> &Path = Repo::common_dir;
const _: fn(&Repo) -> Result<&Path> = Repo::root;
const _: fn(&Repo) -> bool = Repo::is_linked;
const _: fn(&Repo, &str) -> bool = Repo::is_primary_branch;
const _: fn(&Repo) -> Result<PathBuf> = Repo::hooks_dir;
const _: fn(&Repo) -> Vec<OsString> = Repo::worktree_names;

/// The parameters are generic, so that a tighter bound does not compile either.
fn _error_methods<Text: Into<String>, Cause: std::fmt::Display>() {
    let _: fn(ErrorCode, Text) -> Error = Error::new;
    let _: fn(Text) -> Error = Error::usage;
    let _: fn(&Path, Cause) -> Error = Error::invalid;
    let _: fn(Error, Text) -> Error = Error::fix;
}

/// Every method of `Progress` has a default.
impl Progress for Defaults {}
struct Defaults;
const _: &dyn Progress = &Defaults;
const _: fn(&dyn Progress) -> &dyn Sync = |progress| progress;
const _: [fn(&Defaults, &str); 2] = [Progress::step, Progress::note];
const _: fn(&Defaults) -> bool = Progress::yield_terminal;

// `ownenv_core::audit`

implements!(AuditOptions: Debug, Default);
has_only_fields!(AuditOptions { pull_request: Option<u64>, offline: bool });

implements!(AuditReport: Debug, Serialize, JsonSchema);
has_fields!(AuditReport {
    worktrees: Vec<Row>, uninspected_processes: usize, forge_error: Option<Error>, interrupted: Vec<String>,
});

implements!(Row: Debug, Serialize, JsonSchema);
has_fields!(Row {
    path: PathBuf, branch: Option<String>, head_sha: Option<String>, workflow_type: Option<Kind>,
    issue_number: Option<u64>, pr_number: Option<u64>, classification: Class, removable: bool,
    block_reasons: Vec<Class>, blockers: Vec<Blocker>, landed_by: Option<Proof>, dirty: Option<bool>,
    has_open_pr: Option<bool>, has_active_lease: Option<bool>, has_active_issue_lock: Option<bool>,
    has_live_process: Option<bool>, is_protected: Option<bool>, last_used_at: Option<Timestamp>,
    ttl_expired: Option<bool>,
});

implements!(Class: Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema);
has_only_variants!(Class {
    ControlCheckout,
    Protected,
    UnsafeState,
    LiveProcess,
    ActiveLease,
    ActiveIssueLock,
    Dirty,
    ActiveOpenPr,
    AmbiguousOwnership,
    UnmergedHead,
    ActiveIssueWork,
    ForgeUnavailable,
    CleanStaleRemovable,
});

implements!(Blocker: Debug, Clone, PartialEq, Eq, Serialize, JsonSchema);
has_fields!(Blocker { code: Class, message: String, remedy: String });

const _: fn(&Repo, &AuditOptions) -> Result<AuditReport> = audit;

// `ownenv_core::baseline`

implements!(DiffOptions: Debug, Default);
has_only_fields!(DiffOptions {
    command: Vec<OsString>, base: Option<String>, junit: Option<PathBuf>, allow_missing: bool, reuse_baseline: bool,
    witness: WitnessChoice,
});

implements!(DiffVerdict: Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema);
has_only_variants!(DiffVerdict { NoRegression, Regression, Unproven, Refused, Leak });

implements!(DiffReport: Debug, Serialize, JsonSchema);
has_fields!(DiffReport {
    verdict: DiffVerdict, reason: Option<String>, worktree: PathBuf, base_commit: String, findings: Vec<Finding>,
    regressions: Vec<String>, fixed: Vec<String>, still_failing: Vec<String>, failing_differently: Vec<String>,
    missing: Vec<String>, flaky: Vec<String>, intermittent: Vec<String>, messages: BTreeMap<String, String>,
    rerun: Option<String>, tests: Option<Counts>, base_tests: Option<Counts>,
    baseline_measured_at: Option<Timestamp>, interruption: Option<i32>,
});

const _: fn(&Repo, &DiffOptions, &dyn Progress) -> Result<DiffReport> = diff;

// `ownenv_core::cleanup`

implements!(PruneOptions: Debug, Clone, Default);
has_only_fields!(PruneOptions {
    worktrees: Vec<OsString>, pull_request: Option<u64>, execute: bool, delete_remote: bool, unfinished_too: bool,
    agreed: Option<Vec<PathBuf>>,
});

implements!(PruneReport: Debug, Serialize, JsonSchema);
has_fields!(PruneReport {
    dry_run: bool, entries: Vec<Entry>, dropped: Vec<String>, interrupted: usize, forge_error: Option<Error>,
    go_to: Option<PathBuf>,
});

implements!(Entry: Debug, Serialize, JsonSchema);
has_fields!(Entry {
    path: PathBuf, branch: Option<String>, pr_number: Option<u64>, safe_to_remove_worktree: bool,
    safe_to_delete_remote: bool, block_reasons: Vec<Class>, blockers: Vec<Blocker>, saves: Vec<String>,
    deletes_branch: bool, removed: bool, remote_deleted: bool, restore_id: Option<String>, error: Option<Error>,
});

/// A removal has public fields, but its type has no public path.
const _: fn(KeptReport) = |report| {
    is_reported(type_of(&report.removals));
    let removal = &report.removals[0];
    let _: PhantomData<String> = type_of(&removal.id);
    let _: PhantomData<PathBuf> = type_of(&removal.path);
    let _: [PhantomData<Option<String>>; 2] = [&removal.branch, &removal.head_sha].map(type_of);
    let _: PhantomData<u64> = type_of(&removal.size);
    let _: [PhantomData<Timestamp>; 2] = [&removal.removed_at, &removal.expires_at].map(type_of);
};

implements!(KeptReport: Debug, Serialize, JsonSchema);

implements!(RestoreReport: Debug, Serialize, JsonSchema);
has_fields!(RestoreReport { id: String, worktree: PathBuf, branch: Option<String>, remedy: String });

const _: fn(&Repo, &PruneOptions, &dyn Progress) -> Result<PruneReport> = prune;
const _: fn(&Repo, &dyn Progress) -> Result<KeptReport> = kept;
const _: fn(&Repo, Option<&str>, &dyn Progress) -> Result<RestoreReport> = restore;

// `ownenv_core::inspect`

implements!(CheckOptions: Debug, Default);
has_only_fields!(CheckOptions { worktrees: Vec<OsString>, fix_wheels: bool, deep: bool });

implements!(CheckReport: Debug, Serialize, JsonSchema);
has_fields!(CheckReport { ok: bool, findings: Vec<Finding>, checked: usize, linked: usize });

implements!(DoctorReport: Debug, Serialize, JsonSchema);
has_fields!(DoctorReport {
    worktree: PathBuf, branch: Option<String>, environments: Vec<Environment>, tools: Vec<Tool>, witness: Witness,
    witness_note: Option<String>, forge: String, findings: Vec<Finding>,
});

implements!(Tool: Debug, Serialize, JsonSchema);
has_fields!(Tool { name: String, in_environment: Option<PathBuf>, on_path: Option<PathBuf> });

const _: fn(&Repo, &CheckOptions) -> Result<CheckReport> = check;
const _: fn(&Repo, Option<&OsStr>) -> Result<DoctorReport> = doctor;
const _: fn(&Repo) -> Result<Vec<PathBuf>> = python_projects;

/// The elements of these two lists have public fields, but their types have no public path.
const _: fn(DoctorReport) = |report| {
    is_reported(type_of(&report.interpreters));
    is_reported(type_of(&report.imports));
    let (interpreter, import) = (&report.interpreters[0], &report.imports[0]);
    let _: PhantomData<PathBuf> = type_of(&interpreter.environment);
    let _: [PhantomData<Option<String>>; 3] =
        [&interpreter.version, &interpreter.pin, &interpreter.requires_python].map(type_of);
    let _: PhantomData<String> = type_of(&import.package);
    let _: PhantomData<Option<PathBuf>> = type_of(&import.from);
    let _: PhantomData<bool> = type_of(&import.editable);
};

// `ownenv_core::lease`

implements!(Target: Debug, Clone);

implements!(Action: Debug, Clone, Copy);

implements!(Lease: Debug, Clone, PartialEq, Eq, Serialize, JsonSchema);
has_fields!(Lease { worktree: Option<PathBuf>, issue: Option<u64>, owner: String, expires_at: Timestamp });

implements!(LeaseReport: Debug, Serialize, JsonSchema);
has_fields!(LeaseReport { leases: Vec<Lease> });

const _: fn(&Repo) -> Result<LeaseReport> = list;
const _: fn(&Repo, &Target, &str, Action) -> Result<LeaseReport> = change;

const _: fn(Option<OsString>) -> Target = Target::Worktree;
const _: fn(u64) -> Target = Target::Issue;
const _: fn(Target) = |target| match target {
    Target::Worktree(_) | Target::Issue(_) => {}
};

const _: [fn(Period) -> Action; 2] = [Action::Acquire, Action::Renew];
const _: fn(Action) = |action| match action {
    Action::Acquire(_) | Action::Renew(_) | Action::Release => {}
};

// `ownenv_core::provision`

implements!(ProvisionReport: Debug, Serialize, JsonSchema);
has_fields!(ProvisionReport {
    worktree: PathBuf, branch: Option<String>, environments: Vec<Environment>, findings: Vec<Finding>,
});

implements!(Source: Debug);

implements!(NewOptions: Debug);
has_only_fields!(NewOptions {
    source: Source, path: Option<PathBuf>, issue: Option<u64>, kind: Option<Kind>, sync: bool,
});

implements!(SyncOptions: Debug, Default);
has_only_fields!(SyncOptions {
    worktree: Option<OsString>, recreate: bool, extras: Vec<String>, groups: Vec<String>, trust: bool,
});

const _: fn(&Repo, &NewOptions, &dyn Progress) -> Result<ProvisionReport> = new;
const _: fn(&Repo, &SyncOptions, &dyn Progress) -> Result<ProvisionReport> = sync;

const _: &str = SKIP_HOOK;

const _: fn(String, Option<String>) -> Source = |name, from| Source::Branch { name, from };
const _: fn(u64, bool) -> Source = |number, trust| Source::PullRequest { number, trust };
const _: fn(Source) = |source| match source {
    Source::Branch { .. } | Source::PullRequest { .. } => {}
};

// `ownenv_core::receipt`

implements!(Receipt: Debug, Clone, Serialize, DeserializeOwned, JsonSchema);
has_fields!(Receipt {
    tree: String, head_sha: Option<String>, command: Vec<String>, directory: String, witness: Witness,
    tests: Option<Counts>, allowed_reads: Vec<String>, finished_at: Timestamp,
});

implements!(Reason: Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema);
has_only_variants!(Reason { NoReceipt, ContentChanged, EnvironmentChanged, NotPassing });

implements!(Change: Debug, Serialize, JsonSchema);
has_fields!(Change { path: PathBuf, change: &'static str });

implements!(VerifyReport: Debug, Serialize, JsonSchema);
has_fields!(VerifyReport {
    ok: bool, reason: Option<Reason>, receipt: Option<Receipt>, worktree: PathBuf, head_sha: Option<String>,
    changes: Vec<Change>, remedy: Option<String>,
});

const _: fn(&Repo, &[OsString]) -> Result<VerifyReport> = verify;
const _: fn(&Repo) -> Result<bool> = is_committed;

// `ownenv_core::run`

implements!(WitnessChoice: Debug, Clone, Copy, Default, PartialEq, Eq);
has_only_variants!(WitnessChoice { Auto, Kernel, Runtime });

implements!(Witness: Debug, Clone, Copy, PartialEq, Eq, Serialize, DeserializeOwned, JsonSchema);
has_only_variants!(Witness { Kernel, Runtime, None });

implements!(Verdict: Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema);
has_only_variants!(Verdict { Proven, Refused, Leak, Unproven });

implements!(RunOptions: Debug, Default);
has_only_fields!(RunOptions {
    command: Vec<OsString>, witness: WitnessChoice, junit: Option<PathBuf>, only: Vec<String>, reserve_stdout: bool,
});

implements!(RunReport: Debug, Serialize, JsonSchema);
has_fields!(RunReport {
    worktree: PathBuf, command: Vec<String>, verdict: Verdict, reason: Option<String>, exit_code: Option<i32>,
    witness: Witness, findings: Vec<Finding>, tests: Option<Counts>, receipt_note: Option<String>,
    left_out: Vec<String>, status: Option<Status>,
});

const _: fn(&Repo, &RunOptions) -> Result<RunReport> = run;
const _: fn(&Repo, &[OsString]) -> Result<Vec<Finding>> = refusals;
const _: fn(&[OsString]) -> bool = is_test_command;

// `ownenv_core::text`

const _: fn(&Path, u64) -> Result<Option<String>> = read;
const _: fn(&str) -> Cow<'_, str> = printable;
const _: fn(usize, &str) -> String = count;
const _: fn(&[u8], usize) -> String = tail;

const _: u64 = SETTINGS_LIMIT;

/// The parameters are generic, so that a tighter bound does not compile either.
fn _generic_functions<
    Data: DeserializeOwned,
    Word: AsRef<OsStr>,
    Words: IntoIterator<Item = Word>,
    Name: AsRef<str>,
>() {
    let _: fn(&Path, u64) -> Result<Option<Data>> = read_json::<Data>;
    let _: fn(Word) -> String = quote;
    let _: fn(Words) -> String = command_line;
    let _: fn(&[Name]) -> String = some_of::<Name>;
}

#[allow(clippy::disallowed_methods, reason = "a user of the library has no `Cmd`")]
fn git(dir: &Path, arguments: &[&str]) {
    let mut command = std::process::Command::new("git");
    command.current_dir(dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(arguments);
    assert!(command.status().unwrap().success(), "git {arguments:?}");
}

#[test]
fn a_program_audits_a_worktree_that_it_has_leased() -> Result<()> {
    let sandbox = tempfile::tempdir()?;
    let top = sandbox.path().canonicalize()?;
    let primary = top.join("shop");
    git(&top, &["init", "-q", "-b", "main", "shop"]);
    git(&primary, &["commit", "-q", "--allow-empty", "-m", "Start"]);

    let source = Source::Branch { name: "work".into(), from: None };
    let options = NewOptions { source, path: Some(top.join("work")), issue: None, kind: None, sync: false };
    let created = new(&Repo::open(&primary)?, &options, &Silent)?;

    let repo = Repo::open(&primary)?;
    change(&repo, &Target::Worktree(Some("work".into())), "program", Action::Acquire("1h".parse().unwrap()))?;
    let report = audit(&repo, &AuditOptions { pull_request: None, offline: true })?;
    let row = report.worktrees.iter().find(|row| row.path == created.worktree).unwrap();
    assert_eq!((row.classification, row.removable), (Class::ActiveLease, false));
    Ok(())
}
